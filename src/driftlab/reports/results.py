"""A sweep's jobs as rows, and those rows averaged over seeds and ranked within a protocol."""

import os
import statistics
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from driftlab.runtime.files import read_json
from driftlab.storage.directory import RunDirectory

PATH_KEYS = {"ckpt", "init", "resume", "data.path"}
COSTS = ("nfe", "arc_over_chord", "train_seconds", "sample_seconds", "seconds")


@dataclass
class Result:
    settings: dict[str, str]
    run: RunDirectory
    reason: str | None  # why it failed
    summary: dict[str, Any]

    @classmethod
    def read(cls, record: dict[str, Any]) -> "Result":
        run = RunDirectory(Path(record["directory"]))
        summary = {} if record["reason"] is not None else read_json(run.summary)
        return cls(record["settings"], run, record["reason"], summary)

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


@dataclass
class Cell:
    """The jobs that differ only in their seed."""

    settings: dict[str, str]
    results: list[Result]

    @property
    def label(self) -> str:
        return ", ".join(f"{key}={value}" for key, value in self.settings.items()) or "all seeds"

    def mean(self, name: str) -> float:
        return statistics.fmean(result.numbers[name] for result in self.results)

    def spread(self, name: str) -> float | None:
        values = [result.numbers[name] for result in self.results]
        return statistics.stdev(values) if len(values) > 1 else None

    def text(self, name: str) -> str:
        spread = self.spread(name)
        return f"{self.mean(name):.4g}" + (f" ± {spread:.2g}" if spread else "")


@dataclass
class Ranking:
    protocol: str
    cells: list[Cell]  # in the sweep's order

    @property
    def objective(self) -> str | None:
        return next(iter(self.cells[0].results[0].summary["scores"]), None)

    @property
    def best_first(self) -> list[Cell]:
        objective = self.objective
        return (
            sorted(self.cells, key=lambda cell: cell.mean(objective)) if objective else self.cells
        )

    def table(self) -> tuple[list[str], list[list[str]]]:
        results = [result for cell in self.cells for result in cell.results]
        names = [name for name in results[0].numbers if all(name in r.numbers for r in results)]
        rows = [
            [
                *cell.settings.values(),
                str(len(cell.results)),
                cell.results[0].solver,
                *map(cell.text, names),
            ]
            for cell in self.best_first
        ]
        return [*self.cells[0].settings, "seeds", "solver", *names], rows


def _brief_settings(results: list[Result]) -> list[dict[str, str]]:
    """Without the seed, and with paths cut to where they differ."""
    briefs = [{k: v for k, v in result.settings.items() if k != "seed"} for result in results]
    for key in PATH_KEYS & briefs[0].keys():
        paths = [os.path.abspath(brief[key]) for brief in briefs]
        shared = os.path.commonpath([os.path.dirname(path) for path in paths])
        for brief, result in zip(briefs, results, strict=True):
            model = result.summary.get("model") if key == "ckpt" else None
            brief[key] = os.path.relpath(brief[key], shared) + (f" ({model})" if model else "")
    return briefs


def rankings(results: list[Result]) -> list[Ranking]:
    """One for each protocol: scores measured in different ways are never ranked together."""
    grouped: dict[str, dict[Any, Cell]] = defaultdict(dict)
    for result, settings in zip(results, _brief_settings(results), strict=True):
        if result.reason is None:
            cell = grouped[result.protocol].setdefault(tuple(settings.items()), Cell(settings, []))
            cell.results.append(result)
    return [Ranking(protocol, list(cells.values())) for protocol, cells in grouped.items()]


def flat_table(results: list[Result]) -> tuple[list[str], list[list[Any]]]:
    """One row a job."""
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
