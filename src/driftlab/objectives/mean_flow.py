"""MeanFlow in its improved form (Geng et al. 2025): one-call sampling with no teacher."""

from typing import Any

import torch
from torch import Tensor

from driftlab.networks.modes import in_eval_mode
from driftlab.objectives.base import Objective
from driftlab.process import Batch, NetworkDenoiser, flow_matching_loss, per_sample, squared_error
from driftlab.runtime.options import Fraction, NonNegative


class MeanFlow(Objective):
    """u(x, t, r) is the mean velocity over [r, t], so the velocity is u + (t - r) du/dt.

    Each item is weighted by its own error to the power -`power`. The share `warm_up` of the run
    learns only the ordinary velocity, which costs less, and on which the rest builds.
    """

    def __init__(self, power: NonNegative = 0.0, warm_up: Fraction = 0.0, **shared: Any) -> None:
        super().__init__(**shared)
        self.power, self.warm_up = power, warm_up

    def loss(self, denoiser: NetworkDenoiser, batch: Batch) -> Tensor:
        assert batch.r is not None and self.method.span_every
        if self.training and self.global_step < self.warm_up * self.optimization.horizon:
            return flow_matching_loss(denoiser, batch)
        x_t, velocity = denoiser.path.points(batch)
        u = denoiser.given(batch.condition).mean_velocity(x_t, batch.t, batch.r)

        # The derivative matters only where r < t. Choosing those rows so does not wait for a GPU.
        span = batch.t - batch.r
        rows = span.topk(-(-len(span) // self.method.span_every)).indices
        eager = self.model.denoiser if self.training else denoiser
        given = eager.given(None if batch.condition is None else batch.condition[rows])
        with in_eval_mode(self.network):  # dropout would only add noise to the target
            du_dt = derivative_along_the_flow(given, x_t[rows], batch.t[rows], batch.r[rows])

        error = squared_error(u.index_add(0, rows, per_sample(span[rows], u) * du_dt), velocity)
        return error * (error.detach() + 1e-3) ** -self.power


@torch.no_grad()
def derivative_along_the_flow(denoiser: NetworkDenoiser, x: Tensor, t: Tensor, r: Tensor) -> Tensor:
    """du/dt = v . grad_x u + partial_t u, with the network's own v: one forward-mode product."""
    tangents = denoiser.velocity(x, t), torch.ones_like(t)
    return torch.func.jvp(lambda x, t: denoiser.mean_velocity(x, t, r), (x, t), tangents)[1]
