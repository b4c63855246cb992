from pathlib import Path

import pytest
import torch
from running import SPIRAL, refusal, sample, state, train

from driftlab.process.averages import power_of
from driftlab.storage.directory import RunDirectory
from driftlab.storage.snapshots import rebuilt_average


def test_lengths_are_the_papers_powers():
    assert (power_of(0.05), power_of(0.1)) == pytest.approx((16.97, 6.94), abs=0.005)


def test_a_rebuilt_average_is_the_one_that_was_really_kept(trained, capsys):
    options = ["callbacks=snapshots", f"ema.power={power_of(0.17)}", "ema.max_decay=1"]
    train(*SPIRAL, *options, "trainer.max_steps=70", "run_dir=run")
    train("resume=run", "trainer.max_steps=120")
    assert len(list(Path("run/snapshots").iterdir())) == 12

    def distance(length):
        rebuilt, kept = rebuilt_average(RunDirectory("run"), 120, length), state("run")["ema"]
        return torch.cat([(rebuilt[name] - kept[name]).flatten() for name in kept]).norm()

    assert distance(0.17) < 0.05 * distance(0.1)
    sample("ckpt=run", "ema_length=0.17", "num_samples=2")
    assert "callbacks=snapshots" in refusal(
        sample, f"ckpt={trained(*SPIRAL)}", "ema_length=0.1", capsys=capsys
    )
