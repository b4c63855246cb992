"""What every metric offers."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from PIL import Image
from torch import Tensor

from driftlab.data import Dataset
from driftlab.inference.model import Model
from driftlab.inference.series import SampleSeries
from driftlab.runtime import ranks
from driftlab.runtime.console import progress_bar
from driftlab.runtime.options import Several
from driftlab.storage.cache import Spool


@dataclass
class Score:
    values: dict[str, float]  # the first is the one to optimise, and lower is better
    protocol: dict[str, Any]  # scores compare only if this is equal
    sampler: str | None = None
    nfe: float | None = None
    seconds: float | None = None
    details: dict[str, Any] = field(default_factory=dict)  # what the values sum up
    closest: Image.Image | None = None  # the samples nearest to training items, beside those

    def __str__(self) -> str:
        text = ", ".join(f"{name} {value:.4g}" for name, value in self.values.items())
        return f"{text} ({self.sampler}, {self.nfe:.4g} network calls)" if self.sampler else text

    @property
    def objective(self) -> float:
        return next(iter(self.values.values()))


@dataclass(kw_only=True)
class Metric(ABC):
    num_samples: Several  # for the final score
    periodic_samples: Several  # for the scores during training

    spool = Spool()  # for slow work of its own, to be kept if the job is stopped

    @abstractmethod
    def prepare(self, model: Model, dataset: Dataset) -> None:
        """Load and try what is needed, or say why this model and data cannot be scored."""

    @abstractmethod
    def score(self, model: Model, samples: Iterable[Tensor], count: int) -> Score:
        """Every rank calls this with batches of its share of `count` samples, drawn lazily."""

    def describe(self, count: int) -> str:
        return f"a score of {count:,} samples"

    def for_a_quick_look(self) -> "Metric":
        """What periodic scores use in its place."""
        return self

    def seconds_per_item(self) -> float:
        """Of its own work, for the estimate that a job gives before step 1."""
        return 0.0

    def calls_per_sample(self, sampler_calls: int) -> int:
        """Roughly, so that scoring during training can be kept to a small share of it."""
        return sampler_calls


def score_series(metric: Metric, series: SampleSeries, count: int) -> Score:
    """Of its first samples. Every rank calls this."""
    rows, calls_before = ranks.share(count), float(series.totals[0])

    def samples() -> Iterator[Tensor]:
        with progress_bar("Scoring", len(rows)) as advance:
            for batch in series.batches(rows):
                yield batch
                advance(len(batch))

    metric.spool, started = series.spool, time.perf_counter()
    score = metric.score(series.model, samples(), count)  # type: ignore[arg-type]
    if calls := sum(ranks.gather(lambda: float(series.totals[0]) - calls_before)):
        score.sampler, score.nfe = type(series.sampler).__name__, calls / count
    score.seconds = time.perf_counter() - started
    return score
