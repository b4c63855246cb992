"""First-order steps that rebuild x from the estimates of x0 and x1: DDIM, DDPM and the SDE."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor

from driftlab.process import Denoiser, Offer
from driftlab.process.denoiser import as_time
from driftlab.runtime.errors import require
from driftlab.runtime.options import Count
from driftlab.samplers.sampler import Noise, Sampler


def fresh_fraction(denoiser: Denoiser, t: float, s: float) -> float:
    """The part of the noise's variance at t that the forward chain added since s."""
    path = denoiser.affine_path
    return 1 - (path.noise_ratio(s) / path.noise_ratio(t)) ** 2


def ddim_mean(denoiser: Denoiser, x: Tensor, t: float, s: float, replaced: float = 0.0) -> Tensor:
    """x at time s, less the part `replaced` of its noise's variance (Song et al., eq. 12)."""
    x0, x1 = denoiser.endpoints(x, t)
    alpha, sigma = denoiser.affine_path.at(s)
    return alpha * x0 + sigma * math.sqrt(1 - replaced) * x1


@dataclass(kw_only=True)
class DDIM(Sampler):
    """Deterministic at eta = 0. At eta = 1 it is DDPM with the small variance."""

    eta: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.eta >= 0, f"sampler.eta cannot be negative, but is {self.eta}.")

    @property
    def needs(self) -> tuple[Offer, ...]:
        return (Offer.ENDPOINTS, Offer.SCORE) if self.eta else (Offer.ENDPOINTS,)

    def solve(
        self, denoiser: Denoiser, x: Tensor, times: Sequence[float], noise: Noise = torch.randn_like
    ) -> Iterator[Tensor]:
        for t, s in pairwise(times):
            # A large eta can replace all of the noise, and no more.
            replaced = min(self.eta**2 * fresh_fraction(denoiser, t, s), 1) if s > 0 else 0
            x = ddim_mean(denoiser, x, t, s, replaced)
            if replaced:
                x = x + denoiser.affine_path.at(s)[1] * math.sqrt(replaced) * noise(x)
            yield x


@dataclass(kw_only=True)
class DDPM(Sampler):
    """Ancestral sampling, with the posterior's ("small") or the forward step's variance."""

    variance: str = "small"

    default_steps = 250
    needs = (Offer.ENDPOINTS, Offer.SCORE)

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.variance in ("small", "large"), "sampler.variance is 'small' or 'large'.")

    def solve(
        self, denoiser: Denoiser, x: Tensor, times: Sequence[float], noise: Noise = torch.randn_like
    ) -> Iterator[Tensor]:
        for t, s in pairwise(times):
            fresh = fresh_fraction(denoiser, t, s)
            x = ddim_mean(denoiser, x, t, s, fresh)
            if s > 0:  # noise after the last step would only blur the sample
                _, sigma = denoiser.affine_path.at(s if self.variance == "small" else t)
                x = x + sigma * math.sqrt(fresh) * noise(x)
            yield x


@dataclass(kw_only=True)
class RePaint(DDPM):
    """Noises each step back and takes it again, so that an inpainted part comes to suit the rest
    (Lugmayr et al.).
    """

    repeats: Count = 2

    default_steps = 25

    def steps_within(self, evaluations: int, denoiser: Denoiser) -> int:
        return evaluations // self.repeats

    def evaluations(self, denoiser: Denoiser) -> int:
        return self.repeats * super().evaluations(denoiser)

    def solve(
        self, denoiser: Denoiser, x: Tensor, times: Sequence[float], noise: Noise = torch.randn_like
    ) -> Iterator[Tensor]:
        for t, s in pairwise(times):
            (alpha_t, sigma_t), (alpha_s, _) = map(denoiser.affine_path.at, (t, s))
            fresh = sigma_t * math.sqrt(fresh_fraction(denoiser, t, s))
            for repeat in range(self.repeats):
                x = alpha_t / alpha_s * x + fresh * noise(x) if repeat else x
                (x,) = super().solve(denoiser, x, [t, s], noise)
            yield x


@dataclass(kw_only=True)
class SDE(Sampler):
    """Euler-Maruyama on the reverse-time SDE: the flow, plus a Langevin step on the score."""

    default_steps = 250
    needs = (Offer.ENDPOINTS, Offer.SCORE)

    def solve(
        self, denoiser: Denoiser, x: Tensor, times: Sequence[float], noise: Noise = torch.randn_like
    ) -> Iterator[Tensor]:
        for t, s in pairwise(times):
            if s == 0:
                yield ddim_mean(denoiser, x, t, s)
                return
            alpha, sigma, d_alpha, d_sigma = denoiser.affine_path.schedule(as_time(t))
            x0, x1 = denoiser.endpoints(x, t)
            # g^2 dt / (2 sigma^2), which is infinite where alpha = 0. A Langevin step of any
            # size keeps the marginals, so it is capped where Euler's method is still stable.
            langevin = ((t - s) * (d_sigma / sigma - d_alpha / alpha)).clamp(max=0.25)
            flow = (s - t) * (d_alpha * x0 + d_sigma * x1)
            x = x + flow + sigma * ((2 * langevin).sqrt() * noise(x) - langevin * x1)
            yield x
