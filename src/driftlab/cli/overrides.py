"""From what the user typed, through Hydra, to a job."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from driftlab.cli.checks import normalized
from driftlab.jobs.job import Job
from driftlab.runtime.errors import DriftlabError
from driftlab.storage.migrations import spelt_out

OmegaConf.register_new_resolver("first_set", lambda a, b: str(b if a is None else a), replace=True)


def for_hydra(arguments: Sequence[str]) -> list[str]:
    arguments = list(map(spelt_out, arguments))
    if any(argument.startswith("resume=") for argument in arguments):
        # Hydra composes the default components, whose keys may not be those of the run's own.
        sections = r"^\+*(?=(sampler|metrics|logger|callbacks|trainer)\.)"
        arguments = [re.sub(sections, "++", argument) for argument in arguments]
    return arguments


def key_of(override: str) -> str:
    """The config key that an override sets: method/path=cosine sets method.path."""
    return override.partition("=")[0].lstrip("+~").replace("/", ".")


def job_of(config: DictConfig, overrides: Iterable[str]) -> Job:
    try:
        resolved: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    except OmegaConfBaseException as error:
        raise DriftlabError(str(error)) from error
    kind = "sample" if "ckpt" in config else "train"
    return Job(kind, normalized(resolved), {key_of(text): text for text in overrides})
