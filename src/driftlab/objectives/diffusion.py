"""Denoising diffusion (Ho et al.)."""

from torch import Tensor

from driftlab.objectives.base import Objective
from driftlab.process import Batch, NetworkDenoiser, squared_error


class Diffusion(Objective):
    def loss(self, denoiser: NetworkDenoiser, batch: Batch) -> Tensor:
        """Regression on the denoiser's target: noise (eq. 14), x0, v or the previous step."""
        x_t, _ = denoiser.path.points(batch)
        target = denoiser.target.value(denoiser.affine_path, batch)
        return squared_error(denoiser.given(batch.condition).predict(x_t, batch.t), target)
