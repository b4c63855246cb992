"""Building what a config names, with each option checked against its declared type."""

import inspect
import os
from collections.abc import Callable, Mapping
from typing import Any

import yaml
from hydra.utils import get_object

from driftlab.runtime.errors import DriftlabError, require
from driftlab.runtime.options import check_option
from driftlab.storage.config_tree import Config, without
from driftlab.storage.names import CONFIGS


def target_of(node: Config, section: str) -> Callable[..., Any]:
    require(isinstance(node, dict) and "_target_" in node, f"{section} needs a _target_.")
    try:
        return get_object(node["_target_"])
    except (ImportError, ValueError) as error:
        reason = error.__cause__ or error
        raise DriftlabError(f"{node['_target_']} cannot be imported: {reason}") from error


def parameters_of(factory: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(factory).parameters


def construct(factory: Callable[..., Any], options: Config, section: str, **given: Any) -> Any:
    """`options` come from the config, and may hold components. `given` are passed as they are."""
    declared = parameters_of(factory)
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in declared.values())
    for name, value in options.items():
        require(name in declared or takes_any, f"{section}.{name} is not an option.")
        if name in declared:
            check_option(f"{section}.{name}", value, declared[name].annotation)
    built = {name: _built(value, f"{section}.{name}") for name, value in options.items()}
    try:
        return factory(**given | built)
    except Exception as error:  # a wrong value raises whatever the component happens to raise
        if isinstance(error, DriftlabError | OSError) or os.environ.get("HYDRA_FULL_ERROR"):
            raise
        raise DriftlabError(f"Cannot build {section}: {type(error).__name__}: {error}") from error


def build(node: Config, section: str, offered: Config | None = None, **given: Any) -> Any:
    """Of what is `offered`, the component gets only what its signature names."""
    factory = target_of(node, section)
    taken = {
        name: value for name, value in (offered or {}).items() if name in parameters_of(factory)
    }
    options = without(node, "_target_", "_partial_")
    if node.get("_partial_"):
        return lambda *arguments, **more: factory(*arguments, **options | more)
    return construct(factory, options, section, **taken, **given)


def choice(group: str, name: str) -> Config:
    """What `group=name` gives on the command line."""
    files = {file.stem: file for file in sorted((CONFIGS / group).glob("*.yaml"))}
    require(name in files, f"{name} is not a {group}. Choose from {', '.join(files)}.")
    return yaml.safe_load(files[name].read_text())


def _built(value: Any, section: str) -> Any:
    if isinstance(value, list):
        return [_built(item, section) for item in value]
    return build(value, section) if isinstance(value, dict) and "_target_" in value else value
