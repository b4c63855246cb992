"""What the benchmarks share: running our commands as a user would, and printing tables."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
os.environ["WANDB_MODE"] = "offline"


@dataclass
class Finished:
    output: str
    seconds: float
    peak_mib: float  # resident memory of the largest process


def python(script: str | Path, *arguments: object) -> Finished:
    started = time.perf_counter()
    command = [sys.executable, str(ROOT / script), *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{output}\nFailed: {' '.join(command)}")
    return Finished(output, time.perf_counter() - started, usage.ru_maxrss / 1024)


def summary(run: Path) -> dict[str, Any]:
    return json.loads((run / "summary.json").read_text())


def median_and_range(values: Sequence[float]) -> str:
    return f"{statistics.median(values):.3g} ({min(values):.3g} to {max(values):.3g})"


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown."""
    print("| " + " | ".join(columns) + " |\n" + "|---" * len(columns) + "|", flush=True)
    for row in rows:
        cells = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)
