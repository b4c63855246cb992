"""Denoisers that redraw part of an item, or start from a noised one."""

import torch
from torch import Tensor

from driftlab.process.denoiser import Denoiser, Offer, Time, Wrapper, as_time
from driftlab.process.paths import AffinePath, combine, per_sample

LAST_TIME = 1e-3  # the pull towards the known values is infinite at t = 0
DAMPING = 0.02


class StartingAt(Wrapper):
    """Its grids begin where sigma / (alpha + sigma) is `strength` (SDEdit, Meng et al.)."""

    def __init__(self, inner: Denoiser, strength: float) -> None:
        super().__init__(inner)
        t = strength
        if isinstance(self.path, AffinePath):
            t = float(self.path.time_at(as_time(strength) / (1 - strength)))
        self.t_max = min(max(t, 1.01 * self.t_min), self.t_max)

    def endpoints(self, x: Tensor, t: Time) -> tuple[Tensor, Tensor]:
        return self.inner.endpoints(x, t)

    def velocity(self, x: Tensor, t: Time) -> Tensor:
        return self.inner.velocity(x, t)


def noised(denoiser: Denoiser, x0: Tensor, x1: Tensor) -> Tensor:
    """x0 at the denoiser's first time, at the unit scale that a sampler takes."""
    t = x0.new_full((len(x0),), denoiser.t_max, dtype=torch.float64)
    return denoiser.path.interpolate(x0, x1, t)[0] / denoiser.path.end_scale(denoiser.t_max)


class Replaced(Wrapper):
    """Inpainting in which the known values simply take the place of their estimates."""

    def __init__(self, inner: Denoiser, known: Tensor, redraw: Tensor) -> None:
        super().__init__(inner)
        self.known, self.redraw, self.is_approximate = known, redraw, True
        self.t_min = max(self.t_min, LAST_TIME)
        self.lacks = self.lacks | {
            Offer.MEAN_VELOCITY: "a mask needs many steps (use sampler=auto)"
        }

    def estimate(self, x: Tensor, t: Time) -> tuple[Tensor, Tensor, Tensor]:
        """The model's own estimates of x0 and x1, and a better one of x0."""
        x0, x1 = self.inner.endpoints(x, t)
        return x0, x1, x0

    def endpoints(self, x: Tensor, t: Time) -> tuple[Tensor, Tensor]:
        x0, x1, better = self.estimate(x, t)
        better = torch.where(self.redraw, better, self.known)
        alpha, sigma, _, _ = self.affine_path.schedule(as_time(t))
        signal_ratio = torch.where(sigma > 0, alpha / sigma, 0)
        return better, combine(torch.ones_like(alpha), x1, signal_ratio, x0 - better)

    def velocity(self, x: Tensor, t: Time) -> Tensor:
        if self.is_affine:
            return super().velocity(x, t)
        towards_known = (x - self.known) / per_sample(as_time(t), x)
        return torch.where(self.redraw, self.inner.velocity(x, t), towards_known)


class Conditioned(Replaced):
    """Inpainting by the Gaussian approximation to E[x0 | x_t, known] (Rozet et al. 2024).

    Cov[x0 | x_t] is a multiple of the Jacobian J of E[x0 | x_t]. With r the error in the known
    values, one conjugate-gradient step moves the estimate by J^T r |r|^2 / (r . J^T r).
    """

    def __init__(self, inner: Denoiser, known: Tensor, redraw: Tensor) -> None:
        super().__init__(inner, known, redraw)
        self.calls_per_evaluation *= 2  # a backward pass costs about one call

    def estimate(self, x: Tensor, t: Time) -> tuple[Tensor, Tensor, Tensor]:
        with torch.enable_grad():
            x = x.detach().requires_grad_()
            x0, x1 = self.inner.endpoints(x, t)
            error = torch.where(self.redraw, 0, self.known - x0.detach())
            (pull,) = torch.autograd.grad(x0, x, error)
        x0, x1 = x0.detach(), x1.detach()
        size, overlap = ((error * other).flatten(1).sum(1) for other in (error, pull))
        # A network's Jacobian is noisy. So the step is damped by that of unit Gaussian data, and
        # no value moves further than such data could.
        alpha, sigma, _, _ = self.affine_path.schedule(as_time(t))
        variance = alpha**2 + sigma**2
        floor = DAMPING * per_sample(alpha / variance, size) * size + 1e-20
        step, reach = (
            size / (overlap.clamp(min=0) + floor),
            per_sample(3 * sigma / variance.sqrt(), x),
        )
        return x0, x1, x0 + (per_sample(step, x) * pull / reach).clamp(-1, 1) * reach
