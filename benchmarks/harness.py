"""What the benchmarks share: running our commands as a user would, and printing tables."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

ROOT = Path(__file__).parents[1]
os.environ["WANDB_MODE"] = "offline"
QUIET = ["metrics=none", "preview.num_samples=0", "held_out.num_items=0"]  # training alone


@dataclass
class Finished:
    output: str
    seconds: float
    peak_mib: float  # resident memory of the largest process


def python(script: str | Path, *arguments: object) -> Finished:
    started = time.perf_counter()
    command = [sys.executable, str(ROOT / script), *map(str, arguments)]
    with (
        tempfile.TemporaryFile("w+") as errors,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True) as process,
    ):
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            errors.seek(0)
            sys.exit(f"{output}{errors.read()}\nFailed: {' '.join(command)}")
    return Finished(output, time.perf_counter() - started, usage.ru_maxrss / 1024)


def summary(run: Path) -> dict[str, Any]:
    return json.loads((run / "summary.json").read_text())


def seconds_per_step(overrides: Sequence[str], warmup: int, steps: int) -> tuple[float, float]:
    """Of train.py, by its own clock, and its peak memory in MiB."""
    from driftlab.loggers.csv import read_rows  # slow to import

    with tempfile.TemporaryDirectory() as folder:
        length = [f"trainer.log_every={warmup}", f"trainer.max_steps={warmup + steps}"]
        finished = python(
            "train.py", *overrides, *QUIET, *length, "logger=csv", f"run_dir={folder}"
        )
        rows = read_rows(Path(folder, "metrics.csv"))
        first, last = (rows[step]["speed/train_seconds"] for step in (warmup, warmup + steps))
        gpu_bytes = summary(Path(folder))["peak_gpu_bytes"]
    return (last - first) / steps, gpu_bytes / 2**20 if gpu_bytes else finished.peak_mib


def random_inception_weights(path: Path) -> Path:
    """They cost as much to run as the real ones, and keep the features at unit scale."""
    import torch
    from torch_fidelity import feature_extractor_inceptionv3 as inception

    with (
        mock.patch.object(inception, "load_state_dict_from_url"),
        mock.patch.object(inception.FeatureExtractorInceptionV3, "load_state_dict"),
    ):
        network = inception.FeatureExtractorInceptionV3("inception", ["2048"])
    generator = torch.Generator().manual_seed(0)
    for layer in network.modules():
        if isinstance(layer, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(layer.weight, generator=generator)
    torch.save(network.state_dict(), path)
    return path


def median_and_range(values: Sequence[float]) -> str:
    return f"{statistics.median(values):.3g} ({min(values):.3g} to {max(values):.3g})"


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown."""
    print("| " + " | ".join(columns) + " |\n" + "|---" * len(columns) + "|", flush=True)
    for row in rows:
        cells = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)
