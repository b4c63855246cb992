"""Couplings decide which base draw goes with which data point."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import torch
from torch import Generator, Tensor

from driftlab.process.conditions import Condition, Conditions, dropped, groups_of, is_dropped
from driftlab.runtime.options import Count

Pairs = tuple[Tensor, Tensor, Condition | None]  # x0, x1, condition
# (count, network calls for each): samples of the model given by init=, with their base draws.
TeacherPairs = Callable[[int, int], dict[str, Tensor]]


class Coupling(ABC):
    independent: bool = False  # only then does E[x1 | x_t] give the score
    uses_data: bool = True
    block_size: int | None = None  # it mixes rows within such blocks only. None is the whole batch.

    def prepare(self, teacher_pairs: TeacherPairs) -> None:  # noqa: B027
        """Called once, before training."""

    @abstractmethod
    def __call__(
        self,
        x0: Tensor,
        x1: Tensor,
        condition: Condition | None = None,
        generator: Generator | None = None,
    ) -> Pairs: ...


class Independent(Coupling):
    independent = True
    block_size = 1

    def __call__(
        self,
        x0: Tensor,
        x1: Tensor,
        condition: Condition | None = None,
        generator: Generator | None = None,
    ) -> Pairs:
        return x0, x1, condition


class OptimalTransport(Coupling):
    """The permutation of x1 with the least total squared distance to x0 (Tong et al.).

    It permutes only among equal conditions, so that each still meets the whole base.
    The cost grows as the cube of the rows, so a large batch is matched in blocks.
    """

    def __init__(self, block_size: Count | None = 256) -> None:
        self.block_size = block_size

    def __call__(
        self,
        x0: Tensor,
        x1: Tensor,
        condition: Condition | None = None,
        generator: Generator | None = None,
    ) -> Pairs:
        from scipy.optimize import linear_sum_assignment  # slow to import

        classes = torch.zeros(len(x0)) if condition is None else groups_of(condition).cpu()
        order, size = torch.arange(len(x0)), self.block_size or len(x0)
        for start in range(0, len(x0), size):
            block = slice(start, start + size)
            # Squared norms are the same under every permutation, but with them the solver's
            # greedy start is near the optimum. Float64 keeps near ties alike on every machine.
            cost = torch.cdist(x0[block].flatten(1).double(), x1[block].flatten(1).double())
            cost = cost.square().cpu()
            values, counts = classes[block].unique(return_counts=True)
            for value in values[counts > 1]:
                rows = (classes[block] == value).nonzero()[:, 0]
                match = linear_sum_assignment(cost[rows][:, rows].numpy())[1]
                order[start + rows] = start + rows[match]
        return x0, x1[order.to(x1.device)], condition


class Reflow(Coupling):
    """A trained model's own samples, each with the draw that led to it (Liu et al.)."""

    uses_data = False

    def __init__(self, count: Count = 50_000, nfe: Count = 20) -> None:
        self.count, self.nfe = count, nfe
        self.pairs: dict[str, Tensor] = {}

    def prepare(self, teacher_pairs: TeacherPairs) -> None:
        self.pairs = teacher_pairs(self.count, self.nfe)

    def __call__(
        self,
        x0: Tensor,
        x1: Tensor,
        condition: Condition | None = None,
        generator: Generator | None = None,
    ) -> Pairs:
        rows = torch.randint(len(self.pairs["x0"]), (len(x0),), generator=generator)
        drawn = {name: values[rows].to(x0.device) for name, values in self.pairs.items()}
        if condition is not None:
            parts = Conditions(*map(drawn.get, ("label", "vector", "field")))
            own = parts if isinstance(condition, Conditions) else drawn["label"]
            condition = dropped(own, is_dropped(condition))
        return drawn["x0"], drawn["x1"], condition
