"""Base distributions, the t = 1 end of a path. They live in the data's standardised space."""

import math
from typing import Protocol

import torch
from torch import Generator, Tensor, nn

from driftlab.runtime.errors import require


class Base(Protocol):
    def sample(self, shape: tuple[int, ...], generator: Generator | None = None) -> Tensor:
        """A CPU tensor of the given shape, batch first."""


class Gaussian:
    def sample(self, shape: tuple[int, ...], generator: Generator | None = None) -> Tensor:
        return torch.randn(shape, generator=generator)

    def log_density(self, x: Tensor) -> Tensor:
        return -(x.square() + math.log(2 * math.pi)).flatten(1).sum(1) / 2


class Annulus:
    """Uniform between two spheres. Radii are root-mean-square values, so suit any dimension."""

    def __init__(self, inner: float = 1.4, outer: float = 1.8) -> None:
        require(0 <= inner <= outer and outer > 0, "An annulus needs 0 <= inner <= outer.")
        self.inner, self.outer = inner, outer

    def sample(self, shape: tuple[int, ...], generator: Generator | None = None) -> Tensor:
        count, dimension = shape[0], math.prod(shape[1:])
        direction = nn.functional.normalize(torch.randn(count, dimension, generator=generator))
        hollow = (self.inner / self.outer) ** dimension
        volume = hollow + (1 - hollow) * (1 - torch.rand(count, 1, generator=generator))
        radius = self.outer * math.sqrt(dimension) * volume ** (1 / dimension)
        return (radius * direction).view(shape)


class Points:
    """A second dataset, for data-to-data transport."""

    def __init__(self, points: Tensor) -> None:
        self.points = points

    def sample(self, shape: tuple[int, ...], generator: Generator | None = None) -> Tensor:
        require(
            shape[1:] == self.points.shape[1:],
            f"The base's items have shape {tuple(self.points.shape[1:])}, "
            f"but the data's have shape {tuple(shape[1:])}.",
        )
        return self.points[torch.randint(len(self.points), shape[:1], generator=generator)]
