"""Distances between samples and real data, with bootstrap intervals for their differences."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torchmetrics.image.kid import poly_kernel

from driftlab.metrics import distances
from driftlab.metrics.extractors import Extractor

RESAMPLES = 200


def kept(path: Path, make: Callable[[], Tensor]) -> Tensor:
    """So that an interrupted benchmark continues."""
    if not path.exists():
        torch.save(make(), path)
    return torch.load(path)


@torch.no_grad()
def features_of(items: np.ndarray | Tensor, extractor: Extractor, device: torch.device) -> Tensor:
    batches = torch.as_tensor(items).split(256 if device.type == "cuda" else 8)
    return torch.cat([extractor(batch.to(device)).cpu() for batch in batches]).double()


class Judge:
    """Gives the Frechet and the kernel distance, each as its mean over some sets of features."""

    def __init__(self, real: Tensor) -> None:
        self.real = real
        self.moments = real.mean(0), distances.covariance_factor(real.T.cov())

    def scores(self, sets: Sequence[Tensor]) -> np.ndarray:
        return np.mean(
            [[self._frechet(x), distances.kernel_distance(x, self.real)] for x in sets], 0
        )

    def difference(self, sets: Sequence[Tensor], others: Sequence[Tensor]) -> list[str]:
        """The 95% interval of each distance. Row i of every set comes from the same noise."""
        spread = self._resampled(sets) - self._resampled(others)
        # Repeated rows bias both distances, so the spread is set around the measured difference.
        spread += self.scores(sets) - self.scores(others) - spread.mean(0)
        return [f"{a:.3g} to {b:.3g}" for a, b in np.quantile(spread, [0.025, 0.975], axis=0).T]

    def _frechet(self, x: Tensor) -> float:
        return distances.frechet_distance(x.mean(0), x.T.cov(), *self.moments)

    def _resampled(self, sets: Sequence[Tensor]) -> np.ndarray:
        """The kernel distance lacks a constant here: the real data's own term."""
        size, results = len(sets[0]), []
        draws = torch.randint(size, (RESAMPLES, size), generator=torch.Generator().manual_seed(0))
        counts = torch.stack([rows.bincount(minlength=size) for rows in draws]).double()
        for x in sets:
            within = (counts @ poly_kernel(x, x).fill_diagonal_(0) * counts).sum(1) / (size - 1)
            kernel = (within - 2 * counts @ poly_kernel(x, self.real).mean(1)) / size
            results.append(np.stack([[self._frechet(x[rows]) for rows in draws], kernel], axis=1))
        return np.mean(results, axis=0)
