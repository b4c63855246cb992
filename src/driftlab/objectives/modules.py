"""One LightningModule an objective."""

from typing import Any

from torch import Tensor

from driftlab.objectives.base import Objective
from driftlab.process import (
    Batch,
    NetworkDenoiser,
    consistency_loss,
    denoising_loss,
    flow_matching_loss,
)


class Diffusion(Objective):
    def loss(self, denoiser: NetworkDenoiser, batch: Batch) -> Tensor:
        return denoising_loss(denoiser, batch)


class FlowMatching(Objective):
    def loss(self, denoiser: NetworkDenoiser, batch: Batch) -> Tensor:
        return flow_matching_loss(denoiser, batch)


class ConsistencyTuning(Objective):
    """The gap between the two times closes geometrically over the learning rate's horizon."""

    def __init__(self, first_gap: float, last_gap: float, **shared: Any) -> None:
        super().__init__(**shared)
        self.first_gap, self.last_gap = first_gap, last_gap

    def loss(self, denoiser: NetworkDenoiser, batch: Batch) -> Tensor:
        progress = self.global_step / self.optimization.horizon
        gap = self.first_gap * (self.last_gap / self.first_gap) ** progress
        return consistency_loss(denoiser, batch, gap)
