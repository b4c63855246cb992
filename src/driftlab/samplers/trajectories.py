"""Accurate trajectories with the model's output at each point: what a solver is fitted to."""

from typing import NamedTuple

import torch
from torch import Tensor

from driftlab.process.denoiser import Denoiser, Time, Wrapper
from driftlab.runtime.errors import require
from driftlab.samplers.multistep import UniPC
from driftlab.samplers.ode import Midpoint
from driftlab.samplers.sampler import Sampler

ACCURATE_STEPS = 60


class Trajectories(NamedTuple):
    times: Tensor  # (steps + 1,)
    states: Tensor  # (steps + 1, batch, ...)
    outputs: Tensor  # (steps, batch, ...)


def output_of(denoiser: Denoiser, x: Tensor, t: Time) -> Tensor:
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


def accurate_solver(denoiser: Denoiser) -> Sampler:
    if not denoiser.is_affine:
        return Midpoint(steps=ACCURATE_STEPS)
    grid = denoiser.path.default_grid.replace("uniform", "quadratic")
    return UniPC(steps=ACCURATE_STEPS, order=3, grid=grid)


@torch.no_grad()
def accurate_trajectories(denoiser: Denoiser, x1: Tensor) -> Trajectories:
    solver, recorder = accurate_solver(denoiser), _Recorder(denoiser)
    times = solver.times(denoiser)
    states = torch.stack(list(solver.trajectory(recorder, x1)))
    require(states.isfinite().all(), "The model's trajectories are not finite: nothing to fit.")
    outputs = torch.stack([recorder.outputs[t] for t in times[:-1]])
    return Trajectories(torch.tensor(times, dtype=torch.float64), states, outputs)
