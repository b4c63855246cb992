"""Sampling from a consistency model: jump to data, add fresh noise, and jump again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor

from driftlab.process import Denoiser, Offer
from driftlab.samplers.sampler import Noise, Sampler


@dataclass(kw_only=True)
class Consistency(Sampler):
    restart_noise: float = 0.8  # sigma / alpha of the second jump. Later ones fall evenly to 0.

    default_steps = 2
    needs = (Offer.JUMP,)

    def spaced(self, denoiser: Denoiser, steps: int, spacing: str | None) -> list[float]:
        if spacing:
            return super().spaced(denoiser, steps, spacing)
        highest = denoiser.affine_path.noise_ratio(denoiser.t_max)
        ratios = torch.linspace(min(self.restart_noise, highest / 2), 0, steps)[:-1]
        restarts = denoiser.affine_path.time_at(ratios).clamp(min=denoiser.t_min)
        return [denoiser.t_max, *restarts.tolist(), 0.0]

    def solve(
        self, denoiser: Denoiser, x: Tensor, times: Sequence[float], noise: Noise = torch.randn_like
    ) -> Iterator[Tensor]:
        for t, s in pairwise(times):
            x, _ = denoiser.endpoints(x, t)
            if s > 0:
                alpha, sigma = denoiser.affine_path.at(s)
                x = alpha * x + sigma * noise(x)
            yield x
