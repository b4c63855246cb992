"""Brings what an earlier release stored up to today's format, in memory."""

import re
from typing import Any

from driftlab.runtime.errors import require
from driftlab.storage.config_tree import MISSING, Config, assign, lookup
from driftlab.storage.names import renamed

FORMAT_VERSION = 2

# Where version 1 kept these options. The command line takes them as short names.
SHORT_NAMES = {
    "ema": "callbacks.ema",
    "preview": "callbacks.preview",
    "score_every": "callbacks.scoring.every",
    "checkpoint": "callbacks.checkpoint",
}
CALLBACKS_OF_VERSION_1 = {
    "ema": "EMA",
    "preview": "Preview",
    "scoring": "Scoring",
    "checkpoint": "Checkpoints",
}
# Options that did not exist, set so that a run goes on as it began.
AS_IN_VERSION_1: dict[str, Config] = {
    "driftlab.data.folder": {"splits": False, "kind": "pictures"},
    "driftlab.data.array": {"kind": "pictures", "use_conditions": False},
    "driftlab.process.OptimalTransport": {"block_size": None},
}


def spelt_out(override: str) -> str:
    """ema.power=3 becomes callbacks.ema.power=3."""
    pattern = rf"^([+~]*)({'|'.join(SHORT_NAMES)})(?=[.=]|$)"
    return re.sub(pattern, lambda match: match[1] + SHORT_NAMES[match[2]], override)


def expand_short_names(config: Config) -> None:
    for short, full in SHORT_NAMES.items():
        if short in config:
            value, present = config.pop(short), lookup(config, full)
            assign(config, full, present | value if isinstance(present, dict) else value)


def migrated_config(config: Config, version: object, origin: object) -> Config:
    require(
        version in range(1, FORMAT_VERSION + 1),
        f"{origin} has format version {version}, which needs a later driftlab.",
    )
    config = renamed(config)
    if version == 1:
        if "ema" in config:  # an export has no callbacks
            config["callbacks"] = {
                key: {"_target_": f"driftlab.callbacks.{name}"}
                for key, name in CALLBACKS_OF_VERSION_1.items()
            }
            expand_short_names(config)
        for key in ("data", "method.coupling", "method.base.source"):
            if (target := lookup(config, f"{key}._target_")) in AS_IN_VERSION_1:
                lookup(config, key).update(AS_IN_VERSION_1[target])
        if (overrides := lookup(config, "run.overrides")) is not MISSING:
            config["run"]["overrides"] = migrated_overrides(overrides)
    return config


def migrated_overrides(overrides: dict[str, Any]) -> dict[str, Any]:
    return {
        spelt_out(key): spelt_out(text) if isinstance(text, str) else text
        for key, text in overrides.items()
    }


def migrated_header(fields: dict[str, Any], origin: object) -> dict[str, Any]:
    version = fields.pop("format_version")
    fields["config"] = migrated_config(fields["config"], version, origin)
    if version == 1:
        kind = "ImageSpace" if "shape" in fields["space"] else "VectorSpace"
        fields["space"]["_target_"] = f"driftlab.spaces.{kind}"
    return renamed(fields)


def migrate_training_state(checkpoint: dict[str, Any]) -> None:
    if "unlogged" in checkpoint:  # version 1
        callbacks = checkpoint["callbacks"]
        callbacks["Curves"] = callbacks.pop("Progress") | {"unlogged": checkpoint.pop("unlogged")}
