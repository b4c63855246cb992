"""Checks of a job's own options, made before anything slow is imported. Components check theirs."""

from pathlib import Path
from typing import Annotated, Any

from omegaconf import OmegaConf

from driftlab.jobs.job import Job
from driftlab.runtime.errors import require
from driftlab.runtime.options import (
    Count,
    Flag,
    Fraction,
    Number,
    Positive,
    Rule,
    Whole,
    check_option,
    is_number,
    one_of,
)
from driftlab.storage.config_tree import MISSING, Config, assign, is_within, lookup
from driftlab.storage.directory import RunDirectory
from driftlab.storage.migrations import expand_short_names
from driftlab.storage.names import CONFIGS, renamed

PATH_KEYS = ("run_dir", "resume", "samples", "noise", "condition", "image", "mask",
    "data.condition", "data.root", "data.path", "metrics.weights",
    "method.base.source.path")  # fmt: skip


def _is_size(value: Any) -> bool:
    sides = value if isinstance(value, list) and len(value) == 2 else [value]
    return all(type(side) is int and 0 < side <= 2048 for side in sides)


def _is_label(value: Any) -> bool:
    labels = value if isinstance(value, list) and value else [value]
    return all(isinstance(label, int | str) for label in labels)


def _is_interval(value: Any) -> bool:
    is_pair = isinstance(value, list) and len(value) == 2 and all(map(is_number, value))
    return is_pair and 0 <= value[0] < value[1] <= 1


def _is_devices(value: Any) -> bool:
    return value == "auto" or (type(value) is int and value > 0)


OPTIONS: dict[str, Any] = {
    "seed": Whole,
    "num_samples": Count | None,
    "batch_size": Count | None,
    "guidance": Number,
    "guidance_interval": Annotated[Any, Rule(_is_interval, "two rising numbers from 0 to 1")],
    "ema_length": Positive | None,
    "strength": Fraction | None,
    "label": Annotated[Any, Rule(_is_label, "a class's name or number, or a list of them")] | None,
    "weights": Annotated[str, one_of("ema", "raw")],
    "data.size": Annotated[Any, Rule(_is_size, "a number or [height,width], up to 2048")] | None,
    "data.batch_size": Count,
    "data.conditional": Flag,
    "held_out.every": Whole | None,
    "held_out.num_items": Whole,
    "trainer.accelerator": Annotated[str, one_of("auto", "cpu", "gpu", "cuda")],
    "trainer.devices": Annotated[Any, Rule(_is_devices, "auto or a count")],
    "trainer.precision": Annotated[Any, one_of("auto", 32, "32-true", "bf16", "bf16-mixed")],
    "trainer.compile": Annotated[Any, one_of("auto", True, False)],
    "trainer.max_steps": Count,
    "trainer.max_epochs": Count | None,
    "trainer.log_every": Count,
    "trainer.micro_batch_size": Count | None,
}
# The Trainer's flags that would break a promise of ours.
REFUSED_FLAGS = {
    "accumulate_grad_batches": "data.batch_size is the whole batch of an update, on any number of "
    "devices. Raise it, and set trainer.micro_batch_size",
    "gradient_clip_val": "the objective clips, and logs the norm. Set optim.clip_norm",
    "gradient_clip_algorithm": "the objective clips by norm. Set optim.clip_norm",
    "limit_train_batches": "the seed and the step define each batch. Set trainer.max_steps",
    "overfit_batches": "the seed and the step define each batch. Train on a small array",
    "use_distributed_sampler": "each rank already makes its own rows of the global batch",
    "num_nodes": "the count comes from torchrun",
    "plugins": "ours start no ranks and make saves atomic",
    "logger": "metrics.csv is always written. Choose with logger=",
    "callbacks": "they belong to a group of their own. Add one with +callbacks.NAME._target_=",
    "default_root_dir": "a run is one directory. Set run_dir",
    "enable_checkpointing": "stopping and resuming rest on checkpoints",
    "barebones": "stopping and resuming rest on checkpoints",
    "log_every_n_steps": "it is called trainer.log_every here",
}
WITHOUT_A_MODEL = ("samples", "data", "metrics", "num_samples", "batch_size", "trainer", "logger",
    "run_dir")  # fmt: skip
TRAINING_ONLY = ("model", "space", "optim", "trainer.max_steps", "trainer.micro_batch_size")


def check(job: Job) -> None:
    config = job.config
    for key, annotation in OPTIONS.items():
        if (value := lookup(config, key)) is not MISSING:
            check_option(key, value, annotation)
    declared: Any = OmegaConf.load(CONFIGS / f"{job.kind}.yaml")
    groups = [group.name for group in CONFIGS.iterdir()]
    for key in config:
        require(key in declared or key in groups, f"{key} is not an option.")
    for section in {"held_out", "save"} & config.keys():
        for name, value in config[section].items():
            require(name in declared[section], f"{section}.{name} is not an option.")
            check_option(f"save.{name}", value, Flag if section == "save" else Any)
    for flag in config["trainer"].keys() & REFUSED_FLAGS.keys():
        require(False, f"trainer.{flag} is refused: {REFUSED_FLAGS[flag]}.")
    if job.kind == "sample":
        _check_sampling(job)
    if config["run_dir"] and not config.get("resume") and not job.sweep:
        run = RunDirectory(config["run_dir"])
        if job.kind == "train" or not run.unfinished.exists():
            run.require_unused()


def _check_sampling(job: Job) -> None:
    has_samples = job.config["samples"]
    require(job.config["ckpt"] or has_samples, "Say which model to sample from: ckpt=RUN_DIR")
    require(
        not has_samples or "_target_" in job.config["data"],
        "Say what to score the samples against: data=NAME, or data=folder data.path=FOLDER.",
    )
    require(
        not has_samples or job.config["metrics"] or not job.sets("metrics"),
        "With samples=, metrics=none leaves nothing to do.",
    )
    require(
        not job.config["metrics"] or "_target_" in job.config["metrics"],
        "Choose a metric first, as in metrics=pixel. The number of samples is num_samples=.",
    )
    for key in job.overrides:
        require(
            not has_samples or is_within(key, *WITHOUT_A_MODEL),
            f"{key} is an option of a model, and samples= scores files with none.",
        )
        is_trainer_flag = key.startswith("trainer.") and key not in OPTIONS
        require(
            not (is_within(key, *TRAINING_ONLY) or is_trainer_flag),
            f"{key} is an option of training only.",
        )
        require(
            job.config["metrics"]
            or has_samples
            or key == "data.root"
            or not is_within(key, "data"),
            f"{key} says what to score against: pass metrics= too.",
        )


def normalized(config: Config) -> Config:
    """With absolute paths, so that a stored config still holds in another working directory."""
    config = renamed(config)
    expand_short_names(config)
    on_hub = ["ckpt", "init", "guide", "space.autoencoder"]  # unless there is such a file
    on_hub += ["data.path"] * (lookup(config, "data.name") == "hub")
    for key in (*PATH_KEYS, *on_hub):
        value = lookup(config, key)
        if value is not None and value is not MISSING:
            path = Path(str(value)).expanduser()
            is_local = key not in on_hub or path.exists()
            assign(config, key, str(path.absolute() if is_local else value))
    trust = config["trust"]
    config["trust"] = [trust] if isinstance(trust, str) else trust or []
    return config
