import re
import shutil
import signal
from pathlib import Path

import pytest
import yaml
from running import (
    SPIRAL,
    assert_identical,
    finish,
    rows,
    sample,
    start,
    state,
    summary,
    train,
    wait_for,
    wandb_runs,
)

from driftlab.cli import commands

SCORED = [*SPIRAL, "metrics=pixel", "metrics.num_samples=50", "trainer.max_steps=3"]


@pytest.fixture
def in_this_process(monkeypatch):
    """A fresh process for each job spends most of its time on imports."""
    monkeypatch.setattr(commands, "launch", lambda job, count: commands.work(job))


def test_each_job_has_its_own_devices_directory_and_wandb_run_and_a_failure_stops_no_other():
    with pytest.raises(SystemExit, match="1 of 3 jobs failed"):
        train("-m", *SCORED, "logger=wandb", "trainer.devices=2,0,1", "run_dir='my sweep'")
    sweep = Path("my sweep")
    assert [summary(sweep / job)["hardware"]["count"] for job in "02"] == [2, 1]
    (first,), (last,) = wandb_runs(sweep / "0"), wandb_runs(sweep / "2")
    assert (first.display_name, last.display_name) == ("trainer.devices=2", "trainer.devices=1")
    assert first.run_id != last.run_id and first.run_group == last.run_group == "my sweep"
    results = rows(sweep, "results.csv")
    assert [row["status"] for row in results] == ["finished", "failed", "finished"]
    assert "trainer.devices must be" in results[1]["reason"]
    assert float(results[2]["w1_50"]) == summary(sweep / "2")["w1_50"]
    media = sweep.glob("wandb/offline-run-*/files/media/*/*/*")
    files = {file.name.partition("_")[0]: file for file in media}
    assert {"results", "table", "charts"} <= files.keys()
    table = files["results"]
    assert "trainer.devices must be" in table.read_text()


def test_repeating_an_interrupted_sweep_skips_and_resumes(trained, in_this_process, capsys):
    options = [
        "-m",
        *SPIRAL,
        "trainer.max_steps=300",
        "trainer.log_every=1",
        "seed=1,0",
        "run_dir=sweep",
    ]
    process = start("train.py", *options)
    wait_for(lambda: Path("sweep/1/metrics.csv").exists() and rows("sweep/1"), process)
    process.send_signal(signal.SIGTERM)
    assert process.wait(30) == 143 and state("sweep/1")["step"] < 300
    finished = summary("sweep/0")
    train(*options)
    assert "from step" in capsys.readouterr().out
    assert summary("sweep/0") == finished
    assert_identical("sweep/1", trained(*SPIRAL, "trainer.max_steps=300"))
    with pytest.raises(SystemExit, match="2 of 2"):
        train(*options, "optim.lr=0.1")
    assert "other settings" in rows("sweep", "results.csv")[0]["reason"]


def test_a_sampling_sweep_reports_an_invalid_cell_with_its_reason(trained, in_this_process):
    run = trained(*SPIRAL, "method=otcfm")
    with pytest.raises(SystemExit, match="1 of 2"):
        sample(
            "-m",
            f"ckpt={run}",
            "sampler=ddpm,euler",
            "metrics=pixel",
            "num_samples=50",
            "logger=csv",
            "run_dir=sweep",
        )
    page = Path("sweep/report.html").read_text()
    assert "makes noise depend on data" in page
    assert 'alt="Samples" src="data:image/png' in page
    assert not re.search(r'(src|href)="(?!data:)', page)


def test_a_repeated_sweep_reports_nothing_stale_and_loses_no_report(trained, in_this_process):
    shutil.copytree(trained(*SPIRAL), "run")
    options = ["-m", "ckpt=run", "seed=0,1", "num_samples=2", "logger=csv", "run_dir=sweep"]
    sample(*options)
    train("resume=run", "trainer.max_steps=21")
    with pytest.raises(SystemExit, match="2 of 2"):
        sample(*options)
    (earlier,) = Path("sweep").glob("earlier-report-*")
    assert [row["status"] for row in rows(earlier, "results.csv")] == ["finished"] * 2
    with pytest.raises(SystemExit, match="report is not complete"):
        sample(*options, "+logger.typo=1")


def test_optuna_gets_the_score_back(in_this_process):
    search = [
        "hydra/sweeper=optuna",
        "hydra.sweeper.n_trials=2",
        "hydra.sweeper.n_jobs=1",
        "optim.lr=interval(0.001,0.1)",
    ]
    train("-m", *SCORED, *search, "run_dir=sweep")
    best = yaml.safe_load(Path("sweep/optimization_results.yaml").read_text())["best_value"]
    assert best == min(summary(f"sweep/{job}")["w1_50"] for job in range(2))


def test_submitit_requeues_a_job_and_it_resumes(trained):
    import psutil

    options = [*SPIRAL, "trainer.max_steps=300"]
    process = start(
        "train.py",
        "-m",
        *options,
        "trainer.log_every=1",
        "hydra/launcher=submitit_local",
        "run_dir=sweep",
    )
    wait_for(lambda: Path("sweep/0/metrics.csv").exists() and rows("sweep/0"), process)
    family = psutil.Process(process.pid).children(recursive=True)
    worker = next(member for member in family if "driftlab.cli.worker" in member.cmdline())
    worker.parent().send_signal(signal.SIGUSR2)  # what SLURM sends before it pre-empts
    finish(process)
    assert "from step" in "".join(log.read_text() for log in Path("sweep/.submitit").rglob("*.out"))
    assert_identical("sweep/0", trained(*options))
