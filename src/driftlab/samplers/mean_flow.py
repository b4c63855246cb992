"""Sampling from a MeanFlow model, whose every step is exact for the flow that it has learned."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import torch
from torch import Tensor

from driftlab.process import Denoiser, Offer
from driftlab.samplers.sampler import Noise, Sampler


class MeanFlow(Sampler):
    default_steps = 1
    needs = (Offer.MEAN_VELOCITY,)

    def solve(
        self, denoiser: Denoiser, x: Tensor, times: Sequence[float], noise: Noise = torch.randn_like
    ) -> Iterator[Tensor]:
        for t, r in pairwise(times):
            x = x - (t - r) * denoiser.mean_velocity(x, t, r)
            yield x
