"""Paths from data x0 at t = 0 to a base draw x1 at t = 1."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from driftlab.process.batch import Batch
from driftlab.runtime.errors import require

# sigma / alpha beyond which dividing by alpha or sigma magnifies a network's error too much.
# DDPM's own schedule ends at 157.
MIN_NOISE_RATIO = 2e-3
MAX_NOISE_RATIO = 160.0


def per_sample(value: Tensor, like: Tensor) -> Tensor:
    """Shape one number, or one number a sample, to multiply the batch `like`."""
    if value.ndim == 0:
        return value
    return value.to(like).reshape(-1, *[1] * (like.ndim - 1))


def combine(a: Tensor, x: Tensor, b: Tensor, y: Tensor) -> Tensor:
    """a x + b y for batches x and y."""
    return per_sample(a, x) * x + per_sample(b, y) * y


class Schedule(NamedTuple):
    """alpha, sigma and their time derivatives, each shaped like t."""

    alpha: Tensor
    sigma: Tensor
    d_alpha: Tensor
    d_sigma: Tensor


class Path(ABC):
    """Any pointwise flow. Training, grids and likelihood stay within [t_min, t_max]."""

    t_min: float = 0.0
    t_max: float = 1.0
    default_grid: str = "uniform"
    noisy: bool = False  # needs Batch.extra_noise

    @abstractmethod
    def interpolate(self, x0: Tensor, x1: Tensor, t: Tensor) -> tuple[Tensor, Tensor]:
        """x_t and dx/dt for batches x0 and x1, at times t of shape (batch,)."""

    def points(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """x_t and dx/dt for a training batch."""
        return self.interpolate(batch.x0, batch.x1, batch.t)

    def time_input(self, t: Tensor) -> Tensor:
        """The time as the network sees it, in [0, 1]."""
        return t

    def end_scale(self, t: float) -> float:
        """What a unit-scale draw is multiplied by to stand in for x_t near t = 1."""
        return 1.0


class Bridge(Path):
    """A straight line, plus s sqrt(t (1 - t)) z, where epsilon = 2 s^2 (Tong et al., eq. 20)."""

    noisy = True

    def __init__(self, epsilon: float = 0.1) -> None:
        require(epsilon >= 0, f"The bridge's epsilon cannot be negative, but is {epsilon}.")
        self.s = math.sqrt(epsilon / 2)

    def interpolate(self, x0: Tensor, x1: Tensor, t: Tensor) -> tuple[Tensor, Tensor]:
        return combine(1 - t, x0, t, x1), x1 - x0

    def points(self, batch: Batch) -> tuple[Tensor, Tensor]:
        assert batch.extra_noise is not None
        (x, velocity), t, z = super().points(batch), batch.t, self.s * batch.extra_noise
        spread = (t * (1 - t)).sqrt()
        slope = (1 - 2 * t) / (2 * spread.clamp(min=0.01))  # which is infinite at the ends
        return x + per_sample(spread, x) * z, velocity + per_sample(slope, x) * z


class AffinePath(Path):
    """x_t = alpha(t) x0 + sigma(t) x1."""

    explodes: bool = False  # x_t outgrows unit scale, so the network needs preconditioning

    @abstractmethod
    def schedule(self, t: Tensor) -> Schedule: ...

    def interpolate(self, x0: Tensor, x1: Tensor, t: Tensor) -> tuple[Tensor, Tensor]:
        alpha, sigma, d_alpha, d_sigma = self.schedule(t)
        return combine(alpha, x0, sigma, x1), combine(d_alpha, x0, d_sigma, x1)

    def at(self, t: float) -> tuple[float, float]:
        """alpha and sigma at one time."""
        alpha, sigma, _, _ = self.schedule(torch.tensor(t, dtype=torch.float64))
        return float(alpha), float(sigma)

    def end_scale(self, t: float) -> float:
        return math.hypot(*self.at(t))

    def noise_ratio(self, t: float) -> float:
        alpha, sigma = self.at(t)
        return sigma / alpha if alpha > 0 else math.inf

    def time_at(self, noise_ratio: Tensor) -> Tensor:
        """The times at which sigma / alpha has the given values, by bisection."""
        low = torch.zeros_like(noise_ratio, dtype=torch.float64)
        for halving in range(1, 53):
            middle = low + 0.5**halving
            alpha, sigma, _, _ = self.schedule(middle)
            low = torch.where(sigma <= noise_ratio * alpha, middle, low)
        return low


class Linear(AffinePath):
    """alpha = 1 - t, sigma = sigma_min + (1 - sigma_min) t (Lipman et al., eq. 20)."""

    def __init__(self, sigma_min: float = 0.0) -> None:
        require(0 <= sigma_min < 1, f"sigma_min must be in [0, 1), not {sigma_min}.")
        self.sigma_min = sigma_min

    def schedule(self, t: Tensor) -> Schedule:
        slope = torch.full_like(t, 1 - self.sigma_min)
        return Schedule(1 - t, self.sigma_min + slope * t, torch.full_like(t, -1), slope)

    def time_at(self, noise_ratio: Tensor) -> Tensor:
        return (1 - 1 / (noise_ratio.double() + 1 - self.sigma_min)).clamp(min=0)


class Trigonometric(AffinePath):
    """alpha = cos(pi t / 2), sigma = sin(pi t / 2)."""

    def schedule(self, t: Tensor) -> Schedule:
        rate = math.pi / 2
        alpha, sigma = torch.sin(rate * (1 - t)), torch.sin(rate * t)  # exact zeros at the ends
        return Schedule(alpha, sigma, -rate * sigma, rate * alpha)


class VarianceExploding(AffinePath):
    """alpha = 1, sigma = sigma_max t^power.

    Power 1/2 is Gaussian diffusion, with sigma_max as its sigma_q. Power 1 is EDM's path.
    """

    explodes = True
    default_grid = "karras"

    def __init__(self, power: float, sigma_max: float = 80.0, sigma_min: float = 0.002) -> None:
        require(power > 0, f"The path's power must be positive, not {power}.")
        require(0 < sigma_min < sigma_max, "The path needs 0 < sigma_min < sigma_max.")
        self.power = power
        self.sigma_max = sigma_max
        self.t_min = (sigma_min / sigma_max) ** (1 / power)

    def schedule(self, t: Tensor) -> Schedule:
        sigma = self.sigma_max * t**self.power
        d_sigma = self.sigma_max * self.power * t ** (self.power - 1)
        return Schedule(torch.ones_like(t), sigma, torch.zeros_like(t), d_sigma)

    def time_at(self, noise_ratio: Tensor) -> Tensor:
        return (noise_ratio.double() / self.sigma_max).pow(1 / self.power).clamp(max=1)

    def time_input(self, t: Tensor) -> Tensor:
        return 1 - t.log() / math.log(self.t_min)  # linear in log sigma


class VariancePreserving(AffinePath):
    """alpha = sqrt(abar), sigma = sqrt(1 - abar), where abar = prod(1 - beta).

    Entry i of the table lies at t = (i + 1) / len(betas). A monotone cubic joins the values
    of log abar, so that the derivatives exist between them.
    """

    default_grid = "quadratic"  # sigma grows like sqrt(t) at first

    def __init__(self, betas: Sequence[float] | Tensor) -> None:
        from scipy.interpolate import PchipInterpolator  # slow to import

        betas = torch.as_tensor(betas, dtype=torch.float64)
        require(((betas > 0) & (betas < 1)).all(), "Every beta must lie between 0 and 1.")
        log_abar = torch.cat([betas.new_zeros(1), torch.log1p(-betas).cumsum(0)])
        self.cubics = torch.from_numpy(PchipInterpolator(range(len(log_abar)), log_abar).c.T.copy())
        self._copies: dict[torch.device, Tensor] = {}  # a copy at each step would stall a GPU
        self.t_min = 1 / len(betas)
        if self.noise_ratio(1.0) > MAX_NOISE_RATIO:
            self.t_max = float(self.time_at(torch.tensor(MAX_NOISE_RATIO)))

    def schedule(self, t: Tensor) -> Schedule:
        length = len(self.cubics)
        if t.device not in self._copies:
            self._copies[t.device] = self.cubics.to(t.device)
        position = t.double() * length
        index = position.floor().clamp(0, length - 1)
        u = position - index
        a, b, c, d = self._copies[t.device][index.long()].unbind(-1)
        log_abar = ((a * u + b) * u + c) * u + d
        d_log_abar = ((3 * a * u + 2 * b) * u + c) * length
        alpha, sigma = (log_abar / 2).exp(), torch.expm1(log_abar).abs().sqrt()
        d_alpha = alpha * d_log_abar / 2
        return Schedule(alpha, sigma, d_alpha, -alpha * d_alpha / sigma)


def linear_betas(start: float = 1e-4, end: float = 0.02, length: int = 1000) -> VariancePreserving:
    """DDPM's schedule (Ho et al., section 4)."""
    return VariancePreserving(torch.linspace(start, end, length, dtype=torch.float64))


def cosine_betas(offset: float = 0.008, length: int = 1000) -> VariancePreserving:
    """The cosine schedule (Nichol and Dhariwal, eq. 17)."""
    t = torch.linspace(0, 1, length + 1, dtype=torch.float64)
    abar = torch.cos((t + offset) / (1 + offset) * math.pi / 2) ** 2
    return VariancePreserving((1 - abar[1:] / abar[:-1]).clamp(max=0.999))
