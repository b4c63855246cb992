"""Continuing a run in place. Each override is applied or refused, and no work is lost."""

import copy
from pathlib import Path

from driftlab.jobs.job import Job
from driftlab.jobs.starting import NOT_STORED, Start, directory_for, read_init
from driftlab.runtime import ranks
from driftlab.runtime.console import console
from driftlab.runtime.errors import DriftlabError, require
from driftlab.runtime.files import copy_file
from driftlab.storage.config_file import read_training_config
from driftlab.storage.config_tree import MISSING, Config, assign, is_within, lookup
from driftlab.storage.directory import RunDirectory
from driftlab.storage.formats import read_checkpoint
from driftlab.storage.names import check_trusted
from driftlab.storage.saved_model import SavedModel

# What a resume may change. None of it alters the batches or the updates.
CHANGEABLE = ("trainer", "callbacks", "held_out", "metrics", "sampler", "logger", "data.root",
    "data.path")  # fmt: skip
LENGTH = ("trainer.max_steps", "trainer.max_epochs", "trainer.max_time")
RESULTS = (*LENGTH, "metrics", "sampler", "callbacks.preview")


def is_resume(job: Job) -> bool:
    """A repeated sweep resumes its jobs without being asked."""
    return bool(
        job.config["resume"] or (job.sweep and RunDirectory(job.config["run_dir"]).config.exists())
    )


def resume(job: Job) -> Start:
    source = Path(job.config["resume"] or job.config["run_dir"])
    require(source.exists(), f"resume: there is no run directory or checkpoint at {source}.")
    require(source.suffix != ".safetensors", "An exported model has no optimiser: use init=.")
    home = RunDirectory.holding(source)
    run = home or directory_for(job, "resumed")
    if home:
        require(
            job.config["run_dir"] is None
            or Path(job.config["run_dir"]).resolve() == run.path.resolve(),
            "resume continues a run in place: leave run_dir out, or start a new run with init=.",
        )
        require(run.config.exists() or run.checkpoints.exists(), f"{source} holds no run.")
        ranks.on_first(run.lock)

    checkpoint, resumed = (source, read_checkpoint(source)) if source.is_file() else _newest(run)
    if resumed and not (home and run.config.exists()):
        saved, origin = resumed.header.config, checkpoint
    else:  # the file also has what an earlier resume changed, even if that one never saved
        saved, origin = read_training_config(run), run.config
    spaces = resumed and [resumed.header.space, resumed.header.conditions]
    check_trusted({**saved, "spaces": spaces}, job.trusted(), origin)
    require(
        not resumed or resumed.header.config["run"]["id"] == saved["run"]["id"],
        f"{checkpoint} comes from another run than the one in {run.path}.",
    )
    require(
        job.config["resume"] or not saved["run"].get("was_changed"),
        f"{run.path} has been resumed with other settings than this sweep's, so it does not "
        "compare with the rest. Move it away to run the job afresh.",
    )

    config = _apply_overrides(job, saved)
    changed = [key for key in RESULTS if lookup(config, key) != lookup(saved, key)]
    if changed:
        config["run"]["was_changed"] = True
    if resumed and any(lookup(config, k) != lookup(resumed.header.config, k) for k in LENGTH):
        resumed.has_ended = False
    init = None if resumed else read_init(saved, job)  # it was killed before its first save
    return Start(config, run, not home, checkpoint, resumed, init, bool(changed))


def _newest(run: RunDirectory) -> tuple[Path | None, SavedModel | None]:
    """last.ckpt, or else the latest of the others that is whole."""
    whole, faults = {}, []
    for file in sorted(run.checkpoints.glob("*.ckpt"), key=lambda f: f != run.last_checkpoint):
        try:
            whole[file] = read_checkpoint(file)
        except DriftlabError as error:
            require("later driftlab" not in str(error), str(error))
            faults.append(f"{error} ")
        if run.last_checkpoint in whole:
            return file, whole[file]
    if whole:
        file = max(whole, key=lambda file: whole[file].header.step)
        console.print(f"{''.join(faults)}Going on from {file}, the newest whole checkpoint.")
        return file, whole[file]
    has_lost_work = run.export.exists() or (run.metrics.exists() and not run.checkpoints.exists())
    require(
        not (faults or has_lost_work),
        f"{''.join(faults)}{run.checkpoints} holds no whole checkpoint to go on from. To start a "
        "new run from an exported model, use init=.",
    )
    return None, None


def _apply_overrides(job: Job, saved: Config) -> Config:
    config = copy.deepcopy(saved)
    for key, text in sorted(job.overrides.items()):
        value = lookup(job.config, key)
        if key == "trainer":  # this group chooses the devices, and nothing else
            config["trainer"] |= {name: value[name] for name in ("accelerator", "devices")}
        elif key == "callbacks":  # and this one adds its members
            config["callbacks"] |= {k: v for k, v in value.items() if k not in saved["callbacks"]}
        elif not job.config["resume"]:
            continue  # a sweep has checked that it repeats the job's own command
        elif is_within(key, *CHANGEABLE) and not is_within(key, "callbacks.ema"):
            assign(config, key, value)
        elif key not in NOT_STORED:
            is_repeated = text.lstrip("+") == config["run"]["overrides"].get(key, "").lstrip("+")
            require(
                is_repeated or (value is not MISSING and value == lookup(config, key)),
                f"{text.lstrip('+')} would change a run that is being resumed. Leave it out, or "
                "start a new run from these weights with init=.",
            )
    return config


def keep_what_is_replaced(start: Start) -> None:
    """Whatever going on from this checkpoint would overwrite is copied aside first."""
    run, checkpoint = start.run, start.checkpoint
    is_last = checkpoint and checkpoint.resolve() == run.last_checkpoint.resolve()
    if run.summary.exists() or (
        not is_last and (run.metrics.exists() or run.last_checkpoint.exists())
    ):
        name = "finished-at" if is_last else "before-rewind-to"
        console.print(f"The run as it stood is kept in {run.set_aside(f'{name}-{start.step}')}.")
    if checkpoint and not is_last:
        copy_file(checkpoint, run.last_checkpoint)
        for step, numbered in run.numbered_checkpoints().items():
            if step > start.step:
                numbered.unlink()
    run.summary.unlink(missing_ok=True)
