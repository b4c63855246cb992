"""The exact denoiser of a Gaussian mixture or a point set, with a Gaussian base."""

import math

import torch
from torch import Generator, Tensor

from driftlab.process.denoiser import Denoiser, Time, as_time
from driftlab.process.paths import AffinePath
from driftlab.process.targets import Data


class GaussianMixture:
    """Isotropic components with `means` of shape (components, ...). Zero std gives points."""

    def __init__(
        self, means: Tensor, stds: Tensor | float = 0.0, weights: Tensor | None = None
    ) -> None:
        self.shape = tuple(means.shape[1:])
        self.means = means.double().flatten(1)
        self.stds = torch.as_tensor(stds).to(self.means).expand(len(means))
        weights = torch.ones_like(self.stds) if weights is None else weights.to(self.means)
        self.weights = weights / weights.sum()

    def sample(self, count: int, generator: Generator | None = None) -> Tensor:
        component = torch.multinomial(self.weights, count, replacement=True, generator=generator)
        noise = torch.randn(count, self.means.shape[1], generator=generator, dtype=torch.float64)
        return (self.means[component] + self.stds[component, None] * noise).view(-1, *self.shape)

    def log_joint(self, x: Tensor, alpha: Tensor | float, sigma: Tensor | float) -> Tensor:
        """log p(component, alpha x0 + sigma x1 = x), of shape (batch, components)."""
        x = x.double().flatten(1)
        variance = (alpha * self.stds) ** 2 + sigma**2
        distance = (
            x.square().sum(1, keepdim=True)
            - 2 * alpha * (x @ self.means.T)
            + alpha**2 * self.means.square().sum(1)
        )
        normaliser = x.shape[1] * (2 * math.pi * variance).log()
        return self.weights.log() - (distance / variance + normaliser) / 2

    def log_density(self, x: Tensor, alpha: float = 1.0, sigma: float = 0.0) -> Tensor:
        return self.log_joint(x, alpha, sigma).logsumexp(1)


class ExactDenoiser(Denoiser):
    """Each component's linear estimate, weighted by its posterior probability."""

    def __init__(self, mixture: GaussianMixture, path: AffinePath) -> None:
        super().__init__(path)
        self.mixture = mixture
        if (mixture.stds == 0).any():  # a point's velocity is infinite where sigma = 0
            self.t_min, self.t_max = Data().time_range(path)

    def endpoints(self, x: Tensor, t: Time) -> tuple[Tensor, Tensor]:
        means, variances = self.mixture.means, self.mixture.stds**2
        schedule = self.affine_path.schedule(as_time(t).to(x.device).reshape(-1, 1))
        alpha, sigma, flat = schedule.alpha, schedule.sigma, x.double().flatten(1)
        posterior = self.mixture.log_joint(x, alpha, sigma).softmax(1)
        gain = posterior / (alpha**2 * variances + sigma**2)

        def weighted_residual(weight: Tensor) -> Tensor:
            """The sum over components of weight (x - alpha mean)."""
            return weight.sum(1, keepdim=True) * flat - alpha * (weight @ means)

        x0 = posterior @ means + alpha * weighted_residual(gain * variances)
        x1 = sigma * weighted_residual(gain)
        return x0.to(x).view_as(x), x1.to(x).view_as(x)
