"""config.yaml: what a job was asked."""

import yaml

from driftlab.errors import DriftlabError, require
from driftlab.files import atomic
from driftlab.runs.components import Config
from driftlab.runs.directory import RunDirectory

RUN_FORMAT_VERSION = 1
TRAINING_SECTIONS = ("run", "method", "data", "model", "optim", "ema", "trainer", "checkpoint",
    "preview", "held_out", "sampler", "logger")  # fmt: skip


def write_config(run: RunDirectory, config: Config) -> None:
    with atomic(run.config) as temporary:
        text = yaml.safe_dump({"format_version": RUN_FORMAT_VERSION, **config}, sort_keys=False)
        temporary.write_text(text)


def read_training_config(run: RunDirectory) -> Config:
    try:
        config = yaml.safe_load(run.config.read_bytes())
    except yaml.YAMLError as error:
        raise DriftlabError(f"{run.config} is not valid YAML: {error}") from error
    require(isinstance(config, dict), f"{run.config} holds no settings.")
    version = config.pop("format_version", None)
    require(
        version == RUN_FORMAT_VERSION, f"{run.config} has the unknown format version {version}."
    )
    require("ckpt" not in config, f"{run.path} is not a training run.")
    missing = [name for name in TRAINING_SECTIONS if not isinstance(config.get(name), dict)]
    require(not missing, f"{run.config} lacks the section {', '.join(missing)}.")
    return config
