"""What losses are built from: the error of each item, and its weighting over time."""

from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from driftlab.process.batch import Batch
from driftlab.process.network_denoiser import NetworkDenoiser


class Weighting(Protocol):
    def __call__(self, denoiser: NetworkDenoiser, t: Tensor) -> Tensor:
        """The weight of the squared error in the denoiser's own target."""


@dataclass
class MinSnrWeighting:
    """min(SNR, gamma) on the error in x0 (Hang et al.), restated for any target."""

    gamma: float = 5.0

    def __call__(self, denoiser: NetworkDenoiser, t: Tensor) -> Tensor:
        alpha, sigma, _, _ = denoiser.affine_path.schedule(t)
        return torch.minimum(alpha**2, self.gamma * sigma**2) / denoiser.determinant(t) ** 2


@dataclass
class VelocityWeighting:
    """The error in x0 as one in the linear path's velocity, whose t has a floor (Li and He)."""

    floor: float = 0.05

    def __call__(self, denoiser: NetworkDenoiser, t: Tensor) -> Tensor:
        alpha, sigma, _, _ = denoiser.affine_path.schedule(t)
        return (
            sigma / denoiser.determinant(t) / (sigma / (alpha + sigma)).clamp(min=self.floor)
        ) ** 2


class EdmWeighting:
    """1 / c_out^2, which gives every noise level unit loss at the start (Karras et al., eq. 8)."""

    def __call__(self, denoiser: NetworkDenoiser, t: Tensor) -> Tensor:
        return denoiser.karras_scalings(t).output ** -2


def squared_error(prediction: Tensor, target: Tensor) -> Tensor:
    return (prediction - target).square().flatten(1).mean(1)


def flow_matching_loss(denoiser: NetworkDenoiser, batch: Batch) -> Tensor:
    """The loss of `objectives.FlowMatching`, for a training loop without Lightning."""
    x_t, velocity = denoiser.path.points(batch)
    return squared_error(denoiser.given(batch.condition).velocity(x_t, batch.t), velocity)
