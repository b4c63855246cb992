"""FID and its kin: the distances between the features of samples and of real data."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor

from driftlab import ranks, signals
from driftlab.console import progress_bar
from driftlab.data import Dataset
from driftlab.errors import require
from driftlab.files import cache_directory, digest_of
from driftlab.metrics import distances
from driftlab.metrics.extractors import Dinov2, Extractor, Inception, Pixel
from driftlab.metrics.metric import Metric, Score
from driftlab.model import Model
from driftlab.tensor_cache import ensure_cached

CACHE_VERSION = 1
MAX_KERNEL_SAMPLES = 5000  # the kernel distance needs the features themselves
MAX_WASSERSTEIN_SAMPLES = 2000


@dataclass(kw_only=True)
class SampleQuality(Metric):
    extractor: Extractor
    reference: str = "train"
    num_reference: int | None = None

    def prepare(self, model: Model, dataset: Dataset) -> None:
        require(self.reference in ("train", "held_out"), "metrics.reference is train or held_out.")
        self.dataset, self.device, self.space = dataset, model.device, model.space
        self.rows = dataset.split[self.reference == "held_out"][: self.num_reference]
        require(len(self.rows) > 1, f"Scoring needs 2 {self.reference} items. Use metrics=none.")
        self.extractor.load(model.space, model.device)

    def describe(self, count: int) -> str:
        return (
            f"{self.extractor.score_names()[0]} ({self.extractor.name} features) of {count:,} "
            f"samples against {len(self.rows):,} {self.reference} items"
        )

    def score(self, model: Model, samples: Iterable[Tensor], count: int) -> Score:
        require(count >= max(2, ranks.count()), "Scoring needs 2 samples, and one a device.")
        real = self._reference()
        moments = distances.Moments(len(real["mean"])).to(self.device)
        room = MAX_KERNEL_SAMPLES - ranks.share(count).start
        kept = ranks.gather(lambda: self._absorb(self._features(samples), moments, room))
        features, real_features = torch.cat(kept).to(self.device), real["features"]

        values = {}
        if len(self.space.shape) == 1:  # moments alone cannot tell a spiral from a blob
            size = min(len(features), len(real_features), MAX_WASSERSTEIN_SAMPLES)
            values[f"w1_{size}"] = distances.wasserstein_distance(
                features[:size], real_features[:size]
            )
        frechet, kernel = self.extractor.score_names()
        values[f"{frechet}_{count}"] = distances.frechet_distance(
            *moments.mean_and_covariance(), real["mean"], real["factor"]
        )
        values[f"{kernel}_{count}"] = distances.kernel_distance(features, real_features)
        return Score(values, {**self._reference_protocol, "num_samples": count})

    @cached_property
    def _reference_protocol(self) -> dict[str, Any]:
        return {
            "extractor": self.extractor.name,
            "weights": self.extractor.weights_digest,
            "data": self.dataset.fingerprint,
            "reference": self.reference,
            "num_reference": len(self.rows),
        }

    def _reference(self) -> dict[str, Tensor]:
        key = digest_of(CACHE_VERSION, self._reference_protocol, repr(self.space))
        path = cache_directory("statistics") / f"{key}.safetensors"
        ranks.gather(lambda: ensure_cached(path, self._measure_reference))
        return load_file(path, str(self.device))

    def _measure_reference(self) -> dict[str, Tensor]:
        def batches() -> Iterator[Tensor]:
            with progress_bar("Reference features", len(self.rows)) as advance:
                for rows in np.array_split(self.rows, -(-len(self.rows) // 256)):
                    yield torch.from_numpy(np.asarray(self.dataset.items[rows]))
                    advance(len(rows))

        first = torch.from_numpy(np.asarray(self.dataset.items[self.rows[:1]]))
        moments = distances.Moments(next(self._features([first])).shape[1], over_ranks=False)
        features = self._absorb(
            self._features(batches()), moments.to(self.device), MAX_KERNEL_SAMPLES
        )
        mean, covariance = moments.mean_and_covariance()
        factor = distances.covariance_factor(covariance)
        return {"mean": mean, "factor": factor, "features": features}

    def _features(self, batches: Iterable[Tensor]) -> Iterator[Tensor]:
        is_cheap = self.device.type == "cuda" or self.extractor.weights_digest is None
        for batch in batches:
            for items in batch.split(256 if is_cheap else 8):
                signals.raise_if_stopped()
                # TF32 would make the score depend on the GPU.
                with torch.no_grad(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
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


def fid(weights: str | None = None, **options: Any) -> SampleQuality:
    return SampleQuality(extractor=Inception(weights), **options)


def dinov2(size: str = "small", weights: str | None = None, **options: Any) -> SampleQuality:
    return SampleQuality(extractor=Dinov2(size, weights), **options)


@dataclass(kw_only=True)
class PixelQuality(SampleQuality):
    """A quick check, which by default draws few images, and more of the cheaper vectors."""

    extractor: Extractor = field(default_factory=Pixel)

    def prepare(self, model: Model, dataset: Dataset) -> None:
        super().prepare(model, dataset)
        self.num_samples = self.num_samples or (500 if dataset.items.ndim == 4 else 2000)


def pixel(**options: Any) -> SampleQuality:
    return PixelQuality(**options)
