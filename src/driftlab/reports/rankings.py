"""Results pooled over seeds, and ranked within each protocol."""

import math
import os
import re
import statistics
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from scipy import stats

from driftlab.reports.results import Result, is_copying

PATH_KEYS = {"ckpt", "init", "resume", "guide", "samples", "data.path"}
CONFIDENCE = 0.95
LEFT_TO_RESULTS_CSV = ("arc_over_chord", "seconds")
LEGEND = (
    "Each figure is the mean over seeds, with its 95% interval. Rows are ranked by the first "
    "score, on which lower is better. A row is worse if Welch's t-test tells it from the best at "
    "the 5% level, and otherwise within noise. It can be worse even where the intervals overlap."
)


@dataclass
class Cell:
    """The jobs that differ only in their seed."""

    settings: dict[str, str]
    results: list[Result]

    def label(self, without: tuple[str, ...] = ()) -> str:
        shown = {key: value for key, value in self.settings.items() if value and key not in without}
        return ", ".join(f"{key}={value}" for key, value in shown.items())

    @property
    def by_seed(self) -> list[list[Result]]:
        """Independent repeats: draws from one model are not, where there are several models."""
        models = {result.summary.get("model_seed") for result in self.results}
        groups = defaultdict(list)
        for result in self.results:
            seed = result.summary["model_seed"] if len(models) > 1 else result.settings.get("seed")
            groups[seed].append(result)
        return list(groups.values())

    @property
    def copies(self) -> bool:
        return any(is_copying(result.summary) for result in self.results)

    def values(self, name: str) -> list[float]:
        return [statistics.fmean(r.numbers[name] for r in repeat) for repeat in self.by_seed]

    def mean(self, name: str) -> float:
        return statistics.fmean(self.values(name))

    def margin(self, name: str) -> float | None:
        """Half of Student's interval for the mean."""
        if len(values := self.values(name)) < 2:
            return None
        quantile = stats.t.ppf((1 + CONFIDENCE) / 2, len(values) - 1)
        return float(quantile * statistics.stdev(values) / math.sqrt(len(values)))

    def text(self, name: str) -> str:
        mean, margin = self.mean(name), self.margin(name)
        if not margin or margin < 1e-4 * abs(mean):
            return f"{mean:.0f}" if abs(mean) >= 1000 else f"{mean:.4g}"
        places = max(1 - math.floor(math.log10(margin)), 0)  # for two digits of the margin
        return f"{mean:.{places}f} ± {margin:.{places}f}"

    def verdict(self, best: "Cell", name: str) -> str:
        if self is best:
            return "best"
        samples = self.values(name), best.values(name)
        if min(map(len, samples)) < 2:
            return "too few seeds"
        moments = [f(x) for x in samples for f in (statistics.fmean, statistics.stdev, len)]
        p = stats.ttest_ind_from_stats(*moments, equal_var=False).pvalue
        return "worse" if p < 1 - CONFIDENCE else "within noise"


@dataclass
class Ranking:
    protocol: str
    cells: list[Cell]

    def __post_init__(self) -> None:
        results = [result for cell in self.cells for result in cell.results]
        self.objective: str | None = next(iter(results[0].summary["scores"]), None)
        self.names = [
            name
            for name in results[0].numbers
            if name not in LEFT_TO_RESULTS_CSV and all(name in each.numbers for each in results)
        ]
        if objective := self.objective:
            self.cells.sort(key=lambda cell: cell.mean(objective))

    def advice(self, seen_from: Path) -> str:
        honest = [cell for cell in self.cells if not cell.copies]
        if not self.objective or not honest:
            return "Every row copies its training data. Train for fewer steps." * (not honest)
        best = min(honest[0].results, key=lambda result: result.numbers[str(self.objective)])
        but = " that does not copy" * (honest[0] is not self.cells[0])
        return f"The best run{but} is {os.path.relpath(best.run.path, seen_from)}"

    def rows(self) -> list[dict[str, str]]:
        return [
            self.facts(cell) | {name: cell.text(name) for name in self.names} for cell in self.cells
        ]

    def facts(self, cell: Cell) -> dict[str, str]:
        """The part of a row that is text."""
        keys = {key: "" for each in self.cells for key in each.settings}
        facts = (
            keys
            | cell.settings
            | {"seeds": str(len(cell.by_seed)), "solver": cell.results[0].solver}
        )
        if self.objective:
            facts["rank"] = cell.verdict(self.cells[0], self.objective)
        if any("copied_share" in r.summary for each in self.cells for r in each.results):
            is_checked = all("copied_share" in result.summary for result in cell.results)
            facts["copies"] = "YES" if cell.copies else "no" if is_checked else "not checked"
        return facts


def _without_seed(name: str | None) -> str:
    return re.sub(r"(^|, )seed=\d+", "", name or "").lstrip(", ")


def _brief_settings(results: list[Result]) -> list[dict[str, str]]:
    """Without the seed, and with paths cut to where they differ."""
    briefs = [{k: v for k, v in result.settings.items() if k != "seed"} for result in results]
    for key in PATH_KEYS:
        given = [brief for brief in briefs if brief.get(key)]
        folders = [os.path.dirname(os.path.abspath(brief[key])) for brief in given]
        for brief in given:
            brief[key] = os.path.relpath(brief[key], os.path.commonpath(folders))

    recipes: dict[str, dict[str, object]] = defaultdict(dict)  # the seed of each model
    sampled = [(b, r.summary) for b, r in zip(briefs, results, strict=True) if b.get("ckpt")]
    for brief, summary in sampled:
        recipes[summary.get("recipe", brief["ckpt"])][brief["ckpt"]] = summary.get("model_seed")
    for brief, summary in sampled:
        seeds = recipes[summary.get("recipe", brief["ckpt"])]
        is_pooled = len(set(seeds.values())) == len(seeds) > 1
        name = _without_seed(summary.get("model")) if is_pooled else summary.get("model")
        brief["ckpt"] = (" + ".join(seeds) if is_pooled else brief["ckpt"]) + f" ({name})" * bool(
            name
        )
    return briefs


def rankings(results: list[Result]) -> list[Ranking]:
    """One for each protocol: scores measured in different ways are never ranked together."""
    finished = [result for result in results if result.reason is None]
    grouped: dict[str, dict[object, Cell]] = defaultdict(dict)
    for result, settings in zip(finished, _brief_settings(finished), strict=True):
        cell = grouped[result.protocol].setdefault(tuple(settings.items()), Cell(settings, []))
        cell.results.append(result)
    return [Ranking(protocol, list(cells.values())) for protocol, cells in grouped.items()]
