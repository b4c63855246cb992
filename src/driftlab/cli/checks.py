"""Checks of plain options, made before anything slow is imported. Components check their own."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from driftlab.errors import require
from driftlab.runs.components import CONFIGS
from driftlab.runs.directory import RunDirectory
from driftlab.runs.job import MISSING, Job, assign, is_within, lookup

Rule = tuple[Callable[[Any], bool], str]
MAX_IMAGE_SIDE = 2048
PATH_KEYS = (
    "run_dir",
    "resume",
    "noise",
    "data.root",
    "data.path",
    "metrics.weights",
    "method.base.source.path",
)


def _is_whole(value: Any, least: int) -> bool:
    return type(value) is int and value >= least


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value)


def _is_size(value: Any) -> bool:
    sides = value if isinstance(value, list) and len(value) == 2 else [value]
    return all(_is_whole(side, 1) and side <= MAX_IMAGE_SIDE for side in sides)


def _are_betas(value: Any) -> bool:
    return isinstance(value, list) and [_is_number(b) and 0 <= b < 1 for b in value] == [True] * 2


def _is_label(value: Any) -> bool:
    labels = value if isinstance(value, list) and value else [value]
    return all(isinstance(label, int | str) for label in labels)


def _one_of(*choices: object) -> Rule:
    return (lambda value: value in choices), "one of " + ", ".join(str(c).lower() for c in choices)


def _or_null(rule: Rule) -> Rule:
    return (lambda value: value is None or rule[0](value)), rule[1]


COUNT: Rule = (lambda value: _is_whole(value, 1)), "a positive whole number"
SEVERAL: Rule = (lambda value: _is_whole(value, 2)), "a whole number, 2 or more"
WHOLE: Rule = (lambda value: _is_whole(value, 0)), "a whole number, 0 or more"
POSITIVE: Rule = (lambda value: _is_number(value) and value > 0), "a positive number"
NON_NEGATIVE: Rule = (lambda value: _is_number(value) and value >= 0), "a number, 0 or more"
FRACTION: Rule = (lambda value: _is_number(value) and 0 <= value <= 1), "a number from 0 to 1"
FLAG: Rule = (lambda value: isinstance(value, bool)), "true or false"

RULES: dict[str, Rule] = {
    "seed": WHOLE,
    "num_samples": _or_null(COUNT),
    "batch_size": _or_null(COUNT),
    "guidance": (_is_number, "a number"),
    "weights": _one_of("ema", "raw"),
    "score_every": _or_null(WHOLE),
    "data.batch_size": COUNT,
    "data.size": _or_null((_is_size, f"a number or [height,width], up to {MAX_IMAGE_SIDE}")),
    "data.conditional": FLAG,
    "data.flip": FLAG,
    "data.label_dropout": FRACTION,
    "trainer.accelerator": _one_of("auto", "cpu", "gpu", "cuda"),
    "trainer.devices": (lambda value: value == "auto" or _is_whole(value, 1), "auto or a count"),
    "trainer.precision": _one_of("auto", 32, "32-true", "bf16", "bf16-mixed"),
    "trainer.compile": _one_of("auto", True, False),
    "trainer.max_steps": COUNT,
    "trainer.log_every": COUNT,
    "trainer.micro_batch_size": _or_null(COUNT),
    "optim.lr": POSITIVE,
    "optim.betas": (_are_betas, "two numbers in [0, 1), as in [0.9,0.999]"),
    "label": _or_null((_is_label, "a class's name or number, or a list of them")),
    "optim.muon": FLAG,
    "optim.horizon": _or_null(COUNT),
    "optim.warmup_steps": WHOLE,
    "optim.decay_fraction": FRACTION,
    "optim.weight_decay": NON_NEGATIVE,
    "optim.clip_norm": _or_null(POSITIVE),
    "ema.power": NON_NEGATIVE,
    "ema.max_decay": FRACTION,
    "checkpoint.every_steps": _or_null(COUNT),
    "checkpoint.every_minutes": POSITIVE,
    "checkpoint.keep": WHOLE,
    "preview.every": _or_null(WHOLE),
    "preview.num_samples": _or_null(WHOLE),
    "held_out.every": _or_null(WHOLE),
    "held_out.num_items": WHOLE,
    "metrics.num_samples": _or_null(SEVERAL),
    "metrics.periodic_samples": SEVERAL,
    "metrics.num_reference": _or_null(COUNT),
    "sampler.steps": _or_null(COUNT),
    "sampler.nfe": _or_null(COUNT),
    "sampler.clip": _or_null(FLAG),
    **dict.fromkeys(
        [
            f"save.{name}"
            for name in ("images", "trajectories", "classes", "interpolation", "animation")
        ],
        FLAG,
    ),
}
# Sections that are not components, so that no constructor would refuse an unknown key.
CLOSED_SECTIONS = ("trainer", "optim", "ema", "checkpoint", "preview", "held_out", "save")
TRAINING_ONLY = ("model", "optim", "trainer.max_steps", "trainer.micro_batch_size")


def check(job: Job) -> None:
    config = job.config
    for key, (is_valid, expected) in RULES.items():
        value = lookup(config, key)
        require(value is MISSING or is_valid(value), f"{key} must be {expected}, not {value!r}.")
    groups = [group.name for group in CONFIGS.iterdir()]
    top_level = [*OmegaConf.load(CONFIGS / f"{job.kind}.yaml"), *groups]
    for key in config:
        require(key in top_level, f"{key} is not an option.")
    for section in CLOSED_SECTIONS:
        for key in (f"{section}.{name}" for name in config.get(section, ())):
            require(key in RULES, f"{key} is not an option.")
    if job.kind == "sample":
        require(config["ckpt"], "Say which model to sample from: ckpt=RUN_DIR")
        for key in job.overrides:
            require(not is_within(key, *TRAINING_ONLY), f"{key} is an option of training only.")
            require(
                config["metrics"] or key == "data.root" or not is_within(key, "data"),
                f"{key} says what to score against: pass metrics= too.",
            )
    if config["run_dir"] and not config.get("resume") and not job.sweep:
        RunDirectory(config["run_dir"]).require_unused()


def normalize(config: dict[str, Any]) -> None:
    """Make paths absolute, so that a stored config still holds in another working directory."""
    for key in (*PATH_KEYS, "ckpt", "init"):
        value = lookup(config, key)
        if value is not None and value is not MISSING:
            path = Path(str(value)).expanduser()
            is_local = key in PATH_KEYS or path.exists()  # the others may name a Hub model
            assign(config, key, str(path.absolute() if is_local else value))
    trust = config["trust"]
    config["trust"] = [trust] if isinstance(trust, str) else trust or []
