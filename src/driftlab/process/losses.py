"""The training losses, one value a sample, and their weightings over time."""

from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from driftlab.process.batch import Batch
from driftlab.process.network_denoiser import NetworkDenoiser
from driftlab.process.paths import per_sample

HUBER_SCALE = 1.0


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


class EdmWeighting:
    """1 / c_out^2, which gives every noise level unit loss at the start (Karras et al., eq. 8)."""

    def __call__(self, denoiser: NetworkDenoiser, t: Tensor) -> Tensor:
        return denoiser.karras_scalings(t).output ** -2


def _squared_error(prediction: Tensor, target: Tensor) -> Tensor:
    return (prediction - target).square().flatten(1).mean(1)


def denoising_loss(denoiser: NetworkDenoiser, batch: Batch) -> Tensor:
    """Regression on the denoiser's target: noise, x0, v or the previous step."""
    x_t, _ = denoiser.path.interpolate(batch.x0, batch.x1, batch.t)
    target = denoiser.target.value(denoiser.affine_path, batch)
    return _squared_error(denoiser.given(batch.label).predict(x_t, batch.t), target)


def flow_matching_loss(denoiser: NetworkDenoiser, batch: Batch) -> Tensor:
    """Regression on the pointwise velocity of any path (Lipman et al., eq. 9)."""
    x_t, velocity = denoiser.path.interpolate(batch.x0, batch.x1, batch.t)
    return _squared_error(denoiser.given(batch.label).velocity(x_t, batch.t), velocity)


def consistency_loss(denoiser: NetworkDenoiser, batch: Batch, gap: float) -> Tensor:
    """The jump from t is to match the jump from r = (1 - gap) t, on the same noise (Geng et al.).

    At gap = 1 this is regression on x0, and as the gap closes the jump becomes the flow's end.
    """
    path, conditioned = denoiser.path, denoiser.given(batch.label)
    r = (1 - gap) * batch.t
    devices = [batch.x0.device] if batch.x0.is_cuda else []
    with torch.no_grad(), torch.random.fork_rng(devices):  # both passes share one dropout mask
        usable = r.clamp(min=denoiser.t_min)
        target, _ = conditioned.endpoints(path.interpolate(batch.x0, batch.x1, usable)[0], usable)
        target = torch.where(per_sample(r - denoiser.t_min, target) > 0, target, batch.x0)
    jump, _ = conditioned.endpoints(path.interpolate(batch.x0, batch.x1, batch.t)[0], batch.t)
    # The error per unit of time, under a pseudo-Huber norm that tames its heavy tail.
    error = _squared_error(jump, target) / (batch.t - r).clamp(min=1e-6).to(jump) ** 2
    return (error + HUBER_SCALE**2).sqrt() - HUBER_SCALE
