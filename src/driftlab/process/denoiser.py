"""All that a sampler sees of a model, and the wrapper that clips it."""

import enum
from collections.abc import Iterable

import torch
from torch import Tensor

from driftlab.process.paths import AffinePath, Path, combine, per_sample
from driftlab.runtime.errors import DriftlabError

Time = float | Tensor  # one time for the whole batch, or one a sample


def as_time(t: Time) -> Tensor:
    """Coefficients are worked out in float64, and meet the batch only once they are final."""
    return torch.as_tensor(t, dtype=torch.float64)


class Offer(enum.Enum):
    VELOCITY = "a velocity"
    ENDPOINTS = "estimates of x0 and x1"
    SCORE = "a score"
    JUMP = "a jump to data"
    MEAN_VELOCITY = "a mean velocity"


class Denoiser:
    """A subclass defines `endpoints`, from which the rest follows, or else `velocity` alone."""

    calls_per_evaluation = 1
    shift = 1.0  # multiplies sigma / alpha at the times of training and of grids
    is_approximate = False  # by design, as in inpainting, so that fresh noise mends its errors

    def __init__(self, path: Path) -> None:
        self.path = path
        self.t_min, self.t_max, self.default_grid = path.t_min, path.t_max, path.default_grid
        # What this denoiser does not offer, each with the reason that a refusal gives.
        self.lacks = {Offer.JUMP: "only a consistency model learns one"}
        self.lacks[Offer.MEAN_VELOCITY] = "only method=meanflow learns one"
        self.is_affine = isinstance(path, AffinePath)
        if not self.is_affine:
            reason = "its path is not of the form alpha x0 + sigma x1"
            self.lacks |= {Offer.ENDPOINTS: reason, Offer.SCORE: reason}

    def require(self, needs: Iterable[Offer], user: str) -> None:
        for need in needs:
            if need in self.lacks:
                raise DriftlabError(
                    f"{user} needs {need.value}, which this model does not offer: "
                    f"{self.lacks[need]}."
                )

    @property
    def affine_path(self) -> AffinePath:
        if not isinstance(self.path, AffinePath):
            raise DriftlabError(
                f"{type(self.path).__name__} has no alpha and sigma, which this setting needs."
            )
        return self.path

    def shifted(self, t: Tensor) -> Tensor:
        """Towards noise, by less and less as t_max comes near (Esser et al., eq. 23)."""
        if self.shift == 1:
            return t
        if not self.is_affine:
            return self.shift * t / (1 + (self.shift - 1) * t / self.t_max)
        alpha, sigma, _, _ = self.affine_path.schedule(t)
        least = 1 / self.affine_path.noise_ratio(self.t_max)
        signal_ratio = least + (alpha / sigma - least) / self.shift
        return self.affine_path.time_at(1 / signal_ratio).clamp(self.t_min, self.t_max)

    @property
    def lowest_time(self) -> float:
        """Of training and of every named grid, so an adaptive solver must stop there too."""
        return float(self.shifted(as_time(self.t_min)))

    def endpoints(self, x: Tensor, t: Time) -> tuple[Tensor, Tensor]:
        """E[x0 | x_t = x] and E[x1 | x_t = x]."""
        raise NotImplementedError

    def velocity(self, x: Tensor, t: Time) -> Tensor:
        """dx/dt = alpha' E[x0 | x] + sigma' E[x1 | x]."""
        _, _, d_alpha, d_sigma = self.affine_path.schedule(as_time(t))
        x0, x1 = self.endpoints(x, t)
        return combine(d_alpha, x0, d_sigma, x1)

    def mean_velocity(self, x: Tensor, t: Time, r: Time) -> Tensor:
        """(x_t - x_r) / (t - r), along the flow."""
        raise NotImplementedError

    def score(self, x: Tensor, t: Time) -> Tensor:
        """Tweedie's formula: grad log p_t(x) = -E[x1 | x] / sigma."""
        self.require([Offer.SCORE], "Tweedie's formula")
        sigma = self.affine_path.schedule(as_time(t)).sigma
        return -self.endpoints(x, t)[1] / per_sample(sigma, x)


class Wrapper(Denoiser):
    """Offers what the denoiser inside it offers."""

    def __init__(self, inner: Denoiser) -> None:
        super().__init__(inner.path)
        self.inner = inner
        self.t_min, self.t_max, self.lacks = inner.t_min, inner.t_max, inner.lacks
        self.calls_per_evaluation = inner.calls_per_evaluation
        self.default_grid = inner.default_grid
        self.is_approximate, self.shift = inner.is_approximate, inner.shift

    def mean_velocity(self, x: Tensor, t: Time, r: Time) -> Tensor:
        return self.inner.mean_velocity(x, t, r)


class Clipped(Wrapper):
    """Holds the estimate of x0 in [-1, 1], and moves that of x1 so that the two still give x."""

    def endpoints(self, x: Tensor, t: Time) -> tuple[Tensor, Tensor]:
        x0, x1 = self.inner.endpoints(x, t)
        alpha, sigma, _, _ = self.affine_path.schedule(as_time(t))
        # Clipping must not pass off an overflow as a white or black pixel.
        clipped = torch.where(x0.isfinite(), x0.clamp(-1, 1), torch.nan)
        signal_ratio = torch.where(sigma > 0, alpha / sigma, 0)
        return clipped, x1 + per_sample(signal_ratio, x) * (x0 - clipped)
