"""Building what a config names, and checking first that a stored config names nothing else."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from hydra.errors import InstantiationException
from hydra.utils import get_object, instantiate

from driftlab.errors import DriftlabError, require

Config = dict[str, Any]

# A wheel holds the configs inside the package, and a checkout at its top.
_PACKAGE = Path(__file__).parents[1]
CONFIGS = (
    _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parents[1] / "configs"
)
PRETRAINED_NETWORK = "driftlab.networks.pretrained.DiffusersUNet"
PRETRAINED_PATH = "driftlab.process.VariancePreserving"


def build(node: Config, **arguments: Any) -> Any:
    """Instantiate a `_target_`. The arguments reach it as they are, untouched by OmegaConf."""
    try:
        factory = instantiate(node, _partial_=True, _convert_="all")
        return factory(**arguments)
    except (InstantiationException, TypeError) as error:
        cause = error.__cause__ or error
        if isinstance(cause, DriftlabError):
            raise cause from None
        if os.environ.get("HYDRA_FULL_ERROR"):
            raise
        raise DriftlabError(f"Cannot build {node.get('_target_')}: {cause}") from error


@cache
def listed_targets() -> frozenset[str]:
    """The components that our own configs name."""
    texts = (file.read_text() for file in CONFIGS.rglob("*.yaml"))
    named = (name for text in texts for name in re.findall(r"_target_: (driftlab\.[\w.]+)", text))
    return frozenset([*named, PRETRAINED_NETWORK, PRETRAINED_PATH])


def leaves(node: Any, key: Any = None) -> Iterator[tuple[Any, Any]]:
    """Every plain value in a config, with the key nearest above it."""
    if isinstance(node, dict):
        for name, value in node.items():
            yield from leaves(value, key if key == "_target_" else name)
    elif isinstance(node, list | tuple):
        for value in node:
            yield from leaves(value, key)
    else:
        yield key, node


def check_trusted(config: Config, trust: Sequence[str], origin: object) -> None:
    """`trust` holds modules, or single components."""

    def is_trusted(name: object) -> bool:
        return any(f"{name}.".startswith(f"{module}.") for module in trust)

    for key, value in leaves(config):
        # An interpolation could read the environment, or put a target together from pieces.
        require("${" not in str(value), f"{origin} holds the interpolation {value}: refused.")
        if key != "_target_" or value in listed_targets() or value in trust:
            continue
        require(
            is_trusted(value),
            f"{origin} asks to run {value}, which is not one of driftlab's components. If that "
            f"is code of your own, pass trust={str(value).rpartition('.')[0]}",
        )
        try:
            home = getattr(get_object(value), "__module__", None)
        except (ImportError, ValueError) as error:
            raise DriftlabError(f"{origin} needs {value}, which cannot be imported.") from error
        require(
            is_trusted(home), f"{origin} asks to run {value}, which comes from {home}: refused."
        )
