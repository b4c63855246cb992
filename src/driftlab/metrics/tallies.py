"""The parts of a score. Each sees the samples once, a batch at a time, in bounded memory."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from driftlab.data import Dataset
from driftlab.metrics import distances, profiles
from driftlab.metrics.extractors import Extractor
from driftlab.metrics.metric import Score
from driftlab.metrics.neighbours import NEIGHBOURS, covered_share
from driftlab.runtime import ranks
from driftlab.spaces import Space

MAX_FEATURES_KEPT = 5000  # for the scores that need the features themselves
MAX_WASSERSTEIN_SAMPLES = 2000
SPLITS, SPLIT_SEED = 10, 2020  # of the Inception score, as torch-fidelity has them


class Tally(ABC):
    @abstractmethod
    def add(self, rows: range, items: Tensor, features: Tensor) -> None:
        """`rows` are the batch's places among the samples of all the ranks."""

    @abstractmethod
    def report(self, score: Score) -> None:
        """Every rank calls this, to add its values to the score."""


class Features:
    """The moments of all the features, and the first few thousand themselves."""

    def __init__(self, width: int, device: torch.device, over_ranks: bool = True) -> None:
        self.moments = distances.Moments(width, over_ranks).to(device)
        self.kept = [torch.empty(0)]

    def add(self, rows: range, items: Tensor, features: Tensor) -> None:
        self.moments.update(features)
        if rows.start < MAX_FEATURES_KEPT:
            self.kept.append(features[: MAX_FEATURES_KEPT - rows.start].cpu().clone())


class Distances(Features, Tally):
    """The Frechet and the kernel distance, precision and recall, and for vectors W1."""

    def __init__(
        self, extractor: Extractor, real: dict[str, Tensor], space: Space, device: torch.device
    ) -> None:
        super().__init__(len(real["mean"]), device)
        self.extractor, self.space, self.device = extractor, space, device
        self.real = {name: value.to(device) for name, value in real.items()}

    def report(self, score: Score) -> None:
        drawn = torch.cat(ranks.gather(lambda: torch.cat(self.kept))).to(self.device)
        real, values, count = self.real["features"], score.values, score.protocol["num_samples"]
        if not self.space.is_spatial:  # moments alone cannot tell a spiral from a blob
            size = min(len(drawn), len(real), MAX_WASSERSTEIN_SAMPLES)
            values[f"w1_{size}"] = distances.wasserstein_distance(drawn[:size], real[:size])
        frechet, kernel = self.extractor.score_names()
        values[f"{frechet}_{count}"] = distances.frechet_distance(
            *self.moments.mean_and_covariance(), self.real["mean"], self.real["factor"]
        )
        values[f"{kernel}_{count}"] = distances.kernel_distance(drawn, real)
        if min(len(drawn), len(real)) > NEIGHBOURS:
            ending = f"{self.extractor.name}_{len(drawn)}"
            values[f"precision_{ending}"] = covered_share(drawn, by=real)
            values[f"recall_{ending}"] = covered_share(real, by=drawn)


class InceptionScore(Tally):
    """exp E[KL(p(y | x) | p(y))], as the mean over ten random splits (Salimans et al.)."""

    def __init__(self, name: str, class_weights: Tensor, count: int) -> None:
        self.name, self.class_weights, splits = name, class_weights, min(SPLITS, count)
        places = np.random.RandomState(SPLIT_SEED).permutation(count).argsort()
        ends = np.arange(1, splits + 1) * count // splits
        self.split_of = torch.from_numpy(ends.searchsorted(places, side="right"))
        self.sums = torch.zeros(splits, len(class_weights) + 1, dtype=torch.float64)

    def add(self, rows: range, items: Tensor, features: Tensor) -> None:
        p = (features @ self.class_weights.T).cpu().double().softmax(1)
        entropy = torch.special.entr(p).sum(1, keepdim=True)
        self.sums.index_add_(0, self.split_of[rows.start : rows.stop], torch.cat([p, entropy], 1))

    def report(self, score: Score) -> None:
        means = ranks.summed(self.sums) / self.split_of.bincount()[:, None]
        divergence = torch.special.entr(means[:, :-1]).sum(1) - means[:, -1]
        score.values[f"{self.name}_{len(self.split_of)}"] = float(divergence.exp().mean())


class Profiles(Tally):
    """For measurements: each channel's moments and power spectrum."""

    def __init__(self, space: Space, real: Tensor) -> None:
        self.space, self.real, self.total = space, real, torch.zeros_like(real)

    def add(self, rows: range, items: Tensor, features: Tensor) -> None:
        self.total += profiles.summed_profile(self.space.encode(items))

    def report(self, score: Score) -> None:
        worst, details = profiles.compared(ranks.summed(self.total), self.real)
        score.values |= worst
        score.details |= details


@dataclass
class ErrorToTruth(Tally):
    """For a model with conditions: sample i was given those of item truth[i]."""

    space: Space
    dataset: Dataset
    truth: np.ndarray
    total: float = 0.0

    def add(self, rows: range, items: Tensor, features: Tensor) -> None:
        truth = self.dataset.take(self.truth[np.array(rows) % len(self.truth)])
        error = self.space.encode(items).cpu() - self.space.encode(truth)
        self.total += float(error.square().flatten(1).mean(1).sum())

    def report(self, score: Score) -> None:
        total = sum(ranks.gather(lambda: self.total))
        score.values["rmse_to_truth"] = (total / score.protocol["num_samples"]) ** 0.5
