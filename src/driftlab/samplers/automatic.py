"""The default sampler: the best quality for its total cost, at 20 network calls a sample."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from driftlab.process import Denoiser, Offer
from driftlab.samplers.fitted import Fitted
from driftlab.samplers.multistep import DPMPlusPlus
from driftlab.samplers.ode import Midpoint
from driftlab.samplers.sampler import Noise, Sampler


@dataclass(kw_only=True)
class Automatic(Sampler):
    needs = (Offer.VELOCITY,)

    def choose(self, denoiser: Denoiser, fit_is_cheap: bool = False) -> Sampler:
        if fit_is_cheap and not (self.steps or self.nfe or self.grid):
            return Fitted(steps=DPMPlusPlus.default_steps, clip=self.clip)
        # Where the velocity is singular at t = 0, Runge-Kutta steps lose their order.
        kind = DPMPlusPlus if denoiser.is_affine and denoiser.t_min > 0 else Midpoint
        return kind(steps=self.steps, nfe=self.nfe, grid=self.grid, clip=self.clip)

    def times(self, denoiser: Denoiser) -> list[float]:
        return self.choose(denoiser).times(denoiser)

    def evaluations(self, denoiser: Denoiser) -> int:
        return self.choose(denoiser).evaluations(denoiser)

    def solve(
        self, denoiser: Denoiser, x: Tensor, times: Sequence[float], noise: Noise = torch.randn_like
    ) -> Iterator[Tensor]:
        return self.choose(denoiser).solve(denoiser, x, times, noise)
