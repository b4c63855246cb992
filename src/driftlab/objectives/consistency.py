"""Easy consistency tuning (Geng et al.)."""

from typing import Any

import torch
from torch import Tensor

from driftlab.objectives.base import Objective
from driftlab.process import Batch, NetworkDenoiser, per_sample, squared_error
from driftlab.runtime.options import Positive

HUBER_SCALE = 1.0


class ConsistencyTuning(Objective):
    """The gap between the two times closes geometrically over the learning rate's horizon."""

    def __init__(self, first_gap: Positive, last_gap: Positive, **shared: Any) -> None:
        super().__init__(**shared)
        self.first_gap, self.last_gap = first_gap, last_gap

    def loss(self, denoiser: NetworkDenoiser, batch: Batch) -> Tensor:
        progress = self.global_step / self.optimization.horizon
        gap = self.first_gap * (self.last_gap / self.first_gap) ** progress
        return consistency_loss(denoiser, batch, gap)


def consistency_loss(denoiser: NetworkDenoiser, batch: Batch, gap: float) -> Tensor:
    """The jump from t is to match the jump from r = (1 - gap) t, on the same noise (Geng et al.).

    At gap = 1 this is regression on x0, and as the gap closes the jump becomes the flow's end.
    """
    path, conditioned = denoiser.path, denoiser.given(batch.condition)
    r = (1 - gap) * batch.t
    devices = [batch.x0.device] if batch.x0.is_cuda else []
    with torch.no_grad(), torch.random.fork_rng(devices):  # both passes share one dropout mask
        usable = r.clamp(min=denoiser.t_min)
        target, _ = conditioned.endpoints(path.interpolate(batch.x0, batch.x1, usable)[0], usable)
        target = torch.where(per_sample(r - denoiser.t_min, target) > 0, target, batch.x0)
    jump, _ = conditioned.endpoints(path.interpolate(batch.x0, batch.x1, batch.t)[0], batch.t)
    # The error per unit of time, under a pseudo-Huber norm that tames its heavy tail.
    error = squared_error(jump, target) / (batch.t - r).clamp(min=1e-6).to(jump) ** 2
    return (error + HUBER_SCALE**2).sqrt() - HUBER_SCALE
