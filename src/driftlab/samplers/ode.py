"""General ODE solvers. They need only a velocity, and run in either direction."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor

from driftlab.process import Denoiser, Offer
from driftlab.runtime.errors import DriftlabError, require
from driftlab.samplers.ancestral import ddim_mean
from driftlab.samplers.sampler import Noise, Sampler

Field = Callable[[Tensor, float], Tensor]


def landing_step(denoiser: Denoiser, x: Tensor, t: float, s: float) -> Tensor:
    """One call that ends below t_min, where the velocity may be infinite."""
    if Offer.ENDPOINTS in denoiser.lacks:
        return x + (s - t) * denoiser.velocity(x, t)
    return ddim_mean(denoiser, x, t, s)


@dataclass(kw_only=True)
class RungeKutta(Sampler):
    needs = (Offer.VELOCITY,)

    @abstractmethod
    def step(self, velocity: Field, x: Tensor, t: float, s: float) -> Tensor: ...

    def solve(
        self, denoiser: Denoiser, x: Tensor, times: Sequence[float], noise: Noise = torch.randn_like
    ) -> Iterator[Tensor]:
        for t, s in pairwise(times):
            if s < denoiser.t_min:
                x = landing_step(denoiser, x, t, s)
            else:
                x = self.step(denoiser.velocity, x, t, s)
            yield x


class Euler(RungeKutta):
    def step(self, velocity: Field, x: Tensor, t: float, s: float) -> Tensor:
        return x + (s - t) * velocity(x, t)


class TwoStage(RungeKutta):
    default_steps = 10

    def steps_within(self, evaluations: int, denoiser: Denoiser) -> int:
        return (evaluations + (denoiser.t_min > 0)) // 2  # a landing step costs one call

    def evaluations(self, denoiser: Denoiser) -> int:
        return sum(1 if s < denoiser.t_min else 2 for s in self.times(denoiser)[1:])


class Midpoint(TwoStage):
    def step(self, velocity: Field, x: Tensor, t: float, s: float) -> Tensor:
        return x + (s - t) * velocity(x + (s - t) / 2 * velocity(x, t), (t + s) / 2)


class Heun(TwoStage):
    def step(self, velocity: Field, x: Tensor, t: float, s: float) -> Tensor:
        slope = velocity(x, t)
        return x + (s - t) / 2 * (slope + velocity(x + (s - t) * slope, s))


def integrate(field: Field, x: Tensor, times: Sequence[float], tolerance: float) -> Tensor:
    """Dormand-Prince, holding every sample of the batch to the tolerance. One state a time."""
    from torchdiffeq import odeint  # slow to import

    low, high = min(times), max(times)

    def derivative(t: Tensor, state: Tensor) -> Tensor:
        return field(state, min(max(float(t), low), high))

    def worst_sample(error: Tensor) -> Tensor:
        return error.square().flatten(1).mean(1).max().sqrt()

    grid = torch.tensor(times, dtype=torch.float64, device=x.device)
    options = {"norm": worst_sample, "step_t": grid[-1:]}  # step_t: do not overshoot the end
    try:
        return odeint(
            derivative, x, grid, rtol=tolerance, atol=tolerance, method="dopri5", options=options
        )
    except AssertionError as error:
        raise DriftlabError("dopri5 failed: the model's velocity is not finite.") from error


@dataclass(kw_only=True)
class Dopri5(Sampler):
    """Chooses its own steps. The grid only says at which times a trajectory is reported."""

    tolerance: float = 1e-5
    clip: bool = False  # clipping puts kinks in the velocity, which cost steps

    default_steps = 20
    needs_float32 = True  # it would take bf16's rounding for its own error
    needs = (Offer.VELOCITY,)

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.tolerance > 0, f"sampler.tolerance must be positive, not {self.tolerance}.")
        require(
            not (self.steps or self.nfe),
            "dopri5 chooses its own steps: set sampler.tolerance, not sampler.steps or nfe.",
        )

    def evaluations(self, denoiser: Denoiser) -> int:
        return 150  # a typical count, since the true one depends on the model

    def solve(
        self, denoiser: Denoiser, x: Tensor, times: Sequence[float], noise: Noise = torch.randn_like
    ) -> Iterator[Tensor]:
        lowest = min(denoiser.lowest_time, max(times[-2], denoiser.t_min))  # a given grid may go on
        inside = list(dict.fromkeys(max(t, lowest) for t in times))
        states = list(integrate(denoiser.velocity, x, inside, self.tolerance))
        if times[-1] < lowest:
            landed = landing_step(denoiser, states[-1], lowest, times[-1])
            states[len(times) - 1 :] = [landed]
        yield from states[1:]
