"""The flow run backwards, from data to the base, and the log-likelihood that comes with it."""

import math

import torch
from torch import Tensor

from driftlab.process import AffinePath, Base, Denoiser, Gaussian, Offer
from driftlab.runtime.errors import DriftlabError
from driftlab.samplers.ode import integrate
from driftlab.samplers.sampler import Noise

MAX_EXACT_DIMENSION = 16  # the exact divergence costs one backward pass a dimension


def _signal_at_the_start(denoiser: Denoiser) -> float:
    path = denoiser.path
    return path.at(denoiser.lowest_time)[0] if isinstance(path, AffinePath) else 1.0


@torch.no_grad()
def invert(denoiser: Denoiser, x0: Tensor, tolerance: float = 1e-5) -> Tensor:
    """The unit-scale base draws that the flow carries to x0."""
    denoiser.require([Offer.VELOCITY], "Inversion")
    span = [denoiser.lowest_time, denoiser.t_max]
    end = integrate(denoiser.velocity, x0 * _signal_at_the_start(denoiser), span, tolerance)[-1]
    return end / denoiser.path.end_scale(denoiser.t_max)


def likelihood_base(denoiser: Denoiser, base: Base) -> Gaussian:
    """The base, if this model has a likelihood at all."""
    denoiser.require([Offer.VELOCITY], "Likelihood")
    if not isinstance(base, Gaussian):
        raise DriftlabError(
            f"Likelihood needs a base with a density everywhere, and {type(base).__name__} has "
            "none: a point that flows to just outside it would score minus infinity."
        )
    return base


@torch.no_grad()
def log_likelihood(
    denoiser: Denoiser,
    base: Base,
    x0: Tensor,
    tolerance: float = 1e-5,
    noise: Noise = torch.randn_like,
) -> Tensor:
    """log p(x0) = log q(x1) + the integral of div(dx/dt), in nats a sample.

    The divergence is exact in low dimension, and otherwise Hutchinson's unbiased estimate.
    """
    gaussian = likelihood_base(denoiser, base)
    dimension = x0[0].numel()
    if dimension <= MAX_EXACT_DIMENSION:
        probes = [axis.expand(len(x0), -1) for axis in torch.eye(dimension).to(x0)]
    else:
        probes = [noise(x0).sign().flatten(1)]

    def velocity_and_divergence(state: Tensor, t: float) -> Tensor:
        with torch.enable_grad():
            x = state[:, :-1].detach().requires_grad_()
            velocity = denoiser.velocity(x.reshape(x0.shape), t).flatten(1)
            divergence = sum(
                (torch.autograd.grad(velocity, x, probe, retain_graph=True)[0] * probe).sum(1)
                for probe in probes
            )
        # Per dimension, so that the tolerance means the same for it as for x.
        return torch.column_stack([velocity.detach(), torch.as_tensor(divergence) / dimension])

    start_scale, end_scale = _signal_at_the_start(denoiser), denoiser.path.end_scale(denoiser.t_max)
    start = torch.column_stack([x0.flatten(1) * start_scale, x0.new_zeros(len(x0))])
    span = [denoiser.lowest_time, denoiser.t_max]
    end = integrate(velocity_and_divergence, start, span, tolerance)[-1].double()
    log_volume = dimension * (end[:, -1] + math.log(start_scale / end_scale))
    return gaussian.log_density(end[:, :-1] / end_scale) + log_volume
