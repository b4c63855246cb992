"""Runs the command line: in this process where that will do, since importing Lightning is slow."""

import csv
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import numpy as np
import torch

from driftlab.cli import commands, tools
from driftlab.runtime import signals

ROOT = Path(__file__).parents[1]
QUIET = ["logger=csv", "metrics=none", "preview.num_samples=0", "held_out.num_items=0"]
SMALL_UNET = ["model.channels=8", "model.multipliers=[2,2]"]
DIGITS = [*QUIET, *SMALL_UNET, "data.batch_size=12"]
SPIRAL = [*QUIET, "data=spiral", "+data.count=2000", "model.width=32", "model.depth=2"]


def _call(command, arguments):
    argv = ["driftlab", *map(str, arguments)]
    with signals.handed_back(), mock.patch.object(sys, "argv", argv):
        command()


def train(*arguments):
    _call(commands.train, arguments)


def sample(*arguments):
    _call(commands.sample, arguments)


def report(*arguments):
    _call(tools.report, arguments)


def export(*arguments):
    _call(tools.export, arguments)


def refusal(command, *arguments, capsys):
    """The message with which a command fails."""
    capsys.readouterr()
    try:
        command(*arguments)
    except SystemExit as exit:
        message = capsys.readouterr().err
        assert exit.code and "Traceback" not in message
        return message
    raise AssertionError("The command succeeded.")


def start(script, *arguments, launcher=(), **options):
    command = [sys.executable, *launcher, str(ROOT / script), *map(str, arguments)]
    options["env"] = os.environ | {"PYTHONPATH": str(ROOT / "tests")}
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )


def finish(process):
    output = process.communicate(timeout=240)[0]
    assert process.returncode == 0, output
    return output


def wait_for(condition, process):
    deadline = time.monotonic() + 120
    while not condition():
        assert process.poll() is None, process.communicate()[0]
        assert time.monotonic() < deadline
        time.sleep(0.01)


def summary(run):
    return json.loads(Path(run, "summary.json").read_text())


def rows(run, name="metrics.csv"):
    with Path(run, name).open() as file:
        return list(csv.DictReader(file))


def samples(run):
    return np.load(Path(run, "samples.npz"))["arr_0"]


def state(run, name="last.ckpt"):
    """Everything that training carries from one step to the next."""
    checkpoint = torch.load(Path(run, "checkpoints", name), weights_only=True)
    return {
        "step": checkpoint["global_step"],
        "weights": checkpoint["state_dict"],
        "ema": checkpoint["callbacks"]["EMA"],
        "optimizer": checkpoint["optimizer_states"][0]["state"],
    }


def assert_identical(run, other):
    torch.testing.assert_close(state(run), state(other), atol=0, rtol=0)


def wandb_records(directory):
    """A .wandb file is a LevelDB log: a 7-byte header, then blocks of 32 KiB of framed records."""
    from wandb.proto.wandb_internal_pb2 import Record

    for file in sorted(Path(directory).glob("wandb/offline-run-*/*.wandb")):
        data, position, pending = file.read_bytes(), 7, b""
        while position + 7 <= len(data):
            if (left := -position % 32768) and left < 7:
                position += left
                continue
            length, kind = (
                int.from_bytes(data[position + 4 : position + 6], "little"),
                data[position + 6],
            )
            pending += data[position + 7 : position + 7 + length]
            position += 7 + length
            if kind in (1, 4):  # a whole record, or its last piece
                yield Record.FromString(pending)
                pending = b""


def wandb_history(directory):
    return [
        {
            "/".join([*filter(None, [item.key]), *item.nested_key]): json.loads(item.value_json)
            for item in record.history.item
        }
        for record in wandb_records(directory)
        if record.HasField("history")
    ]


def wandb_runs(directory):
    return [record.run for record in wandb_records(directory) if record.HasField("run")]
