"""The config of a new run, which may start from another model."""

import copy
import uuid
from dataclasses import dataclass
from pathlib import Path

from driftlab.jobs.job import Job
from driftlab.runtime import ranks
from driftlab.runtime.errors import require
from driftlab.storage.config_tree import Config, assign, lookup, without
from driftlab.storage.directory import RunDirectory
from driftlab.storage.formats import read_model
from driftlab.storage.saved_model import Header, SavedModel

NOT_STORED = ("resume", "run_dir", "trust")


@dataclass
class Start:
    config: Config
    run: RunDirectory
    is_new: bool = True  # its directory is not touched until the job is known to be valid
    checkpoint: Path | None = None
    resumed: SavedModel | None = None
    init: SavedModel | None = None
    changes_results: bool = False  # a resume's overrides do

    @property
    def step(self) -> int:
        return self.resumed.header.step if self.resumed else 0


def directory_for(job: Job, name: str) -> RunDirectory:
    given = job.config["run_dir"]
    return (
        RunDirectory(given) if given else ranks.on_first(lambda: RunDirectory.new(job.kind, name))
    )


def read_init(config: Config, job: Job) -> SavedModel | None:
    return read_model(config["init"], job.trusted(), to_train=True) if config["init"] else None


def begin(job: Job) -> Start:
    init = read_init(job.config, job)
    config = without(_inherit(job, init.header) if init else copy.deepcopy(job.config), *NOT_STORED)
    name = f"{config['method']['name']}-{config['data']['name']}"
    config["run"] = {
        "id": ranks.on_first(lambda: uuid.uuid4().hex[:12]),
        "name": job.name or name,
        "group": job.sweep,
        "overrides": job.overrides,
    }
    return Start(config, directory_for(job, name), init=init)


def _inherit(job: Job, init: Header) -> Config:
    """Whatever the command does not choose comes from the model that it starts from."""
    config, theirs, keys = copy.deepcopy(job.config), init.config, ["model"]
    if not job.sets("experiment"):
        keys.append("optim")
        if not job.sets("method"):
            keys += ["method", "sampler"]
            for text in job.overrides.values():  # such a piece may bring others with it
                require(not text.startswith("method/"), f"With init=, {text} needs method= too.")
        if not job.sets("data") and "data" in theirs:
            keys += ["data", "metrics", "trainer.max_steps"]
    keys += [f"method.{key}" for key, value in config["method"].items() if value == "init"]
    for key in keys:
        assign(config, key, lookup(theirs, key))
    config["optim"] = (
        job.config["optim"] | config["optim"] | {"horizon": job.config["optim"]["horizon"]}
    )
    config["space"] = theirs.get("space", {})
    shape = init.space.get("pixel_shape") or init.space.get("shape", [])
    if "data" not in keys and len(shape) == 3:
        channels, *config["data"]["size"] = shape
        if "channels" in config["data"] and channels in (1, 3):
            config["data"]["channels"] = channels
    for key in sorted(job.overrides.keys() - {"method", "data", "trainer", "experiment"}):
        assign(config, key, lookup(job.config, key))
    target, their_target = config["method"]["target"], theirs["method"]["target"]
    is_same = isinstance(target, dict) and target["_target_"] == their_target["_target_"]
    if is_same and "preconditioned" in target:  # the weights mean nothing under other scalings
        target["preconditioned"] = their_target.get("preconditioned", False)
    return config
