"""A solver fitted to one model, with no gradients and no data.

Each step is a weighted sum of the current point and all the model's outputs so far, with one
weight for each frequency band. The weights are least-squares fits to accurate trajectories.
The flow is nearly linear at its start, so a first step is taken before any network call.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor

from driftlab.process.denoiser import Denoiser, Offer
from driftlab.runtime.errors import DriftlabError, require
from driftlab.samplers.bands import Bands
from driftlab.samplers.sampler import Noise, Recall, Sampler
from driftlab.samplers.trajectories import (
    ACCURATE_STEPS,
    Trajectories,
    accurate_solver,
    accurate_trajectories,
    output_of,
)

MAX_STEPS = ACCURATE_STEPS // 2  # by then an ordinary solver has converged
RIDGE = 1e-11
LAST_STEP_WEIGHT = 2  # no later call mends its error, which shows as blur and speckle


class Fit(NamedTuple):
    call_times: Tensor  # (steps,)
    mean_output: Tensor  # at the start, where it stands in for a network call
    weights: Tensor  # (steps + 1, steps + 2, bands): of x, the mean output, and each output


def _least_squares(gram: Tensor, overlap: Tensor) -> Tensor:
    """In each band at once."""
    scale = gram.diagonal(dim1=1, dim2=2).clamp(min=1e-30).rsqrt()
    scaled = gram * scale[:, None] * scale[..., None] + RIDGE * torch.eye(gram.shape[1]).to(gram)
    return scale * torch.linalg.solve(scaled, overlap * scale)


def _shifted(nodes: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
    """The grids in which one node has moved by one, alone or with all those on one side of it."""
    calls = len(nodes) - 1
    for k in range(calls):
        for moved in (range(k, k + 1), range(k + 1), range(k, calls)):
            for shift in (-1, 1):
                grid = tuple(node + shift * (i in moved) for i, node in enumerate(nodes))
                if all(a < b for a, b in pairwise((-1, *grid))):
                    yield grid


def _choose_nodes(denoiser: Denoiser, accurate: Trajectories, steps: int) -> tuple[int, ...]:
    """Where on the accurate grid to call the network and to end, so that least goes unexplained."""
    last, bands = len(accurate.outputs), Bands(accurate.states[0])
    scales = map(denoiser.path.end_scale, accurate.times.tolist())
    states = [x / scale for x, scale in zip(accurate.states, scales, strict=True)]
    mean = accurate.outputs[0].mean(0).expand_as(states[0])
    gram = bands.gram(torch.stack([*map(bands.split, [*states, *accurate.outputs, mean])])).cpu()
    # An error counts for more in a band that has yet to grow, as the coarse ones have early on.
    energy = gram.diagonal(dim1=1, dim2=2)[:, : last + 1].clamp(min=1e-30)
    importance = (energy[:, -1:] / energy).sqrt()
    importance[:, -1] *= LAST_STEP_WEIGHT

    @cache
    def residual(nodes: tuple[int, ...]) -> float:
        *visited, goal = nodes
        known = [0, -1, *(last + 1 + node for node in visited)]
        overlap = gram[:, known, goal]
        explained = (overlap * _least_squares(gram[:, known][..., known], overlap)).sum(1)
        return float((energy[:, goal] - explained) @ importance[:, goal])

    def cost(nodes: tuple[int, ...]) -> float:
        return sum(residual(nodes[: k + 1]) for k in range(steps + 1))

    def descend(spans: int) -> tuple[int, ...]:
        nodes = tuple(k * last // spans for k in range(spans - steps, spans + 1))
        while (best := min(nodes, *_shifted(nodes), key=cost)) != nodes:
            nodes = best
        return nodes

    # A first call at the very start is a local minimum, so the search also begins past it.
    return min(descend(steps), descend(steps + 1), key=cost)


def _terms(bands: Bands, x: Tensor, outputs: list[Tensor]) -> Tensor:
    return torch.stack(torch.broadcast_tensors(bands.split(x), *outputs))


def _weighted_sum(bands: Bands, weights: Tensor, terms: Tensor) -> Tensor:
    return bands.merge((weights.to(terms)[: len(terms), None, bands.index] * terms).sum(0))


@dataclass(kw_only=True)
class Fitted(Sampler):
    """`fit` returns the copy that can sample. Models and commands call it for you."""

    fitted: Fit | None = field(default=None, repr=False)

    clip: bool = False  # it is fitted to the flow itself

    default_steps = 10
    needs = (Offer.VELOCITY,)

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.grid is None, "sampler=fitted chooses its own grid.")

    def spaced(self, denoiser: Denoiser, steps: int, spacing: str | None) -> list[float]:
        require(steps <= MAX_STEPS, f"sampler=fitted takes {MAX_STEPS} steps at most. Use unipc.")
        times = super().spaced(denoiser, steps, spacing)
        if self.fitted is None:
            return times
        return [times[0], *self.fitted.call_times[1:].tolist(), times[-1]]

    def trials(self, shape: Sequence[int]) -> int:
        """Sixteen CIFAR-10 images' worth of values."""
        return 0 if self.fitted else min(max(16 * 3 * 32 * 32 // math.prod(shape), 8), 2048)

    def evaluations_to_prepare(self, denoiser: Denoiser) -> int:
        return accurate_solver(denoiser).evaluations(denoiser) + self.evaluations(denoiser)

    def prepared(self, denoiser: Denoiser, x1: Tensor, recall: Recall) -> "Fitted":
        def fit() -> dict[str, Tensor]:
            accurate = recall(  # shared by the fits of every length
                f"{self.clip}-trajectories", lambda: accurate_trajectories(denoiser, x1)._asdict()
            )
            times, states, outputs = map(accurate.__getitem__, Trajectories._fields)
            fitted = self.fit(denoiser, Trajectories(times, states.to(x1), outputs.to(x1))).fitted
            assert fitted
            return fitted._asdict()

        return replace(self, fitted=Fit(**recall(f"{self.clip}-{self.evaluations(denoiser)}", fit)))

    @torch.no_grad()
    def fit(self, denoiser: Denoiser, accurate: Trajectories) -> "Fitted":
        """Each step is fitted on the solver's own points, so it also mends the earlier ones."""
        steps = len(self.times(denoiser)) - 1
        nodes, x = _choose_nodes(denoiser, accurate, steps), accurate.states[0]
        bands, mean = Bands(x), accurate.outputs[0].mean(0, keepdim=True)
        weights = torch.zeros(steps + 1, steps + 2, bands.count, dtype=torch.float64)
        outputs = [bands.split(mean)]
        for step, node in enumerate(nodes):
            terms = _terms(bands, x, outputs)
            gram = bands.gram(torch.cat([terms, bands.split(accurate.states[node])[None]])).cpu()
            weights[step, : len(terms)] = _least_squares(gram[:, :-1, :-1], gram[:, :-1, -1]).T
            x = _weighted_sum(bands, weights[step], terms)
            if step < steps:
                outputs.append(bands.split(output_of(denoiser, x, float(accurate.times[node]))))
        return replace(self, fitted=Fit(accurate.times[list(nodes[:-1])], mean, weights))

    def solve(
        self, denoiser: Denoiser, x: Tensor, times: Sequence[float], noise: Noise = torch.randn_like
    ) -> Iterator[Tensor]:
        if self.fitted is None:
            raise DriftlabError("This solver is not fitted yet: call its fit method first.")
        call_times, mean, weights = self.fitted
        bands = Bands(x)
        outputs = [bands.split(mean.to(x))]
        x = _weighted_sum(bands, weights[0], _terms(bands, x, outputs))
        for t, step_weights in zip(call_times.tolist(), weights[1:], strict=True):
            outputs.append(bands.split(output_of(denoiser, x, t)))
            x = _weighted_sum(bands, step_weights, _terms(bands, x, outputs))
            yield x
