"""driftlab-train and driftlab-sample: from Hydra's config to a running job."""

import os
import re
import sys
from typing import Any, cast

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from driftlab.cli import checks, sweeps
from driftlab.cli.help import help_text
from driftlab.errors import DriftlabError
from driftlab.runs.components import CONFIGS
from driftlab.runs.job import Job
from driftlab.runs.launcher import adopt_stored_devices, device_count, launch
from driftlab.runs.worker import EXIT_INVALID, work

OmegaConf.register_new_resolver("first_set", lambda a, b: str(b if a is None else a), replace=True)


def train() -> None:
    if any(argument.startswith("resume=") for argument in sys.argv):
        # Hydra composes the default sampler, metric and logger, whose keys may not be the run's.
        sys.argv = [re.sub(r"^(?=(sampler|metrics|logger)\.)", "++", a) for a in sys.argv]
    _main("train")


def sample() -> None:
    _main("sample")


def _main(name: str) -> None:
    if sys.argv[1:] in (["--help"], ["-h"]):
        print(help_text(name))
    else:
        hydra.main(str(CONFIGS), name, version_base="1.3")(_task)()


def _task(config: DictConfig) -> float | None:
    settings = HydraConfig.get()
    kind = "sample" if "ckpt" in config else "train"
    try:
        resolved = cast(
            dict[str, Any], OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
        )
    except OmegaConfBaseException as error:
        sys.exit(f"Error: {error}")
    job = Job(kind, resolved, sweeps.by_key(settings.overrides.task))
    checks.normalize(job.config)
    if settings.mode == RunMode.MULTIRUN:
        return sweeps.run_cell(job, settings, _run)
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
    except DriftlabError as error:
        return EXIT_INVALID, str(error)
    if "LOCAL_RANK" in os.environ:  # torchrun has started the ranks
        return (EXIT_INVALID, "Run a sweep without torchrun.") if job.sweep else work(job)
    count = device_count(job)
    return launch(job, count) if job.sweep or count > 1 else work(job)
