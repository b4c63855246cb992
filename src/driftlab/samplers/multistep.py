"""Multistep exponential integrators, which extrapolate x0 in lambda = log(alpha / sigma)."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor

from driftlab.process import AffinePath, Denoiser, Offer
from driftlab.runtime.errors import require
from driftlab.samplers.sampler import Noise, Sampler


class Estimate(NamedTuple):
    log_ratio: float  # lambda: -inf on pure noise
    x0: Tensor


def _log_ratio(path: AffinePath, t: float) -> float:
    noise_ratio = path.noise_ratio(t)
    return -math.log(noise_ratio) if noise_ratio else math.inf


def _advance(path: AffinePath, x: Tensor, x0: Tensor, t: float, s: float) -> Tensor:
    """The exact solution from t to s if the estimate of x0 stayed constant."""
    (alpha_t, sigma_t), (alpha_s, sigma_s) = path.at(t), path.at(s)
    return sigma_s / sigma_t * x + (alpha_s - sigma_s * alpha_t / sigma_t) * x0


class Multistep(Sampler):
    default_steps = 20
    needs = (Offer.ENDPOINTS,)

    def spaced(self, denoiser: Denoiser, steps: int, spacing: str | None) -> list[float]:
        if spacing is None and denoiser.default_grid == "quadratic" and steps < 10:
            spacing = "uniform"  # extrapolating across so long a first step would overshoot
        return super().spaced(denoiser, steps, spacing)


class DPMPlusPlus(Multistep):
    """DPM-Solver++(2M) (Lu et al., algorithm 2). The last step is of first order."""

    def solve(
        self, denoiser: Denoiser, x: Tensor, times: Sequence[float], noise: Noise = torch.randn_like
    ) -> Iterator[Tensor]:
        path, before = denoiser.affine_path, None
        for t, s in pairwise(times):
            now = Estimate(_log_ratio(path, t), denoiser.endpoints(x, t)[0])
            x0 = now.x0
            if before is not None and s > 0:
                reach = (_log_ratio(path, s) - now.log_ratio) / (now.log_ratio - before.log_ratio)
                x0 = x0 + reach / 2 * (x0 - before.x0)
            x, before = _advance(path, x, x0, t, s), now
            yield x


def _unipc_estimate(start: Estimate, others: Sequence[Estimate], end_log_ratio: float) -> Tensor:
    """The constant x0 that stands in for the true one over a step (Zhao et al., B(h) = e^h - 1)."""
    if not others:
        return start.x0
    h = end_log_ratio - start.log_ratio
    offsets = [(other.log_ratio - start.log_ratio) / h for other in others]
    weights = [0.5]
    if len(others) > 1:
        # Match the moments of the step's exponential kernel, one power of the offset each.
        moments, phi = [], math.expm1(-h) / -h - 1
        for power in range(1, len(others) + 1):
            moments.append(phi * math.factorial(power) / math.expm1(-h))
            phi = phi / -h - 1 / math.factorial(power + 1)
        powers = torch.vander(torch.tensor(offsets, dtype=torch.float64), increasing=True).T
        weights = torch.linalg.solve(powers, powers.new_tensor(moments)).tolist()
    terms = zip(weights, offsets, others, strict=True)
    return start.x0 + sum(w / offset * (other.x0 - start.x0) for w, offset, other in terms)


@dataclass(kw_only=True)
class UniPC(Multistep):
    """A predictor, and a corrector that reuses the next step's network call."""

    order: int = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.order in (1, 2, 3), f"sampler.order is 1, 2 or 3, not {self.order}.")

    def solve(
        self, denoiser: Denoiser, x: Tensor, times: Sequence[float], noise: Noise = torch.randn_like
    ) -> Iterator[Tensor]:
        path = denoiser.affine_path
        history: list[Estimate] = []  # what the last step used, newest first
        step_start = x
        for index, (t, s) in enumerate(pairwise(times)):
            now = Estimate(_log_ratio(path, t), denoiser.endpoints(x, t)[0])
            history = [estimate for estimate in history if math.isfinite(estimate.log_ratio)]
            if history:
                x0 = _unipc_estimate(history[0], [*history[1:], now], now.log_ratio)
                x = _advance(path, step_start, x0, times[index - 1], t)
            steps_left = len(times) - 1 - index
            history = [now, *history][
                : min(self.order, steps_left) if times[-1] == 0 else self.order
            ]
            x0 = _unipc_estimate(now, history[1:], _log_ratio(path, s))
            step_start, x = x, _advance(path, x, x0, t, s)
            yield x
