import html
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from PIL import Image
from running import DIGITS, ROOT, SPIRAL, refusal, report, rows, sample
from scipy import stats

from driftlab.reports import tables
from driftlab.reports.rankings import rankings
from driftlab.reports.report import write_report
from driftlab.reports.results import Result
from driftlab.storage.directory import RunDirectory

SCORED = [*SPIRAL, "metrics=pixel", "metrics.num_samples=50"]


def result(score, samples=100, **settings):
    facts = {"scores": ["fd"], "fd": score, "protocol": {"num_samples": samples}, "nfe": 5}
    return Result(settings, RunDirectory("absent"), None, facts | {"train_seconds": score})


def test_seeds_give_students_interval_and_welchs_verdict_within_each_protocol():
    scores = {"far": [4.0, 4.2, 4.1], "best": [1.0, 1.2, 1.1], "near": [0.9, 1.6, 1.3], "one": [9]}
    results = [
        result(score, method=name, seed=str(seed))
        for name, values in scores.items()
        for seed, score in enumerate(values)
    ]
    write_report(Path.cwd(), [*results, result(0.1, samples=7, method="other")])
    table = rows(".", "table.csv")
    assert [(row["method"], row["rank"]) for row in table] == [
        ("best", "best"),
        ("near", "within noise"),
        ("far", "worse"),
        ("one", "too few seeds"),
        ("other", "best"),
    ]
    interval = stats.ttest_1samp(scores["near"], 0).confidence_interval()
    assert float(table[1]["fd"]) + float(table[1]["fd_margin"]) == pytest.approx(interval.high)
    assert Path("table.tex").read_text().count(r"\begin{table}") == 2
    assert "| 1.10 ± 0.25 |" in Path("table.md").read_text()
    for cost in ("nfe", "train_seconds"):
        assert Path(f"chart-1-{cost}.pdf").read_bytes().startswith(b"%PDF")


def test_a_users_text_stays_text(capsys):
    hostile = ["=1+1", "<script>x</script>", "[/bold] $\\x$"]
    write_report(Path.cwd(), [result(1.0, label=text) for text in hostile])
    page = Path("report.html").read_text()
    assert "<script>" not in page and all(text in html.unescape(page) for text in hostile)
    for name in ("results.csv", "table.csv"):
        assert [row["label"] for row in rows(".", name)] == ["'=1+1", *hostile[1:]]
    assert hostile[2] in capsys.readouterr().out


@given(st.text(r"\`*_[]()<>|&~$#%^{}!-ab", min_size=1))
def test_any_text_survives_markdown_and_leaves_latex_no_command(text):
    (ranking,) = rankings([result(1.0, label=text)])
    page = (
        MarkdownIt("commonmark")
        .enable(["table", "strikethrough"])
        .render(tables.as_markdown(ranking))
    )
    assert html.unescape(re.search("<td>(.*?)</td>", page)[1]) == text
    cell = tables.as_latex(ranking).split("\\midrule\n")[1].split(" & ")[0]
    assert not set(re.sub(r"\\text\w+\{\}|\\[&%$#_{}]|\{[][*`]?\}", "", cell)) & set("\\&%$#_{}^~[")


def test_any_finished_runs_are_told_apart_by_what_was_chosen(trained, capsys):
    runs = [trained(*SCORED, f"method={m}", f"seed={s}") for m in ("cfm", "ddpm") for s in (0, 1)]
    shutil.copytree(ROOT / "tests/storage/formats/v1", "old")
    report(*runs, runs[0], "--out", "new")
    table = rows("new", "table.csv")
    assert {(row["method"], row["seeds"], row["copies"]) for row in table} == {
        ("cfm", "2", "no"),
        ("ddpm", "2", "no"),
    }
    assert list(table[0])[:3] == ["protocol", "method", "seeds"]
    report("old", "--out", "new")
    assert sorted(row["status"] for row in rows("new", "results.csv")) == ["failed"] * 2 + [
        "finished"
    ]
    assert rows(next(Path("new").glob("earlier-report-*")), "table.csv") == table
    assert "holds no run" in refusal(report, "new", capsys=capsys)

    for number, run in enumerate(runs):
        sample(f"ckpt={run}", "metrics=pixel", "num_samples=20", f"run_dir=samples/{number}")
    report("samples", "--out", "pooled")
    assert [row["seeds"] for row in rows("pooled", "table.csv")] == ["2", "2"]
    assert Path("pooled/chart-1-train_seconds.pdf").exists()

    sample("samples=samples/0", "data=spiral", "+data.count=2000", "run_dir=samples/files")
    report(runs[0], "samples", "--out", "mixed")
    assert {"method", "ckpt", "samples"} <= rows("mixed", "results.csv")[0].keys()
    assert not [name for name in rows("mixed", "results.csv")[0] if "." in name]


def test_no_picture_that_is_shared_shows_the_users_data(trained):
    np.save("mine.npy", np.full((1, 8, 8, 1), 255, np.uint8))
    sample(
        f"ckpt={trained(*DIGITS)}", "image=mine.npy", "strength=0", "num_samples=1", "run_dir=run"
    )
    assert Image.open(RunDirectory("run").picture_to_share).size == (360, 40)  # only a note

    copier, unchecked = result(1.0, method="a"), result(2.0, method="b")
    copier.run = RunDirectory("run")
    copier.summary |= {"copied_share": 0.9, "details": {"copying": {"real_share": 0.6}}}
    assert not write_report(Path.cwd(), [copier, unchecked]).pictures
    assert [row["copies"] for row in rows(".", "table.csv")] == ["YES", "not checked"]
    assert "that does not copy is absent" in Path("report.html").read_text()
