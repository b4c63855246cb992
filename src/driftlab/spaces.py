"""The map between data in its own units and the unit-scale space in which a model works."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from driftlab.errors import require


@dataclass
class ImageSpace:
    """uint8 (count, height, width, channels) outside; [-1, 1] and channels first inside."""

    shape: tuple[int, ...]  # of one item inside: (channels, height, width)

    def __post_init__(self) -> None:
        self.shape = tuple(self.shape)

    @property
    def outer_shape(self) -> tuple[int, ...]:
        return *self.shape[1:], self.shape[0]

    def encode(self, items: Tensor) -> Tensor:
        require(
            items.dtype == torch.uint8 and items.shape[1:] == self.outer_shape,
            f"Expected uint8 images of shape (count, {str(self.outer_shape)[1:]}, "
            f"not {items.dtype} of shape {tuple(items.shape)}.",
        )
        return items.permute(0, 3, 1, 2).contiguous() / 127.5 - 1

    def decode(self, x: Tensor) -> Tensor:
        return ((x + 1) * 127.5).round().clamp(0, 255).byte().permute(0, 2, 3, 1).contiguous()

    def log_volume(self) -> float:
        """Of a unit cube of this space, in the data's units."""
        return math.prod(self.shape) * math.log(127.5)


@dataclass
class VectorSpace:
    """Each column is standardised. A constant column has no spread, and comes back exactly."""

    mean: list[float]
    std: list[float]

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.mean),)

    def encode(self, items: Tensor) -> Tensor:
        require(
            items.shape[1:] == self.shape,
            f"Expected vectors of shape (count, {self.shape[0]}), not {tuple(items.shape)}.",
        )
        mean, std = self._moments(items.device)
        return ((items.double() - mean) / torch.where(std > 0, std, 1)).float()

    def decode(self, x: Tensor) -> Tensor:
        mean, std = self._moments(x.device)
        items = x.double() * std + mean
        return items.float() if self._fits_float32() else items

    def log_volume(self) -> float:
        require(all(self.std), "The data has a constant column, so it has no density.")
        return sum(map(math.log, self.std))

    def _moments(self, device: torch.device) -> Tensor:
        return torch.tensor([self.mean, self.std], dtype=torch.float64, device=device)

    def _fits_float32(self) -> bool:
        """Not where an offset dwarfs the spread, as with timestamps: rounding would erase it."""
        return all(
            abs(mean) + std < 1e36 and (std == 0 or std > max(5e-7 * abs(mean), 1e-30))
            for mean, std in zip(self.mean, self.std, strict=True)
        )


Space = ImageSpace | VectorSpace


def space_of(items: np.ndarray, rows: np.ndarray) -> Space:
    """The space that standardises the given rows."""
    if items.ndim == 4:
        return ImageSpace((items.shape[3], *items.shape[1:3]))
    origin = items[rows[0]].astype(np.float64)
    offsets = items[rows] - origin  # exactly zero in a constant column
    return VectorSpace((origin + offsets.mean(0)).tolist(), offsets.std(0).tolist())
