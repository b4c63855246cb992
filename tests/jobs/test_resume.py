import errno
import os
import random
import shutil
import signal
import time
from pathlib import Path
from unittest import mock

import lightning
import numpy as np
import pytest
import torch
import yaml
from running import (
    DIGITS,
    QUIET,
    SPIRAL,
    assert_identical,
    refusal,
    rows,
    start,
    state,
    summary,
    train,
    wait_for,
    wandb_history,
    wandb_runs,
)

from driftlab.callbacks import Preview

EVERYTHING = (
    *DIGITS,
    "method=otcfm",
    "model.dropout=0.2",
    "data.flip=true",
    "data.conditional=true",
    "trainer.log_every=3",
)


def curve(run):
    return [(row["step"], row["train/loss"], row["train/lr"]) for row in rows(run)]


def stop_during(step, monkeypatch):
    from driftlab.objectives import Objective

    training_step = Objective.training_step

    def interrupted(self, batch, batch_idx):
        if self.global_step + 1 == step:
            signal.raise_signal(signal.SIGTERM)
        return training_step(self, batch, batch_idx)

    monkeypatch.setattr(Objective, "training_step", interrupted)


# At 20 channels the UNet is wide enough for Winograd's convolutions.
@pytest.mark.parametrize("option", ["optim=muon", "optim=adam", "model.channels=20"])
def test_a_run_stopped_at_7_and_resumed_equals_the_unbroken_one(option, trained, monkeypatch):
    unbroken = trained(*EVERYTHING, option)
    stop_during(7, monkeypatch)
    with pytest.raises(SystemExit, match="143"):
        train(*EVERYTHING, option, "trainer.max_steps=20", "logger=wandb", "run_dir=run")
    assert state("run")["step"] == 7 and not Path("run/summary.json").exists()
    time.sleep(1)  # W&B names its folders by the second
    train("resume=run")
    assert_identical("run", unbroken)
    assert curve("run") == curve(unbroken)
    first, second = wandb_runs("run")
    assert first.run_id == second.run_id
    assert [row["trainer/global_step"] for row in wandb_history("run")] == [3, 6, 9, 12, 15, 18, 20]


def test_an_evaluation_that_a_stop_cuts_short_is_made_on_resume(monkeypatch):
    stop_during(4, monkeypatch)
    with pytest.raises(SystemExit):
        train(
            *SPIRAL,
            "preview.num_samples=9",
            "preview.every=4",
            "trainer.max_steps=6",
            "run_dir=run",
        )
    assert not Path("run/previews").exists()
    train("resume=run")
    assert sorted(os.listdir("run/previews")) == ["step-0000004.png", "step-0000006.png"]


def test_a_stop_while_a_resume_repeats_an_evaluation_is_not_a_success(monkeypatch):
    train(*SPIRAL, "preview.num_samples=9", "preview.every=4", "trainer.max_steps=4", "run_dir=run")
    monkeypatch.setattr(Preview, "evaluate", lambda *_: signal.raise_signal(signal.SIGTERM))
    with pytest.raises(SystemExit, match="143"):
        train("resume=run", "trainer.max_steps=9")
    assert state("run")["step"] == 4


def test_the_parts_of_lightning_that_we_replace_still_exist():
    trainer = lightning.Trainer(logger=False)
    assert trainer._signal_connector.register_signal_handlers
    assert trainer.fit_loop.epoch_loop._broadcast_sigterm_tensor


def test_a_resume_takes_the_options_of_the_runs_own_components_even_if_typed_before():
    train(*SPIRAL, "sampler=ddim", "sampler.steps=5", "trainer.max_steps=2", "run_dir=run")
    train("resume=run", "sampler=unipc")
    train("resume=run", "sampler.order=1", "sampler.steps=5")
    sampler = yaml.safe_load(Path("run/config.yaml").read_text())["sampler"]
    assert (sampler["order"], sampler["steps"]) == (1, 5)


def test_a_checkpoint_can_be_finished_where_it_stands():
    train(*SPIRAL, "trainer.max_steps=9", "checkpoint.every_steps=7", "run_dir=run")
    shutil.copy("run/checkpoints/step-0000007.ckpt", "alone.ckpt")
    train("resume=alone.ckpt", "trainer.max_steps=7", "run_dir=elsewhere")
    assert summary("elsewhere")["step"] == 7


def test_a_stop_during_the_final_evaluation_loses_no_training(monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(
            Preview, "finish", lambda *a: (signal.raise_signal(signal.SIGINT), Preview.evaluate(*a))
        )
        train(*SPIRAL, "preview.num_samples=9", "trainer.max_steps=6", "run_dir=run")
    exported = Path("run/model.safetensors").read_bytes()
    train("resume=run")
    assert summary("run")["step"] == 6 and Path("run/model.safetensors").read_bytes() == exported


def test_stopping_early_keeps_the_horizon_and_extending_moves_it(trained, capsys):
    train(*SPIRAL, "optim.horizon=20", "trainer.max_steps=7", "run_dir=run")
    train("resume=run", "trainer.max_steps=20")
    assert_identical("run", trained(*SPIRAL))
    assert "Extending" not in capsys.readouterr().out
    train("resume=run")
    assert "is finished" in capsys.readouterr().out
    train("resume=run", "trainer.max_steps=30")
    assert "Extending" in capsys.readouterr().out
    assert summary("run")["step"] == 30 and float(rows("run")[-1]["train/lr"]) > 0


def test_an_override_with_resume_is_applied_or_refused(trained, capsys):
    shutil.copytree(trained(*SPIRAL), "run")
    for override in (
        "seed=1",
        "method=ddpm",
        "data=moons",
        "optim.lr=0.1",
        "data.batch_size=8",
        "model.channels=4",
        "experiment=cifar10_ddpm",
    ):
        assert override in refusal(train, "resume=run", override, capsys=capsys)
    assert "at step 20" in refusal(train, "resume=run", "trainer.max_steps=5", capsys=capsys)
    train(
        "resume=run",
        *SPIRAL,
        "seed=0",
        "metrics=pixel",
        "metrics.num_samples=10",
        "sampler.steps=3",
    )
    assert summary("run")["nfe"] == 6 and "w1_10" in summary("run")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: "", "holds no settings"),
        (lambda text: text + "\n\t- {", "not valid YAML"),
        (lambda text: text.replace("\ntrainer:", "\ntrainers:"), "lacks the section trainer"),
    ],
)
def test_a_damaged_config_is_named(damage, cause, trained, capsys):
    config = Path(shutil.copytree(trained(*DIGITS), "run"), "config.yaml")
    config.write_text(damage(config.read_text()))
    assert cause in refusal(train, "resume=run", capsys=capsys)


def test_an_override_outlives_a_resume_that_never_saved(trained, monkeypatch, capsys):
    shutil.copytree(trained(*SPIRAL), "run")
    with monkeypatch.context() as patch:
        patch.setattr(torch, "save", mock.Mock(side_effect=OSError))
        refusal(train, "resume=run", "trainer.max_steps=22", capsys=capsys)
    train("resume=run")
    assert summary("run")["step"] == 22


def test_changed_data_is_refused_and_moved_data_is_not(capsys):
    np.save("a.npy", np.random.default_rng(0).normal(size=(50, 3)))
    train(*QUIET, "data=array", "data.path=a.npy", "trainer.max_steps=2", "run_dir=run")
    Path("a.npy").rename("b.npy")
    train("resume=run", "data.path=b.npy", "trainer.max_steps=3")
    np.save("b.npy", np.load("b.npy") + 1)
    assert "data has changed" in refusal(train, "resume=run", "trainer.max_steps=4", capsys=capsys)


def test_going_back_to_an_older_checkpoint_keeps_the_later_one():
    train(
        *SPIRAL,
        "trainer.max_steps=9",
        "trainer.log_every=1",
        "checkpoint.every_steps=3",
        "run_dir=run",
    )
    before = curve("run")
    train("resume=run/checkpoints/step-0000006.ckpt")
    (aside,) = Path("run").glob("before-rewind-*")
    assert_identical("run", aside)
    assert curve("run") == before


def test_a_full_disk_is_loud_and_leaves_the_previous_checkpoint(trained, monkeypatch, capsys):
    shutil.copytree(trained(*SPIRAL), "run")

    def fill_the_disk(checkpoint, file):
        file.write(b"half a checkpoint")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(torch, "save", fill_the_disk)
    assert "No space left" in refusal(train, "resume=run", "trainer.max_steps=22", capsys=capsys)
    assert state("run")["step"] == 20 and not list(Path("run").rglob("*.partial"))


def test_checkpoints_are_written_by_the_clock_and_pruned():
    train(
        *SPIRAL,
        "trainer.max_steps=6",
        "checkpoint.every_minutes=1e-9",
        "checkpoint.keep=3",
        "run_dir=run",
    )
    assert [file.stem[-1] for file in sorted(Path("run/checkpoints").glob("step-*"))] == [
        "4",
        "5",
        "6",
    ]


def test_random_kills_end_in_the_weights_of_an_unbroken_run():
    """Saving at every step puts most of the kills inside a save."""
    kills = int(os.environ.get("DRIFTLAB_TEST_KILLS", 2))
    options = [*EVERYTHING, f"trainer.max_steps={15 * kills}"]
    train(*options, "run_dir=unbroken")
    chance, curves = random.Random(0), Path("run/metrics.csv")
    for kill in range(kills):
        stamp = curves.stat().st_mtime_ns if kill else 0
        process = start(
            "train.py",
            *options,
            "checkpoint.every_steps=1",
            "resume=run" if kill else "run_dir=run",
        )
        wait_for(lambda stamp=stamp: curves.exists() and curves.stat().st_mtime_ns > stamp, process)
        time.sleep(chance.uniform(0, 0.6))
        process.kill()
        assert process.wait() == -signal.SIGKILL
    train("resume=run")
    assert_identical("run", "unbroken")
    assert curve("run") == curve("unbroken")
