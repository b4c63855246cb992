"""config.yaml: what a job was asked."""

import yaml

from driftlab.runtime.errors import DriftlabError, require
from driftlab.runtime.files import atomic
from driftlab.storage.config_tree import Config
from driftlab.storage.directory import RunDirectory
from driftlab.storage.migrations import FORMAT_VERSION, migrated_config

SECTIONS = ("run", "method", "data", "model", "optim", "trainer", "callbacks", "held_out",
    "sampler", "logger")  # fmt: skip


def write_config(run: RunDirectory, config: Config) -> None:
    with atomic(run.config) as temporary:
        text = yaml.safe_dump({"format_version": FORMAT_VERSION, **config}, sort_keys=False)
        temporary.write_text(text)


def read_config(run: RunDirectory) -> Config:
    try:
        config = yaml.safe_load(run.config.read_bytes())
    except yaml.YAMLError as error:
        raise DriftlabError(f"{run.config} is not valid YAML: {error}") from error
    require(isinstance(config, dict), f"{run.config} holds no settings.")
    return migrated_config(config, config.pop("format_version", None), run.config)


def read_training_config(run: RunDirectory) -> Config:
    config = read_config(run)
    require("ckpt" not in config, f"{run.path} is not a training run.")
    missing = [name for name in SECTIONS if not isinstance(config.get(name), dict)]
    require(not missing, f"{run.config} lacks the section {', '.join(missing)}.")
    return config
