"""Vectors in any units."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from driftlab.runtime.errors import require
from driftlab.spaces import plots
from driftlab.spaces.space import Exhibit, Space

HEAVY_SPREAD = 3  # the standard deviation over the bulk's own, beyond which the bulk is squashed
HEAVY_REACH = 6  # in standard deviations: nearer than this, far values are a second cluster


def _heavy_tail(values: np.ndarray) -> list[float] | None:
    """The centre and the spread of the bulk, if a few far values would squash it."""
    centre, std = np.median(values), values.std()
    for share in (0.25, 0.05, 0.01):  # most of the values may be equal
        low, high = np.quantile(values, [share, 1 - share])
        if spread := (low - high) / (2 * NormalDist().inv_cdf(share)):
            is_far = np.abs(values - centre).max() > HEAVY_REACH * std
            return (
                [centre.item(), spread.item()] if is_far and std > HEAVY_SPREAD * spread else None
            )
    return None


@dataclass
class VectorSpace(Space):
    """Each column is standardised. A constant column has no spread, and comes back exactly.

    A column with a heavy tail first goes through asinh((value - centre) / spread).
    """

    mean: list[float]
    std: list[float]
    tails: list[list[float] | None] | None = None  # the centre and the spread of each such column

    pictured = 2000

    def __post_init__(self) -> None:
        self.shape = (len(self.mean),)

    @classmethod
    def fitted_to(cls, items: np.ndarray) -> "VectorSpace":
        items = items.astype(np.float64)
        tails = [_heavy_tail(column) for column in items.T]
        for column, tail in zip(items.T, tails, strict=True):
            if tail:
                column[:] = np.arcsinh((column - tail[0]) / tail[1])
        offsets = items - items[0]  # exactly zero in a constant column
        mean, std = (items[0] + offsets.mean(0)).tolist(), offsets.std(0).tolist()
        return cls(mean, std, tails if any(tails) else None)

    def encode(self, items: Tensor) -> Tensor:
        require(
            items.shape[1:] == self.shape,
            f"Expected vectors of shape (count, {self.shape[0]}), not {tuple(items.shape)}.",
        )
        values, (mean, std, centre, spread) = items.double(), self._statistics(items.device)
        if self.tails:
            values = torch.where(spread > 0, ((values - centre) / spread).asinh(), values)
        return ((values - mean) / torch.where(std > 0, std, 1)).float()

    def decode(self, x: Tensor) -> Tensor:
        mean, std, centre, spread = self._statistics(x.device)
        items = x.double() * std + mean
        if self.tails:
            items = torch.where(spread > 0, centre + spread * items.sinh(), items)
        return items.float() if self._fits_float32() else items

    def log_volume(self, items: Tensor) -> Tensor:
        require(all(self.std), "The data has a constant column, so it has no density.")
        _, std, centre, spread = self._statistics(items.device)
        return (std * torch.where(spread > 0, spread.hypot(items - centre), 1)).log().sum(1).cpu()

    @property
    def trajectories_shown(self) -> int:
        return 48 if self.shape == (2,) else 0

    def picture(self, exhibit: Exhibit) -> Image.Image:
        reach = torch.tensor([[-3.2], [3.2]]).expand(2, *self.shape)  # so that pictures compare
        return plots.scatter(exhibit, self.decode(reach).T.tolist())

    def _statistics(self, device: torch.device) -> Tensor:
        tails = [tail or (0, 0) for tail in self.tails or [None] * len(self.mean)]
        rows = [self.mean, self.std, *zip(*tails, strict=True)]
        return torch.tensor(rows, dtype=torch.float64, device=device)

    def _fits_float32(self) -> bool:
        """Not where an offset dwarfs the spread, as with timestamps: rounding would erase it."""
        return all(
            abs(mean) + std < 1e36 and (std == 0 or std > max(5e-7 * abs(mean), 1e-30))
            for mean, std in [
                *zip(self.mean, self.std, strict=True),
                *filter(None, self.tails or ()),
            ]
        )
