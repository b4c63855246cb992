"""A solver fitted to one model, with no gradients and no data.

Each step is a weighted sum of the current point and all the model's outputs so far, with one
weight for each frequency band. The weights are least-squares fits to accurate trajectories.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from driftlab.errors import DriftlabError, require
from driftlab.process.denoiser import Denoiser, Offer, Time, Wrapper
from driftlab.samplers.bands import Bands
from driftlab.samplers.multistep import UniPC
from driftlab.samplers.ode import Midpoint
from driftlab.samplers.sampler import Noise, Sampler

MAX_STEPS = 30  # beyond this an ordinary solver has converged, and the fit has too few samples
RIDGE = 1e-11


class Trajectories(NamedTuple):
    times: Tensor  # (steps + 1,)
    states: Tensor  # (steps + 1, batch, ...)
    outputs: Tensor  # (steps, batch, ...)


def fitting_count(shape: Sequence[int]) -> int:
    """How many trajectories to fit on: sixteen CIFAR-10 images' worth of values."""
    return min(max(16 * 3 * 32 * 32 // math.prod(shape), 8), 2048)


def _output(denoiser: Denoiser, x: Tensor, t: Time) -> Tensor:
    return denoiser.endpoints(x, t)[0] if denoiser.is_affine else denoiser.velocity(x, t)


class _Recorder(Wrapper):
    def __init__(self, inner: Denoiser) -> None:
        super().__init__(inner)
        self.outputs: dict[Time, Tensor] = {}

    def endpoints(self, x: Tensor, t: Time) -> tuple[Tensor, Tensor]:
        self.outputs[t], x1 = self.inner.endpoints(x, t)
        return self.outputs[t], x1

    def velocity(self, x: Tensor, t: Time) -> Tensor:
        self.outputs[t] = self.inner.velocity(x, t)
        return self.outputs[t]


@torch.no_grad()
def accurate_trajectories(
    denoiser: Denoiser, x1: Tensor, steps: int = 2 * MAX_STEPS
) -> Trajectories:
    grid = denoiser.path.default_grid.replace("uniform", "quadratic")
    solver = UniPC(steps=steps, order=3, grid=grid) if denoiser.is_affine else Midpoint(steps=steps)
    recorder, times = _Recorder(denoiser), solver.times(denoiser)
    states = torch.stack(list(solver.trajectory(recorder, x1)))
    require(states.isfinite().all(), "The model's trajectories are not finite: nothing to fit.")
    outputs = torch.stack([recorder.outputs[t] for t in times[:-1]])
    return Trajectories(torch.tensor(times, dtype=torch.float64), states, outputs)


def _least_squares(gram: Tensor, overlap: Tensor) -> Tensor:
    scale = gram.diagonal().clamp(min=1e-30).rsqrt()
    ridge = RIDGE * torch.eye(len(gram)).to(gram)
    return scale * torch.linalg.solve(gram * scale * scale[:, None] + ridge, overlap * scale)


def _choose_nodes(denoiser: Denoiser, accurate: Trajectories, steps: int) -> list[int]:
    """Indices into the accurate grid, by coordinate descent on what each step cannot explain."""
    last = len(accurate.outputs)
    vectors = torch.cat([accurate.states, accurate.outputs]).flatten(1).double()
    gram = (vectors @ vectors.T).cpu()
    scales = [denoiser.path.end_scale(t) for t in accurate.times.tolist()]

    @cache
    def residual(nodes: tuple[int, ...]) -> float:
        *visited, goal = nodes
        known = [visited[-1], *(last + 1 + node for node in visited)]
        overlap = gram[known, goal]
        explained = overlap @ _least_squares(gram[known][:, known], overlap)
        return float(gram[goal, goal] - explained) / scales[goal] ** 2

    def cost(nodes: list[int]) -> float:
        return sum(residual(tuple(nodes[: k + 2])) for k in range(steps))

    nodes = [k * last // steps for k in range(steps + 1)]
    for _ in range(20):
        before = nodes
        for k in range(1, steps):
            between = range(nodes[k - 1] + 1, nodes[k + 1])
            nodes = min(([*nodes[:k], node, *nodes[k + 1 :]] for node in between), key=cost)
        if nodes == before:
            break
    return nodes


def _weighted_sum(bands: Bands, weights: Tensor, terms: Tensor) -> Tensor:
    return bands.merge((weights.to(terms)[:, None, bands.index] * terms).sum(0))


@dataclass(kw_only=True)
class Fitted(Sampler):
    """`fit` returns the copy that can sample. Models and commands call it for you."""

    weights: Sequence[Tensor] | None = field(default=None, repr=False)  # (terms, bands) a step

    clip: bool = False  # it is fitted to the flow itself

    default_steps = 10
    needs = (Offer.VELOCITY,)

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.grid is None or self.weights, "sampler=fitted chooses its own grid.")

    def spaced(self, denoiser: Denoiser, steps: int, spacing: str | None) -> list[float]:
        require(steps <= MAX_STEPS, f"sampler=fitted takes {MAX_STEPS} steps at most. Use unipc.")
        return super().spaced(denoiser, steps, spacing)

    @torch.no_grad()
    def fit(self, denoiser: Denoiser, accurate: Trajectories) -> "Fitted":
        """Each step is fitted on the solver's own points, so it also mends the earlier ones."""
        nodes = _choose_nodes(denoiser, accurate, len(self.times(denoiser)) - 1)
        times, x = accurate.times[nodes].tolist(), accurate.states[0]
        bands, outputs, weights = Bands(x), [], []
        for t, node in zip(times, nodes[1:], strict=False):
            outputs.append(bands.split(_output(denoiser, x, t)))
            terms, goal = (
                torch.stack([bands.split(x), *outputs]),
                bands.split(accurate.states[node]),
            )
            columns = []
            for band in range(bands.count):
                known = terms[..., bands.index == band].flatten(1)
                columns.append(
                    _least_squares(known @ known.T, known @ goal[:, bands.index == band].flatten())
                )
            weights.append(torch.stack(columns, dim=1).cpu())
            x = _weighted_sum(bands, weights[-1], terms)
        return self.with_fit(times, weights)

    def with_fit(self, times: Sequence[float], weights: Sequence[Tensor]) -> "Fitted":
        return replace(self, steps=None, nfe=None, grid=times, weights=weights)

    def solve(
        self, denoiser: Denoiser, x: Tensor, times: Sequence[float], noise: Noise = torch.randn_like
    ) -> Iterator[Tensor]:
        if self.weights is None:
            raise DriftlabError("This solver is not fitted yet: call its fit method first.")
        bands, outputs = Bands(x), []
        for t, weights in zip(times, self.weights, strict=False):
            outputs.append(bands.split(_output(denoiser, x, t)))
            x = _weighted_sum(bands, weights, torch.stack([bands.split(x), *outputs]))
            yield x
