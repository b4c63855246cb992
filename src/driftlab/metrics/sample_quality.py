"""FID and its kin: the distances between the features of samples and of real data."""

import time
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import torch
from torch import Tensor

from driftlab.data import Dataset
from driftlab.data.held_out import unseen_rows
from driftlab.inference.identity import identity_of
from driftlab.inference.model import Model
from driftlab.metrics import distances, profiles
from driftlab.metrics.extractors import Dinov2, Extractor, Inception, Pixel
from driftlab.metrics.metric import Metric, Score
from driftlab.runtime import ranks, signals
from driftlab.runtime.console import progress_bar
from driftlab.runtime.errors import require
from driftlab.runtime.files import digest_of
from driftlab.runtime.hardware import true_float32, wait_for
from driftlab.runtime.options import Count, Several, one_of
from driftlab.storage.cache import cached

CACHE_VERSION = 3
MAX_KERNEL_SAMPLES = 5000  # the kernel distance needs the features themselves
MAX_WASSERSTEIN_SAMPLES = 2000


@dataclass(kw_only=True)
class SampleQuality(Metric):
    reference: Annotated[str, one_of("auto", "train", "held_out")] = "auto"
    num_reference: Count | None = None

    @abstractmethod
    def make_extractor(self) -> Extractor: ...

    def prepare(self, model: Model, dataset: Dataset) -> None:
        self.dataset, self.device, self.space = dataset, model.device, model.space.plain
        self.truth = unseen_rows(dataset) if model.conditions.spaces else None
        if self.reference == "auto":  # samples that take held-out conditions are set against those
            self.reference = "held_out" if self.truth is dataset.split[1] else "train"
        self.rows = dataset.split[self.reference == "held_out"][: self.num_reference]
        require(len(self.rows) > 1, f"Scoring needs 2 {self.reference} items. Use metrics=none.")
        self.extractor = self.make_extractor()
        self.extractor.load(self.space, model.device)
        is_cheap = self.device.type == "cuda" or self.extractor.weights_digest is None
        self.batch_size = min(256 if is_cheap else 8, model.max_batch_size or 256)
        self.protocol = {
            "extractor": self.extractor.name,
            "weights": self.extractor.weights_digest,
            "data": dataset.fingerprint,
            "reference": self.reference,
            "num_reference": len(self.rows),
        }
        trial = dataset.take(self.rows[: self.batch_size])
        self.width = next(self._features([trial])).shape[1]
        key = digest_of(CACHE_VERSION, self.protocol, identity_of(self.space))
        self.real = cached("statistics", key, self._measure_reference)
        started = time.perf_counter()
        next(self._features([trial]))
        wait_for(self.device)
        self.seconds_per_item = (time.perf_counter() - started) / len(trial)

    def describe(self, count: int) -> str:
        return (
            f"{self.extractor.score_names()[0]} ({self.extractor.name} features) of {count:,} "
            f"samples against {len(self.rows):,} {self.reference} items"
        )

    def score(self, model: Model, samples: Iterable[Tensor], count: int) -> Score:
        require(count >= max(2, ranks.count()), "Scoring needs 2 samples, and one a device.")
        real = {name: value.to(self.device) for name, value in self.real.items()}
        moments = distances.Moments(self.width).to(self.device)
        room = MAX_KERNEL_SAMPLES - ranks.share(count).start
        sums = {"profile": torch.zeros_like(self.real["profile"]), "error": torch.zeros(1).double()}
        samples = self._tallied(samples, ranks.share(count).start, sums)
        kept = ranks.gather(lambda: self._absorb(self._features(samples), moments, room))
        features, real_features = torch.cat(kept).to(self.device), real["features"]

        values = {}
        if not self.space.is_spatial:  # moments alone cannot tell a spiral from a blob
            size = min(len(features), len(real_features), MAX_WASSERSTEIN_SAMPLES)
            values[f"w1_{size}"] = distances.wasserstein_distance(
                features[:size], real_features[:size]
            )
        frechet, kernel = self.extractor.score_names()
        values[f"{frechet}_{count}"] = distances.frechet_distance(
            *moments.mean_and_covariance(), real["mean"], real["factor"]
        )
        values[f"{kernel}_{count}"] = distances.kernel_distance(features, real_features)
        score = Score(values, {**self.protocol, "num_samples": count})
        if self.truth is not None:
            values["rmse_to_truth"] = float(ranks.summed(sums["error"]) / count) ** 0.5
        if not self.space.is_bounded:
            worst, score.details = profiles.compared(
                ranks.summed(sums["profile"]), self.real["profile"]
            )
            values |= worst
        return score

    def _tallied(
        self, batches: Iterable[Tensor], row: int, sums: dict[str, Tensor]
    ) -> Iterator[Tensor]:
        """Passes the batches on, and adds what does not come from their features to `sums`."""
        for batch in batches:
            if not self.space.is_bounded:
                sums["profile"] = sums["profile"] + profiles.summed_profile(
                    self.space.encode(batch)
                )
            if self.truth is not None and "error" in sums:
                truth = self.dataset.take(
                    self.truth[np.arange(row, row + len(batch)) % len(self.truth)]
                )
                error = self.space.encode(batch).cpu() - self.space.encode(truth)
                sums["error"] += error.square().flatten(1).mean(1).sum()
            row += len(batch)
            yield batch

    def _measure_reference(self) -> dict[str, Tensor]:
        def batches() -> Iterator[Tensor]:
            with progress_bar("Reference features", len(self.rows)) as advance:
                for rows in np.array_split(self.rows, -(-len(self.rows) // 256)):
                    yield self.dataset.take(rows)
                    advance(len(rows))

        moments = distances.Moments(self.width, over_ranks=False)
        sums = {"profile": torch.zeros(1, dtype=torch.float64)}
        tallied = self._features(self._tallied(batches(), 0, sums))
        features = self._absorb(tallied, moments.to(self.device), MAX_KERNEL_SAMPLES)
        mean, covariance = moments.mean_and_covariance()
        factor = distances.covariance_factor(covariance)
        return {"mean": mean, "factor": factor, "features": features, **sums}

    def _features(self, batches: Iterable[Tensor]) -> Iterator[Tensor]:
        for batch in batches:
            for items in batch.split(self.batch_size):
                signals.raise_if_stopped()
                with torch.no_grad(), true_float32():  # TF32 would make the score depend on the GPU
                    features = self.extractor(items.to(self.device))
                yield features

    @staticmethod
    def _absorb(batches: Iterable[Tensor], moments: distances.Moments, room: int) -> Tensor:
        """Add all the features to the moments, and return the first `room` of them."""
        kept = [torch.empty(0)]
        for features in batches:
            moments.update(features)
            if room > 0:
                kept.append(features[:room].cpu().clone())
            room -= len(features)
        return torch.cat(kept)


@dataclass(kw_only=True)
class FidQuality(SampleQuality):
    weights: str | None = None

    def make_extractor(self) -> Extractor:
        return Inception(self.weights)


@dataclass(kw_only=True)
class Dinov2Quality(SampleQuality):
    size: Annotated[str, one_of("small", "base", "large")] = "small"
    weights: str | None = None

    def make_extractor(self) -> Extractor:
        return Dinov2(self.size, self.weights)


@dataclass(kw_only=True)
class PixelQuality(SampleQuality):
    """A quick check, which by default draws few images, and more of the cheaper vectors."""

    num_samples: Several | None  # type: ignore[assignment]

    def make_extractor(self) -> Extractor:
        return Pixel()

    def prepare(self, model: Model, dataset: Dataset) -> None:
        super().prepare(model, dataset)
        self.num_samples = self.num_samples or (500 if model.space.is_spatial else 2000)
