"""Samplers that stand for whichever solver suits the model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from driftlab.process import Denoiser, Offer
from driftlab.samplers.ancestral import RePaint
from driftlab.samplers.consistency import Consistency
from driftlab.samplers.mean_flow import MeanFlow
from driftlab.samplers.multistep import DPMPlusPlus
from driftlab.samplers.ode import Midpoint
from driftlab.samplers.sampler import Noise, Sampler


@dataclass(kw_only=True)
class Automatic(Sampler):
    """The default: 20 network calls a sample, or the one or two that a model was made for."""

    needs = ()

    def chosen_for(self, denoiser: Denoiser) -> Sampler:
        kind: type[Sampler] = Midpoint
        if Offer.JUMP not in denoiser.lacks:
            kind = Consistency
        elif Offer.MEAN_VELOCITY not in denoiser.lacks:
            kind = MeanFlow
        elif denoiser.is_approximate and Offer.SCORE not in denoiser.lacks:
            kind = RePaint
        elif denoiser.is_affine and denoiser.t_min > 0:
            kind = DPMPlusPlus  # at a singular t = 0, Runge-Kutta steps lose their order
        return kind(steps=self.steps, nfe=self.nfe, grid=self.grid, clip=self.clip)

    def times(self, denoiser: Denoiser) -> list[float]:
        return self.chosen_for(denoiser).times(denoiser)

    def evaluations(self, denoiser: Denoiser) -> int:
        return self.chosen_for(denoiser).evaluations(denoiser)

    def solve(
        self, denoiser: Denoiser, x: Tensor, times: Sequence[float], noise: Noise = torch.randn_like
    ) -> Iterator[Tensor]:
        return self.chosen_for(denoiser).solve(denoiser, x, times, noise)


@dataclass(kw_only=True)
class Converged(Automatic):
    """100 network calls a sample, at which a score is the model's and not the solver's."""

    clip: bool = False  # it follows the flow itself, as published scores do

    @property
    def has_budget(self) -> bool:
        return bool(self.steps or self.nfe or isinstance(self.grid, list | tuple))

    def chosen_for(self, denoiser: Denoiser) -> Sampler:
        solver = super().chosen_for(denoiser)
        if not self.has_budget and not isinstance(solver, Consistency | MeanFlow):
            solver.steps = solver.steps_within(100, denoiser)
        return solver

    def for_a_quick_look(self) -> Sampler:
        return self if self.has_budget else Automatic()
