"""The config of a new run, which may start from another model."""

import copy
import uuid
from dataclasses import dataclass
from pathlib import Path

from driftlab import ranks
from driftlab.errors import require
from driftlab.runs.components import Config, leaves
from driftlab.runs.directory import RunDirectory, new_directory
from driftlab.runs.formats import read_stored
from driftlab.runs.job import Job, assign, lookup
from driftlab.runs.stored import Stored

NOT_STORED = ("resume", "run_dir", "trust")


@dataclass
class Start:
    config: Config
    run: RunDirectory | None = None  # locked; None until a new run is known to be valid
    checkpoint: Path | None = None
    resumed: Stored | None = None
    init: Stored | None = None
    is_done: bool = False


def trusted(job: Job) -> list[str]:
    """Components that this very command names are the user's own."""
    return [
        *job.config["trust"],
        *(value for key, value in leaves(job.config) if key == "_target_"),
    ]


def begin(job: Job) -> Start:
    config = job.config
    init = read_stored(config["init"], trusted(job)) if config["init"] else None
    config = _inherit(job, init.header.config) if init else copy.deepcopy(config)
    config = {key: value for key, value in config.items() if key not in NOT_STORED}
    config["optim"]["horizon"] = config["optim"]["horizon"] or config["trainer"]["max_steps"]
    require(
        config["optim"]["horizon"] >= config["trainer"]["max_steps"],
        "trainer.max_steps lies past optim.horizon, where the learning rate is zero.",
    )
    config["run"] = {
        "id": ranks.on_first(lambda: uuid.uuid4().hex[:12]),
        "name": job.name or f"{config['method']['name']}-{config['data']['name']}",
        "group": job.sweep,
        "overrides": job.overrides,
    }
    return Start(config, init=init)


def claim(job: Job, name: str) -> RunDirectory:
    """The directory of a new job, locked."""
    given = job.config["run_dir"]
    run = RunDirectory(given or ranks.on_first(lambda: new_directory(job.kind, name)))
    ranks.on_first(run.lock)
    if not job.sweep or job.kind == "train":  # an unfinished sampling job of a sweep starts over
        ranks.on_first(run.require_unused)
    return run


def _inherit(job: Job, theirs: Config) -> Config:
    """Whatever the command does not choose comes from the model that it starts from."""
    config, chosen = copy.deepcopy(job.config), set(job.overrides)
    keys = ["model"]
    if "experiment" not in chosen:
        if "method" not in chosen:
            keys += ["method", "sampler"]
            for text in job.overrides.values():  # such a piece may bring others with it
                require(not text.startswith("method/"), f"With init=, {text} needs method= too.")
        if "data" not in chosen and "data" in theirs:
            keys += ["data", "metrics", "optim", "trainer.max_steps"]
    keys += [f"method.{key}" for key, value in config["method"].items() if value == "init"]
    for key in keys:
        assign(config, key, lookup(theirs, key))
    config["optim"]["horizon"] = job.config["optim"]["horizon"]
    for key in sorted(chosen - {"method", "data", "trainer", "experiment"}):
        assign(config, key, lookup(job.config, key))
    return config
