"""A config as plain nested dicts, addressed by dotted keys."""

import copy
from collections.abc import Iterator
from typing import Any

Config = dict[str, Any]
MISSING = object()


def lookup(config: Config, key: str) -> Any:
    node: Any = config
    for part in key.split("."):
        if not isinstance(node, dict) or part not in node:
            return MISSING
        node = node[part]
    return node


def assign(config: Config, key: str, value: Any) -> None:
    """MISSING removes the key."""
    *parents, last = key.split(".")
    if value is MISSING and lookup(config, key) is MISSING:
        return
    for part in parents:
        if not isinstance(config.get(part), dict):
            config[part] = {}
        config = config[part]
    if value is MISSING:
        del config[last]
    else:
        config[last] = copy.deepcopy(value)


def without(node: Config, *keys: str) -> Config:
    return {key: value for key, value in node.items() if key not in keys}


def is_within(key: str, *sections: str) -> bool:
    return any(f"{key}.".startswith(f"{section}.") for section in sections)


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
