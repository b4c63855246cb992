"""config.yaml and summary.json: what a job was asked, and what came of it."""

import platform
import subprocess
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
import yaml

from driftlab import __version__, hardware, ranks
from driftlab.errors import require
from driftlab.files import atomic, write_json
from driftlab.metrics.metric import Score
from driftlab.runs.components import Config
from driftlab.runs.directory import RunDirectory

RUN_FORMAT_VERSION = 1
PACKAGES = ("torch", "lightning", "hydra-core", "torchmetrics", "torch-fidelity", "wandb", "numpy")


def write_config(run: RunDirectory, config: Config) -> None:
    with atomic(run.config) as temporary:
        text = yaml.safe_dump({"format_version": RUN_FORMAT_VERSION, **config}, sort_keys=False)
        temporary.write_text(text)


def read_config(run: RunDirectory) -> Config:
    config = yaml.safe_load(run.config.read_text())
    version = config.pop("format_version", None)
    require(
        version == RUN_FORMAT_VERSION, f"{run.config} has the unknown format version {version}."
    )
    return config


def git_commit() -> str | None:
    """Of the checkout that this code runs from, marked if it has changes. None for a wheel."""
    checkout = Path(__file__).parents[3]
    if not (checkout / ".git").exists():
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        return subprocess.check_output(
            command, cwd=checkout, text=True, stderr=subprocess.DEVNULL
        ).strip()
    except (OSError, subprocess.CalledProcessError):
        return None


def write_summary(
    run: RunDirectory, score: Score | None, device: torch.device, **facts: Any
) -> None:
    """Written last: a job has finished if and only if this file is there."""
    summary = {
        "format_version": RUN_FORMAT_VERSION,
        **(score.values if score else {}),
        "scores": list(score.values) if score else [],
        "protocol": score.protocol if score else None,
        **facts,
        "git_commit": git_commit(),
        "versions": {
            "driftlab": __version__,
            "python": platform.python_version(),
            **{package: version(package) for package in PACKAGES},
        },
        "peak_gpu_bytes": torch.cuda.max_memory_allocated(device)
        if device.type == "cuda"
        else None,
        "hardware": {"device": hardware.describe(device), "count": ranks.count()},
    }
    write_json(run.summary, summary)
