"""What every sampler shares: its step budget, its grid, and the check of what it needs."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

import torch
from torch import Tensor

from driftlab.process import Denoiser, Offer
from driftlab.runtime.errors import require
from driftlab.runtime.options import Count, Flag
from driftlab.samplers.grids import time_grid

Noise = Callable[[Tensor], Tensor]  # a standard normal draw shaped like its argument
# (name, make): what `make` returns, perhaps as remembered from an earlier job.
Recall = Callable[[str, Callable[[], dict[str, Tensor]]], dict[str, Tensor]]


@dataclass(kw_only=True)
class Sampler(ABC):
    steps: Count | None = None
    nfe: Count | None = None  # a budget of network calls, in place of steps
    grid: str | Sequence[float] | None = None  # a spacing's name, or the times themselves
    clip: Flag = True  # whether a model of images should hold its estimates of x0 in range

    default_steps: ClassVar[int] = 50
    needs_float32: ClassVar[bool] = False

    def __post_init__(self) -> None:
        require(not (self.steps and self.nfe), "Give sampler.steps or sampler.nfe, not both.")
        for name, count in {"steps": self.steps, "nfe": self.nfe}.items():
            require(
                count is None or (isinstance(count, int) and count > 0),
                f"sampler.{name} must be a positive whole number, not {count!r}.",
            )
        if not isinstance(self.grid, str | None):
            falls = all(1 >= t > s >= 0 for t, s in pairwise(self.grid))
            require(falls and len(self.grid) > 1, "A grid's times must fall within [0, 1].")
            require(not (self.steps or self.nfe), "A grid of times sets the steps itself.")

    @property
    @abstractmethod
    def needs(self) -> tuple[Offer, ...]: ...

    @abstractmethod
    def solve(
        self, denoiser: Denoiser, x: Tensor, times: Sequence[float], noise: Noise = torch.randn_like
    ) -> Iterator[Tensor]:
        """From x at times[0], yield the state at each later time."""

    def chosen_for(self, denoiser: Denoiser) -> "Sampler":
        """The solver that does the work."""
        return self

    def for_a_quick_look(self) -> "Sampler":
        """What previews and periodic scores use in its place."""
        return self

    def trials(self, shape: Sequence[int]) -> int:
        """How many base draws it needs to prepare itself."""
        return 0

    def evaluations_to_prepare(self, denoiser: Denoiser) -> int:
        return 0

    def prepared(self, denoiser: Denoiser, x1: Tensor, recall: Recall) -> "Sampler":
        """The copy that is ready to sample from this denoiser."""
        return self

    def steps_within(self, evaluations: int, denoiser: Denoiser) -> int:
        """The most steps that so many evaluations of the denoiser pay for."""
        return evaluations

    def evaluations(self, denoiser: Denoiser) -> int:
        """How often it evaluates the denoiser for one sample."""
        return len(self.times(denoiser)) - 1

    def spaced(self, denoiser: Denoiser, steps: int, spacing: str | None) -> list[float]:
        return time_grid(denoiser, steps, spacing)

    def times(self, denoiser: Denoiser) -> list[float]:
        """The grid for this denoiser. Refuses a denoiser that this sampler is not valid for."""
        denoiser.require(self.needs, f"The {type(self).__name__} sampler")
        if not isinstance(self.grid, str | None):
            return [float(t) for t in self.grid]
        steps = self.steps or self.default_steps
        if self.nfe:
            steps = self.steps_within(self.nfe // denoiser.calls_per_evaluation, denoiser)
            require(steps > 0, f"sampler.nfe={self.nfe} is less than one step costs.")
        return self.spaced(denoiser, steps, self.grid)

    def trajectory(
        self, denoiser: Denoiser, x1: Tensor, noise: Noise = torch.randn_like
    ) -> Iterator[Tensor]:
        """Every state from the unit-scale base draw x1 to the sample."""
        times = self.times(denoiser)
        x = x1 * denoiser.path.end_scale(times[0])
        yield x
        yield from self.solve(denoiser, x, times, noise)

    @torch.no_grad()
    def sample(self, denoiser: Denoiser, x1: Tensor, noise: Noise = torch.randn_like) -> Tensor:
        return last(self.trajectory(denoiser, x1, noise))


def last(states: Iterator[Tensor]) -> Tensor:
    return deque(states, maxlen=1)[0]
