"""Distributions of training times."""

from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Generator, Tensor

from driftlab.process.denoiser import Denoiser
from driftlab.process.paths import AffinePath
from driftlab.runtime.errors import DriftlabError


class Times(Protocol):
    def __call__(self, count: int, denoiser: Denoiser, generator: Generator | None) -> Tensor:
        """`count` float64 times within the denoiser's range."""


class UniformTimes:
    def __call__(self, count: int, denoiser: Denoiser, generator: Generator | None) -> Tensor:
        fraction = torch.rand(count, generator=generator, dtype=torch.float64)
        return denoiser.t_min + (denoiser.t_max - denoiser.t_min) * fraction


@dataclass
class LogitNormalTimes:
    """logit(t) is normal (Esser et al., section 3.1)."""

    mean: float = 0.0
    std: float = 1.0

    def __call__(self, count: int, denoiser: Denoiser, generator: Generator | None) -> Tensor:
        logit = self.mean + self.std * torch.randn(count, generator=generator, dtype=torch.float64)
        return denoiser.t_min + (denoiser.t_max - denoiser.t_min) * logit.sigmoid()


@dataclass
class LogNormalNoise:
    """log(sigma / alpha) is normal (Karras et al., table 1)."""

    mean: float = -1.2
    std: float = 1.2

    def __call__(self, count: int, denoiser: Denoiser, generator: Generator | None) -> Tensor:
        if not isinstance(denoiser.path, AffinePath):
            raise DriftlabError("Log-normal noise levels need a path with an alpha and a sigma.")
        normal = torch.randn(count, generator=generator, dtype=torch.float64)
        t = denoiser.path.time_at((self.mean + self.std * normal).exp())
        return t.clamp(denoiser.t_min, denoiser.t_max)
