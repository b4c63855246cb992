"""Conditional flow matching (Lipman et al.)."""

from torch import Tensor

from driftlab.objectives.base import Objective
from driftlab.process import Batch, NetworkDenoiser, squared_error


class FlowMatching(Objective):
    def loss(self, denoiser: NetworkDenoiser, batch: Batch) -> Tensor:
        """Regression on the pointwise velocity of any path (eq. 9)."""
        x_t, velocity = denoiser.path.points(batch)
        return squared_error(denoiser.given(batch.condition).velocity(x_t, batch.t), velocity)
