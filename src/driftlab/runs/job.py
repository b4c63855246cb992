"""One job as the command line describes it. It can be written to JSON for another process."""

import copy
from dataclasses import dataclass, field
from typing import Any

from driftlab.runs.components import Config

MISSING = object()


@dataclass
class Job:
    kind: str  # "train" or "sample"
    config: Config  # resolved
    overrides: dict[str, str] = field(default_factory=dict)  # as typed, by the key that each sets
    sweep: str | None = None  # the name of its sweep
    name: str | None = None  # within the sweep: what sets it apart


def lookup(config: Config, key: str) -> Any:
    node: Any = config
    for part in key.split("."):
        if not isinstance(node, dict) or part not in node:
            return MISSING
        node = node[part]
    return node


def assign(config: Config, key: str, value: Any) -> None:
    *parents, last = key.split(".")
    for part in parents:
        if not isinstance(config.get(part), dict):
            config[part] = {}
        config = config[part]
    if value is MISSING:
        config.pop(last, None)
    else:
        config[last] = copy.deepcopy(value)


def is_within(key: str, *sections: str) -> bool:
    return any(f"{key}.".startswith(f"{section}.") for section in sections)
