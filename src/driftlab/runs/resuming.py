"""Continuing a run in place. Each override is applied or refused."""

import copy
import shutil
import uuid
from pathlib import Path

from driftlab import ranks
from driftlab.console import console
from driftlab.errors import require
from driftlab.files import copy_file
from driftlab.runs.components import Config, check_trusted
from driftlab.runs.config_file import read_training_config
from driftlab.runs.directory import RunDirectory
from driftlab.runs.formats import read_stored
from driftlab.runs.job import MISSING, Job, assign, is_within, lookup
from driftlab.runs.starting import NOT_STORED, Start, claim, trusted

# What a resume may change. None of it alters the batches or the updates.
CHANGEABLE = ("trainer", "checkpoint", "preview", "held_out", "score_every", "metrics", "sampler",
    "logger", "data.root", "data.path")  # fmt: skip


def is_resume(job: Job) -> bool:
    """A repeated sweep resumes its jobs without being asked."""
    return bool(
        job.config["resume"] or (job.sweep and RunDirectory(job.config["run_dir"]).config.exists())
    )


def resume(job: Job) -> Start:
    source, trust = Path(job.config["resume"] or job.config["run_dir"]), trusted(job)
    require(source.exists(), f"resume: there is no run directory or checkpoint at {source}.")
    run, resumed = RunDirectory.holding(source), None
    if run is None:
        require(source.suffix != ".safetensors", "An exported model has no optimiser: use init=.")
        resumed = read_stored(str(source), trust)  # before a directory is made for it
        run = claim(job, "resumed")
    else:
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
    if resumed is None and checkpoint.exists():
        resumed = read_stored(str(checkpoint), trust)
    if resumed and not run.config.exists():
        stored = resumed.header.config
    else:  # the file also has what an earlier resume changed, even if that one never saved
        stored = read_training_config(run)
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
