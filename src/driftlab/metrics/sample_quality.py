"""FID and its kin: the features of samples, set against those of real data."""

import copy
import time
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated

import torch
from torch import Tensor

from driftlab.data import Dataset
from driftlab.data.held_out import in_mixed_order, unseen_rows
from driftlab.inference.identity import identity_of
from driftlab.inference.model import Model
from driftlab.metrics import distances, profiles, tallies
from driftlab.metrics.copying import Copying
from driftlab.metrics.extractors import Dinov2, Extractor, Inception, Pixel
from driftlab.metrics.metric import Metric, Score
from driftlab.runtime import ranks, signals
from driftlab.runtime.console import progress_bar
from driftlab.runtime.errors import require
from driftlab.runtime.files import digest_of
from driftlab.runtime.hardware import true_float32, wait_for
from driftlab.runtime.options import Count, Flag, Several, one_of
from driftlab.storage.cache import cached

CACHE_VERSION = 4
GROUP_ROWS, GROUP_BYTES = 256, 2**25  # small batches are joined, up to either


@dataclass(kw_only=True)
class SampleQuality(Metric):
    reference: Annotated[str, one_of("auto", "train", "held_out")] = "auto"
    num_reference: Count | None = None
    copying: Flag = True

    @abstractmethod
    def make_extractor(self) -> Extractor: ...

    def prepare(self, model: Model, dataset: Dataset) -> None:
        self.dataset, self.device, self.space = dataset, model.device, model.space.plain
        self.truth = unseen_rows(dataset) if model.conditions.spaces else None
        if self.reference == "auto":  # samples that take held-out conditions are set against those
            self.reference = "held_out" if self.truth is dataset.split[1] else "train"
        rows = dataset.split[self.reference == "held_out"]
        mixed = in_mixed_order(dataset, rows)
        self.rows = mixed[: self.num_reference]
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
        if mixed is not rows:  # version 0.1.0 took the first items, which gives other scores
            self.protocol["order"] = "mixed"
        key = digest_of(CACHE_VERSION, self.protocol, identity_of(self.space))
        self.real = cached("statistics", key, self._measure_reference)

    def seconds_per_item(self) -> float:
        trial = self.dataset.take(self.rows[: self.batch_size])
        for _ in range(2):  # the first call pays for start-up
            started = time.perf_counter()
            self._features(trial)
            wait_for(self.device)
        return (time.perf_counter() - started) / len(trial)

    def describe(self, count: int) -> str:
        first = self.extractor.score_names()[0] if self.space.is_spatial else "w1"
        return (
            f"{first} ({self.extractor.name} features) of {count:,} samples against "
            f"{len(self.rows):,} {self.reference} items"
        )

    def for_a_quick_look(self) -> Metric:
        quick = copy.copy(self)
        quick.copying = False
        return quick

    def score(self, model: Model, samples: Iterable[Tensor], count: int) -> Score:
        require(count >= max(2, ranks.count()), "Scoring needs 2 samples, and one a device.")
        parts: list[tallies.Tally] = []

        def tally_mine() -> None:
            parts.extend(self._tallies(count))
            for rows, items in _grouped(samples, ranks.share(count).start):
                features = self._features(items)
                for part in parts:
                    part.add(rows, items, features)

        ranks.gather(tally_mine)
        score = Score({}, {**self.protocol, "num_samples": count})
        for part in parts:
            part.report(score)
        return score

    def _tallies(self, count: int) -> Iterator[tallies.Tally]:
        yield tallies.Distances(self.extractor, self.real, self.space, self.device)
        if classifier := self.extractor.classifier():
            yield tallies.InceptionScore(*classifier, count)
        if self.truth is not None:
            yield tallies.ErrorToTruth(self.space, self.dataset, self.truth)
        if not self.space.is_bounded:
            yield tallies.Profiles(self.space, self.real["profile"])
        if self.copying and len(self.dataset.split[0]) > 2:
            yield Copying(self.space, self.dataset, self.device)

    def _measure_reference(self) -> dict[str, Tensor]:
        width = self._features(self.dataset.take(self.rows[:1])).shape[1]
        seen, profile = tallies.Features(width, self.device, over_ranks=False), torch.zeros(1)
        with progress_bar("Reference features", len(self.rows)) as advance:
            for rows in ranks.pieces(range(len(self.rows)), self.batch_size):
                items = self.dataset.take(self.rows[rows.start : rows.stop])
                seen.add(rows, items, self._features(items))
                if not self.space.is_bounded:
                    profile = profile + profiles.summed_profile(self.space.encode(items))
                advance(len(rows))
        mean, covariance = seen.moments.mean_and_covariance()
        factor, features = distances.covariance_factor(covariance), torch.cat(seen.kept)
        return {"mean": mean, "factor": factor, "features": features, "profile": profile}

    @torch.no_grad()
    @true_float32()  # TF32 would make the score depend on the GPU
    def _features(self, items: Tensor) -> Tensor:
        features = []
        for batch in items.split(self.batch_size):
            signals.raise_if_stopped()
            features.append(self.extractor(batch.to(self.device)))
        return torch.cat(features)


def _grouped(batches: Iterable[Tensor], row: int) -> Iterator[tuple[range, Tensor]]:
    waiting: list[Tensor] = []
    for batch in batches:
        waiting.append(batch)
        count = sum(map(len, waiting))
        if count >= GROUP_ROWS or count * batch[0].nbytes >= GROUP_BYTES:
            yield range(row, row + count), torch.cat(waiting)
            row, waiting = row + count, []
    if waiting:
        yield range(row, row + count), torch.cat(waiting)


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
