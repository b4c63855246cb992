"""Distances between two sets of features."""

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.image.kid import poly_kernel


class Moments(Metric):
    """The mean and covariance of a stream of features, summed over ranks by `compute`."""

    full_state_update = False
    count: Tensor
    total: Tensor
    outer: Tensor

    def __init__(self, size: int, over_ranks: bool = True) -> None:
        super().__init__(sync_on_compute=over_ranks)
        for name, shape in {"count": (), "total": (size,), "outer": (size, size)}.items():
            self.add_state(name, torch.zeros(shape, dtype=torch.float64), dist_reduce_fx="sum")

    def update(self, features: Tensor) -> None:
        features = features.double()
        self.count += len(features)
        self.total += features.sum(0)
        self.outer.addmm_(features.T, features)

    def compute(self) -> tuple[Tensor, Tensor]:
        mean = self.total / self.count
        return mean, (self.outer - self.count * mean.outer(mean)) / (self.count - 1)

    def mean_and_covariance(self) -> tuple[Tensor, Tensor]:
        mean, covariance = self.compute()  # torchmetrics squeezes a single feature to a scalar
        return mean.view_as(self.total), covariance.view_as(self.outer)


def covariance_factor(covariance: Tensor) -> Tensor:
    """F with F F^T = covariance, and no more columns than its rank."""
    values, vectors = torch.linalg.eigh(covariance)
    kept = values > values[-1] * 1e-13
    return vectors[:, kept] * values[kept].sqrt()


def frechet_distance(mean: Tensor, covariance: Tensor, other_mean: Tensor, factor: Tensor) -> float:
    """|m1 - m2|^2 + tr(C1 + C2 - 2 (C1 C2)^(1/2)), given the factor F of C2.

    C1 C2 is not symmetric, but F^T C1 F is, and has the same eigenvalues.
    """
    values = torch.linalg.eigvalsh(factor.T @ covariance @ factor)
    cross = values[values > values[-1:] * 1e-15].sqrt().sum() if len(values) else 0
    traces = covariance.trace() + factor.square().sum()
    return max(float((mean - other_mean).square().sum() + traces - 2 * cross), 0.0)


def kernel_distance(x: Tensor, y: Tensor) -> float:
    """The unbiased squared MMD under the kernel (x . y / size + 1)^3 (Binkowski et al.)."""

    def mean_kernel(a: Tensor, b: Tensor) -> Tensor:
        total = sum(poly_kernel(rows, b).sum() for rows in a.split(512))
        if a is not b:
            return torch.as_tensor(total) / (len(a) * len(b))
        diagonal = (a.square().mean(1) + 1).pow(3).sum()
        return (total - diagonal) / (len(a) * (len(a) - 1))

    x, y = x.to(torch.float64, copy=True), y.to(torch.float64, copy=True)
    return float(mean_kernel(x, x) + mean_kernel(y, y) - 2 * mean_kernel(x, y))


def wasserstein_distance(x: Tensor, y: Tensor) -> float:
    """The exact W1 between two sets of the same size."""
    cost = torch.cdist(x.double(), y.double()).cpu().numpy()
    return float(cost[linear_sum_assignment(cost)].mean())
