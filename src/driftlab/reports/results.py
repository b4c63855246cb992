"""What came of each job, and the settings that tell finished runs apart."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from driftlab.runtime.errors import require
from driftlab.runtime.files import read_json
from driftlab.storage.config_file import read_config
from driftlab.storage.config_tree import Config, is_within
from driftlab.storage.directory import RunDirectory

COSTS = ("nfe", "arc_over_chord", "train_seconds", "sample_seconds", "seconds")
# What does not change a result, or is part of its protocol.
UNIMPORTANT = ("run", "run_dir", "logger", "trust", "save", "batch_size", "held_out", "metrics",
    "num_samples", "data.root", "callbacks.checkpoint", "callbacks.preview", "callbacks.scoring",
    "optim.horizon", *(f"trainer.{name}" for name in ("accelerator", "devices", "compile",
    "log_every", "micro_batch_size")))  # fmt: skip
COPYING_ALARM = 0.05  # above twice the share of real items that look like copies


def is_copying(summary: dict[str, Any]) -> bool:
    if "copied_share" not in summary:
        return False
    by_chance = summary["details"]["copying"]["real_share"]
    return summary["copied_share"] > min(2 * by_chance, (1 + by_chance) / 2) + COPYING_ALARM


@dataclass
class Result:
    settings: dict[str, str]
    run: RunDirectory
    reason: str | None  # why it failed
    summary: dict[str, Any]

    @classmethod
    def read(cls, settings: dict[str, str], directory: str | Path, reason: str | None) -> "Result":
        run = RunDirectory(directory)
        return cls(settings, run, reason, {} if reason is not None else read_json(run.summary))

    @property
    def protocol(self) -> str:
        facts = self.summary.get("protocol") or {}
        return "; ".join(f"{name} {value}" for name, value in facts.items() if value is not None)

    @property
    def solver(self) -> str:
        return self.summary.get("sampler") or ""

    @property
    def numbers(self) -> dict[str, float]:
        names = [*self.summary.get("scores", []), *COSTS]
        return {name: self.summary[name] for name in names if self.summary.get(name) is not None}


def results_under(paths: list[Path]) -> list[Result]:
    """Each path is a run, or a folder with runs somewhere inside it."""
    runs = list({run.path.resolve(): run for path in paths for run in _runs_in(path)}.values())
    results = [
        Result.read({}, run.path, None if run.summary.exists() else f"{run.path} has not finished.")
        for run in runs
    ]
    alike = defaultdict(list)  # the options of training and of sampling have nothing in common
    for result in results:
        config = read_config(result.run)
        subject = next((key for key in ("samples", "ckpt") if config.get(key)), "method.name")
        config = {subject: config[subject]} if subject == "samples" else config
        alike[result.protocol, subject].append((result, config))
    for (_, subject), members in alike.items():
        typed = {key for _, config in members for key in config.get("run", {}).get("overrides", ())}
        options = [dict(_options(config)) for _, config in members]
        keys = [subject, *_telling_keys(options, typed)]
        for (result, _), own in zip(members, options, strict=True):
            result.settings = {re.sub(r"\.(name|_target_)$", "", k): own.get(k, "") for k in keys}
    return results


def _runs_in(path: Path) -> list[RunDirectory]:
    runs = []
    for parent, folders, _ in os.walk(path):
        folders.sort(key=lambda name: (len(name), name))
        if (run := RunDirectory(parent)).config.exists() and run.holds_a_job():
            runs.append(run)
            folders.clear()  # they hold its earlier states
    require(runs, f"{path} holds no run.")
    return runs


def _options(node: Config, prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in node.items():
        if is_within(key := prefix + name, *UNIMPORTANT) or value is None:
            continue
        if isinstance(value, dict):
            yield from _options(value, f"{key}.")
        elif name != "_target_" or "name" not in node:
            yield key, re.sub(r"^driftlab\.\w+\.", "", str(value))


def _telling_keys(options: list[dict[str, str]], typed: set[str]) -> list[str]:
    """Those that differ, less any that only follow from the choice of a method or the like."""

    def column(*keys: str) -> set[tuple[str | None, ...]]:
        return {tuple(map(own.get, keys)) for own in options}

    differing = [key for key in {key: 0 for own in options for key in own} if len(column(key)) > 1]
    choices = [key for key in differing if key.endswith((".name", "._target_"))]

    def follows(key: str, choice: str) -> bool:
        is_inside = key != choice and is_within(key, choice.rpartition(".")[0])
        return is_inside and key not in typed and len(column(choice, key)) == len(column(choice))

    ordered = dict.fromkeys([*choices, *differing])
    return [key for key in ordered if not any(follows(key, choice) for choice in choices)]


def flat_table(results: list[Result]) -> tuple[list[str], list[list[Any]]]:
    """One row for each job."""
    rows: list[dict[str, Any]] = [
        {
            **result.settings,
            "status": "finished" if result.reason is None else "failed",
            "solver": result.solver,
            **result.numbers,
        }
        for result in results
    ]
    columns = [*dict.fromkeys(name for row in rows for name in row)]
    return [*columns, "protocol", "reason", "directory"], [
        [*map(row.get, columns), result.protocol, result.reason, str(result.run.path)]
        for row, result in zip(rows, results, strict=True)
    ]
