"""Nothing that a user or an earlier job made is destroyed."""

import json
import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from running import SPIRAL, assert_identical, refusal, rows, sample, samples, state, summary, train

from driftlab.cli import commands
from driftlab.inference.series import SampleSeries
from driftlab.loggers import TensorBoard

SAVED = (*SPIRAL, "checkpoint.every_steps=8")


@pytest.mark.parametrize("damage", ["deleted", "cut", "flipped"])
def test_a_resume_goes_on_from_the_newest_whole_checkpoint(damage, trained):
    shutil.copytree(trained(*SAVED), "run")
    for name in ("last.ckpt", "step-0000020.ckpt"):
        file = Path("run/checkpoints", name)
        whole, middle = file.read_bytes(), file.stat().st_size // 2
        file.unlink()
        if damage != "deleted":
            rest = b"" if damage == "cut" else b"\xff" * 999 + whole[middle + 999 :]
            file.write_bytes(whole[:middle] + rest)
    train("resume=run")
    assert_identical("run", trained(*SAVED))
    (aside,) = Path("run").glob("before-rewind-to-16-*")
    assert summary(aside) == summary(trained(*SAVED))


@pytest.mark.parametrize("also", [[], ["model.safetensors", "summary.json"]])
def test_with_no_checkpoint_left_a_resume_is_refused(also, trained, capsys):
    shutil.copytree(trained(*SAVED), "run", ignore=shutil.ignore_patterns("checkpoints", *also))
    assert "no whole checkpoint" in refusal(train, "resume=run", capsys=capsys)
    assert rows("run") == rows(trained(*SAVED))


def test_extending_keeps_the_finished_model_and_the_users_own_files(trained):
    shutil.copytree(trained(*SAVED), "run")
    theirs = [Path("run/backup.tar.partial"), Path("run/checkpoints/step-0000001-mine.ckpt")]
    for file in theirs:
        file.write_text("mine")
    train("resume=run", "trainer.max_steps=40")
    (aside,) = Path("run").glob("finished-at-20-*")
    for name in ("model.safetensors", "summary.json", "checkpoints/last.ckpt"):
        assert (aside / name).read_bytes() == (trained(*SAVED) / name).read_bytes()
    assert all(file.exists() for file in theirs)


def test_sampling_deletes_only_what_it_wrote_and_files_follow_the_umask(trained):
    Path("out/.parts").mkdir(parents=True)
    Path("out/backup.tar.partial").touch()
    sample(f"ckpt={trained(*SAVED)}", "num_samples=2", "run_dir=out")
    assert Path("out/.parts").exists() and Path("out/backup.tar.partial").exists()
    export = trained(*SAVED) / "model.safetensors"
    assert export.stat().st_mode == Path("out/backup.tar.partial").stat().st_mode


@pytest.mark.parametrize("change", ["metrics.periodic_samples=10", "sampler.steps=1", "damage"])
def test_unlike_scores_never_replace_the_best(change, trained):
    scored = ["metrics=pixel", "score_every=10", "metrics.num_samples=9"]
    shutil.copytree(trained(*SPIRAL, *scored), "run")
    best = Path("run/checkpoints/best.ckpt").read_bytes()
    if change == "damage":
        Path("run/checkpoints/best.json").write_text("")
    train("resume=run", "trainer.max_steps=30", *([] if change == "damage" else [change]))
    assert Path("run/checkpoints/best.ckpt").read_bytes() == best
    (other,) = Path("run/checkpoints").glob("best-*.json")
    assert json.loads(other.read_text())["step"] == state("run", f"{other.stem}.ckpt")["step"]


def test_a_failing_logger_stops_neither_training_nor_a_save(monkeypatch):
    def fail(self, metrics, step):
        if step > 5:
            signal.raise_signal(signal.SIGTERM)
        raise ConnectionError

    monkeypatch.setattr(TensorBoard, "log_metrics", fail)
    with pytest.raises(SystemExit, match="143"):
        train(*SPIRAL, "logger=tensorboard", "trainer.log_every=4", "run_dir=run")
    assert state("run")["step"] == 8 and len(rows("run")) == 2


@pytest.fixture
def solved(monkeypatch):
    """The first rows of the batches that are drawn. A stop signal comes after every second."""
    starts, solve = [], SampleSeries._solve

    def counting(self, rows, keep_all):
        result = solve(self, rows, keep_all)
        if self.spool.folder:
            starts.append(rows.start)
            if len(starts) % 2 == 0:
                signal.raise_signal(signal.SIGTERM)
        return result

    monkeypatch.setattr(SampleSeries, "_solve", counting)
    return starts


def test_a_closing_score_goes_on_where_it_stopped(trained, request):
    options = (*SPIRAL, "metrics=pixel", "metrics.num_samples=300", "trainer.micro_batch_size=100")
    expected, solved = summary(trained(*options)), request.getfixturevalue("solved")
    with pytest.raises(SystemExit, match="143"):
        train(*options, "trainer.max_steps=20", "run_dir=run")
    train("resume=run")
    assert solved == [0, 100, 200]
    assert all(summary("run")[name] == expected[name] for name in ("w1_300", "nfe", "loss"))
    assert not [name for name in os.listdir("run") if "unfinished" in name]


def test_so_does_a_sampling_job(trained, request):
    options = [f"ckpt={trained(*SAVED)}", "num_samples=30", "batch_size=10"]
    sample(*options, "run_dir=unbroken")
    solved = request.getfixturevalue("solved")
    with pytest.raises(SystemExit, match="143"):
        sample(*options, "run_dir=run")
    sample(*options, "run_dir=run")
    assert solved == [0, 10, 20] and summary("run")["nfe"] == 20
    assert np.array_equal(samples("run"), samples("unbroken"))


def test_a_repeated_sweep_refuses_a_job_that_was_extended_or_whose_data_changed(monkeypatch):
    monkeypatch.setattr(commands, "launch", lambda job, count: commands.work(job))  # no processes
    for name in "abc":
        np.save(f"{name}.npy", np.random.default_rng(0).normal(size=(30, 2)))
    options = ["-m", "data=array", "data.path=a.npy,b.npy,c.npy", "logger=csv", "run_dir=sweep"]
    options += ["trainer.max_steps=2", "preview.num_samples=0", "metrics.num_samples=9"]
    train(*options)
    train("resume=sweep/0", "trainer.max_steps=3")
    np.save("b.npy", np.load("b.npy") + 1)
    with pytest.raises(SystemExit, match="2 of 3"):
        train(*options)
    extended, replaced, untouched = rows("sweep", "results.csv")
    assert "other settings" in extended["reason"] and "data has changed" in replaced["reason"]
    assert (untouched["status"], untouched["solver"]) == ("finished", "Midpoint")


def test_a_damaged_metrics_file_is_named(trained, capsys):
    file = Path(shutil.copytree(trained(*SAVED), "run"), "metrics.csv")
    file.write_bytes(file.read_bytes() + b"\0" * 40 + b"\n")
    assert "metrics.csv" in refusal(train, "resume=run", "trainer.max_steps=22", capsys=capsys)
