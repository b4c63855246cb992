"""`driftlab.train`: the job of the command line, inside the caller's program."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import hydra
import torch
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException

from driftlab.cli import checks
from driftlab.cli.launcher import adopt_stored_devices, device_count, launch
from driftlab.cli.overrides import for_hydra, job_of
from driftlab.cli.worker import execute
from driftlab.data.in_memory import save_as_file
from driftlab.inference.model import Model
from driftlab.jobs.building import load_model
from driftlab.jobs.job import Job
from driftlab.runtime import signals
from driftlab.runtime.errors import DriftlabError, Stopped, require
from driftlab.storage.directory import RunDirectory
from driftlab.storage.names import CONFIGS


def train_and_load(overrides: Sequence[str], data: Any) -> Model:
    require(
        all(isinstance(override, str) for override in overrides),
        'Overrides are strings, such as "trainer.max_steps=100". Pass your items as data=.',
    )
    with tempfile.TemporaryDirectory() as folder, signals.handed_back(), torch.random.fork_rng([]):
        if isinstance(data, str):
            overrides = [f"data={data}", *overrides]
        elif data is not None:
            file = save_as_file(data, Path(folder))
            is_resume = any(override.startswith("resume=") for override in overrides)
            overrides = [*(() if is_resume else ["data=array"]), *overrides, f"data.path='{file}'"]
        job = _compose(for_hydra(overrides))
        require(
            not job.config["trainer"].get("fast_dev_run"),
            "trainer.fast_dev_run leaves no model to return: use trainer.max_steps=1.",
        )
        run = _run(job)
    device = job.config["trainer"]["accelerator"]
    return load_model(str(run), "ema", device, "auto", job.trusted())


def _compose(overrides: list[str]) -> Job:
    theirs = GlobalHydra.instance().hydra  # the caller may be a Hydra program too
    GlobalHydra.instance().clear()
    try:
        with hydra.initialize_config_dir(str(CONFIGS), version_base="1.3"):
            return job_of(hydra.compose("train", overrides), overrides)
    except HydraException as error:
        raise DriftlabError(str(error)) from None
    finally:
        GlobalHydra.instance().hydra = theirs


def _run(job: Job) -> Path:
    adopt_stored_devices(job)
    checks.check(job)
    config = job.config
    home = config["resume"] and RunDirectory.holding(Path(config["resume"]))
    if not home and not config["run_dir"]:  # named here, since other processes cannot tell us
        name = f"{config['method']['name']}-{config['data']['name']}"
        config["run_dir"] = str(RunDirectory.new("train", name).path)
    if (count := device_count(job)) == 1:
        try:
            execute(job)
        except Stopped:
            raise KeyboardInterrupt from None
    else:
        code, reason = launch(job, count)
        require(code == 0, reason)
    return home.path if home else Path(config["run_dir"])
