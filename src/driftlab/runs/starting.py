"""The config that a training job really runs: new, resumed, or started from another model."""

import copy
import shutil
import uuid
from dataclasses import dataclass
from pathlib import Path

from driftlab import ranks
from driftlab.console import console
from driftlab.errors import require
from driftlab.files import copy_file
from driftlab.runs.components import Config, check_trusted, leaves
from driftlab.runs.directory import RunDirectory, new_directory
from driftlab.runs.formats import read_stored
from driftlab.runs.job import MISSING, Job, assign, is_within, lookup
from driftlab.runs.records import read_config
from driftlab.runs.stored import Stored

# What a resume may change. None of it alters the batches or the updates.
CHANGEABLE = ("trainer", "checkpoint", "preview", "held_out", "score_every", "metrics", "sampler",
    "logger", "data.root", "data.path")  # fmt: skip
NOT_STORED = ("resume", "run_dir", "trust")


@dataclass
class Start:
    config: Config
    run: RunDirectory | None = None  # locked; None until a new run is known to be valid
    checkpoint: Path | None = None
    resumed: Stored | None = None
    init: Stored | None = None
    is_done: bool = False


def settle(job: Job) -> Start:
    config = job.config
    # Components that this very command names are the user's own.
    trust = [*config["trust"], *(value for key, value in leaves(config) if key == "_target_")]
    restarted = job.sweep and RunDirectory(config["run_dir"]).config.exists()
    if config["resume"] or restarted:
        return _resume(job, Path(config["resume"] or config["run_dir"]), trust)

    init = read_stored(config["init"], trust) if config["init"] else None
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


def _resume(job: Job, source: Path, trust: list[str]) -> Start:
    require(source.exists(), f"resume: there is no run directory or checkpoint at {source}.")
    if source.is_file() and source.parent.name != "checkpoints":  # carried away from its run
        require(source.suffix != ".safetensors", "An exported model has no optimiser: use init=.")
        read_stored(str(source), trust)
        run = claim(job, "resumed")
    else:
        run = RunDirectory(source if source.is_dir() else source.parents[1])
        require(
            job.config["run_dir"] is None
            or Path(job.config["run_dir"]).resolve() == run.path.resolve(),
            "resume continues a run in place: leave run_dir out, or start a new run with init=.",
        )
        require(
            source.is_file() or run.config.exists() or run.last_checkpoint.exists(),
            f"{source} holds no run.",
        )
        ranks.on_first(run.lock)

    checkpoint = source if source.is_file() else run.last_checkpoint
    resumed = read_stored(str(checkpoint), trust) if checkpoint.exists() else None
    if resumed and not run.config.exists():
        stored = resumed.header.config
    else:  # the file also has what an earlier resume changed, even if that one never saved
        stored = read_config(run)
        require("optim" in stored, f"{source} is not a training run.")
        check_trusted(stored, trust, run.config)
    config = _apply_overrides(job, stored, resumed.header.step if resumed else 0)
    if resumed is None:  # killed before its first save
        return Start(
            config, run, init=read_stored(stored["init"], trust) if stored["init"] else None
        )

    require(
        resumed.header.config["run"]["id"] == config["run"]["id"],
        f"{checkpoint} comes from another run than the one in {run.path}.",
    )
    if checkpoint.resolve() != run.last_checkpoint.resolve():
        return Start(config, run, checkpoint, resumed)
    is_done = ranks.on_first(run.summary.exists) and all(
        lookup(config, key) == lookup(stored, key)
        for key in ("trainer.max_steps", "metrics", "sampler", "preview")
    )
    return Start(config, run, checkpoint, resumed, is_done=is_done)


def _apply_overrides(job: Job, stored: Config, step: int) -> Config:
    config = copy.deepcopy(stored)
    for key, text in sorted(job.overrides.items()):
        value = lookup(job.config, key)
        if key == "trainer":  # this group chooses the devices, and nothing else
            config["trainer"] |= {name: value[name] for name in ("accelerator", "devices")}
        elif is_within(key, *CHANGEABLE):
            assign(config, key, value)
        elif key not in NOT_STORED:
            is_repeated = text == config["run"]["overrides"].get(key)
            require(
                is_repeated or (value is not MISSING and value == lookup(config, key)),
                f"{text} would change a run that is being resumed. Leave it out, or start a new "
                "run from these weights with init=.",
            )

    max_steps, horizon = config["trainer"]["max_steps"], config["optim"]["horizon"]
    require(max_steps >= step, f"trainer.max_steps={max_steps}, but the run is at step {step}.")
    if max_steps > horizon:
        console.print(
            f"Extending the run: the learning rate now decays to step {max_steps}, not {horizon}."
        )
        config["optim"]["horizon"] = max_steps
    return config


def set_aside_later_work(run: RunDirectory, checkpoint: Path, step: int) -> None:
    """Going back to an older checkpoint loses nothing: the later state is copied aside first."""
    if checkpoint.resolve() == run.last_checkpoint.resolve():
        return
    if run.last_checkpoint.exists():
        aside = run.path / f"before-rewind-to-{step}-{uuid.uuid4().hex[:4]}"
        shutil.copytree(run.checkpoints, aside / "checkpoints")
        for file in (run.metrics, run.summary, run.export):
            if file.exists():
                shutil.copy(file, aside)
        console.print(f"The run as it stood is kept in {aside}.")
    for numbered in run.checkpoints.glob("step-*.ckpt"):
        if int(numbered.stem.removeprefix("step-")) > step:
            numbered.unlink()
    copy_file(checkpoint, run.last_checkpoint)
