"""What a network predicts. Every target is a(t) x0 + b(t) x1, up to noise of mean zero."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor

from driftlab.process.batch import Batch
from driftlab.process.paths import MAX_NOISE_RATIO, MIN_NOISE_RATIO, AffinePath, combine, per_sample
from driftlab.runtime.errors import require


class Target(ABC):
    noisy: bool = False  # needs Batch.extra_noise
    preconditioned: bool = False

    def __init__(self, preconditioned: bool = False) -> None:
        """Preconditioned, the network learns only what no multiple of x_t already gives."""
        self.preconditioned = preconditioned

    @abstractmethod
    def coefficients(self, path: AffinePath, t: Tensor) -> tuple[Tensor, Tensor]:
        """a(t) and b(t)."""

    def value(self, path: AffinePath, batch: Batch) -> Tensor:
        """The regression target for a training batch."""
        a, b = self.coefficients(path, batch.t)
        return combine(a, batch.x0, b, batch.x1)

    def time_range(self, path: AffinePath) -> tuple[float, float]:
        """The times at which x_t and the target together determine x0 and x1."""
        return path.t_min, path.t_max


class Noise(Target):
    def coefficients(self, path: AffinePath, t: Tensor) -> tuple[Tensor, Tensor]:
        return torch.zeros_like(t), torch.ones_like(t)

    def time_range(self, path: AffinePath) -> tuple[float, float]:
        if path.noise_ratio(path.t_max) <= MAX_NOISE_RATIO:
            return path.t_min, path.t_max
        return path.t_min, float(path.time_at(torch.tensor(MAX_NOISE_RATIO)))


class Data(Target):
    def coefficients(self, path: AffinePath, t: Tensor) -> tuple[Tensor, Tensor]:
        return torch.ones_like(t), torch.zeros_like(t)

    def time_range(self, path: AffinePath) -> tuple[float, float]:
        return max(path.t_min, float(path.time_at(torch.tensor(MIN_NOISE_RATIO)))), path.t_max


class V(Target):
    """v = alpha x1 - sigma x0 (Salimans and Ho, section 4)."""

    def coefficients(self, path: AffinePath, t: Tensor) -> tuple[Tensor, Tensor]:
        alpha, sigma, _, _ = path.schedule(t)
        return -sigma, alpha


class Velocity(Target):
    def coefficients(self, path: AffinePath, t: Tensor) -> tuple[Tensor, Tensor]:
        _, _, d_alpha, d_sigma = path.schedule(t)
        return d_alpha, d_sigma


class PreviousStep(Target):
    """x_{t - dt} of the Markov chain that led to x_t."""

    noisy = True

    def __init__(self, dt: float = 1e-3) -> None:
        require(0 < dt < 1, f"dt must lie between 0 and 1, not {dt}.")
        super().__init__(preconditioned=True)  # it lies very near x_t
        self.dt = dt

    def coefficients(self, path: AffinePath, t: Tensor) -> tuple[Tensor, Tensor]:
        alpha, sigma, correlation = self._previous(path, t)
        return alpha, sigma * correlation

    def value(self, path: AffinePath, batch: Batch) -> Tensor:
        assert batch.extra_noise is not None
        _, sigma, correlation = self._previous(path, batch.t)
        spread = sigma * (1 - correlation**2).sqrt()
        return super().value(path, batch) + per_sample(spread, batch.x0) * batch.extra_noise

    def time_range(self, path: AffinePath) -> tuple[float, float]:
        return max(path.t_min, self.dt), path.t_max

    def _previous(self, path: AffinePath, t: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """alpha and sigma one step earlier, and the correlation of the noise then and now."""
        now, then = path.schedule(t), path.schedule((t - self.dt).clamp(min=0))
        return then.alpha, then.sigma, (now.alpha * then.sigma) / (then.alpha * now.sigma)
