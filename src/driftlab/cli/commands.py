"""driftlab-train and driftlab-sample."""

import os
import sys

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from driftlab.cli import checks, sweeps
from driftlab.cli.help import help_text
from driftlab.cli.launcher import adopt_stored_devices, device_count, launch
from driftlab.cli.overrides import for_hydra, job_of
from driftlab.cli.worker import EXIT_INVALID, work
from driftlab.jobs.job import Job
from driftlab.runtime.errors import DriftlabError
from driftlab.storage.names import CONFIGS


def train() -> None:
    _main("train")


def sample() -> None:
    _main("sample")


def _main(name: str) -> None:
    if sys.argv[1:] in (["--help"], ["-h"]):
        print(help_text(name))
    else:
        sys.argv[1:] = for_hydra(sys.argv[1:])
        hydra.main(str(CONFIGS), name, version_base="1.3")(_task)()


def _task(config: DictConfig) -> float | None:
    settings = HydraConfig.get()
    try:
        job = job_of(config, settings.overrides.task)
        if settings.mode == RunMode.MULTIRUN:
            return sweeps.run_cell(job, settings, _run)
    except DriftlabError as error:
        sys.exit(f"Error: {error}")
    code, reason = _run(job)
    if code:
        if os.environ.get("LOCAL_RANK", "0") == "0":
            print(f"Error: {reason}" if code == EXIT_INVALID else reason, file=sys.stderr)
        sys.exit(code)
    return None


def _run(job: Job) -> tuple[int, str]:
    try:
        adopt_stored_devices(job)
        checks.check(job)
        count = 1 if "LOCAL_RANK" in os.environ else device_count(job)
    except DriftlabError as error:
        return EXIT_INVALID, str(error)
    if job.sweep and "LOCAL_RANK" in os.environ:  # torchrun has started the ranks
        return EXIT_INVALID, "Run a sweep without torchrun."
    return launch(job, count) if job.sweep or count > 1 else work(job)
