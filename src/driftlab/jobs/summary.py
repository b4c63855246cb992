"""summary.json: what came of a job."""

import platform
import shutil
import subprocess
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import torch

from driftlab.data import Dataset
from driftlab.jobs.job import Job
from driftlab.metrics.metric import Score
from driftlab.reports import pictures
from driftlab.reports.results import is_copying
from driftlab.runtime import hardware, ranks
from driftlab.runtime.console import console
from driftlab.runtime.errors import require
from driftlab.runtime.files import read_json, write_json
from driftlab.runtime.version import __version__
from driftlab.storage.directory import RunDirectory
from driftlab.storage.migrations import FORMAT_VERSION

PACKAGES = ("torch", "lightning", "hydra-core", "torchmetrics", "torch-fidelity", "wandb", "numpy")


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


def is_finished(job: Job, run: RunDirectory, reference: Dataset | None) -> bool:
    """A sampling or scoring job of a repeated sweep may be."""
    if not (job.sweep and run.summary.exists()):
        return False
    scored_against = (read_json(run.summary)["protocol"] or {}).get("data")
    require(
        scored_against in (None, reference and reference.fingerprint),
        f"{run.path} was scored against data that has since changed.",
    )
    console.print(f"{run.path} is finished.")
    return True


def write_summary(
    run: RunDirectory, score: Score | None, device: torch.device, **facts: Any
) -> None:
    """Written last: a job has finished if and only if this file is there."""
    summary = {
        "format_version": FORMAT_VERSION,
        **(score.values if score else {}),
        "scores": list(score.values) if score else [],
        "protocol": score.protocol if score else None,
        "sampler": score.sampler if score else None,
        "nfe": score.nfe if score else None,
        "score_seconds": score.seconds if score else None,
        "details": score.details if score else None,
        **facts,
        "git_commit": git_commit(),
        "versions": {
            "driftlab": __version__,
            "python": platform.python_version(),
            **{name: found.version for name in PACKAGES for found in distributions(name=name)},
        },
        "peak_gpu_bytes": torch.cuda.max_memory_allocated(device)
        if device.type == "cuda"
        else None,
        "hardware": {"device": hardware.describe(device), "count": ranks.count()},
    }
    if score and score.closest:
        pictures.save(score.closest, run.closest)
    write_json(run.summary, summary)
    if is_copying(summary):
        console.print(
            f"{summary['copied_share']:.0%} of the samples are near COPIES of a training item, so "
            f"sharing them or their model shares that data. See {run.closest}. More data, fewer "
            "steps or a smaller model would help."
        )
    shutil.rmtree(run.unfinished, ignore_errors=True)
