"""What every metric offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from driftlab.data import Dataset
from driftlab.model import Model


@dataclass
class Score:
    values: dict[str, float]  # lower is better, and the first is the one to optimise
    protocol: dict[str, Any]  # scores compare only if this is equal

    def __str__(self) -> str:
        return ", ".join(f"{name} {value:.4g}" for name, value in self.values.items())

    @property
    def objective(self) -> float:
        return next(iter(self.values.values()))


@dataclass(kw_only=True)
class Metric(ABC):
    num_samples: int  # for the final score
    periodic_samples: int  # for the scores during training

    @abstractmethod
    def prepare(self, model: Model, dataset: Dataset) -> None:
        """Load what is needed, or say why this model and data cannot be scored."""

    @abstractmethod
    def score(self, model: Model, samples: Iterable[Tensor], count: int) -> Score:
        """Every rank calls this with batches of its share of `count` samples, drawn lazily."""

    def describe(self, count: int) -> str:
        return f"a score of {count:,} samples"

    def calls_per_sample(self, sampler_calls: int) -> int:
        """Roughly, so that scoring during training can be kept to a small share of it."""
        return sampler_calls
