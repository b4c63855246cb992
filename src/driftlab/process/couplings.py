"""Couplings decide which base draw goes with which data point."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
import torch
from torch import Generator, Tensor

from driftlab.process.conditions import Condition, Conditions, dropped, groups_of, is_dropped
from driftlab.runtime.options import Count, Positive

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


class Matching(Coupling):
    """Chooses an x1 for each x0 by squared distance.

    It chooses only among equal conditions, so that each still meets the whole base. The cost grows
    as the cube of the rows, so a large batch is matched in blocks.
    """

    rows_matched: int | None

    @abstractmethod
    def match(self, cost: np.ndarray, generator: Generator | None) -> np.ndarray:
        """A column for each row."""

    def __call__(
        self,
        x0: Tensor,
        x1: Tensor,
        condition: Condition | None = None,
        generator: Generator | None = None,
    ) -> Pairs:
        classes = torch.zeros(len(x0)) if condition is None else groups_of(condition).cpu()
        order, size = torch.arange(len(x0)), self.rows_matched or len(x0)
        for start in range(0, len(x0), size):
            block = slice(start, start + size)
            # Squared norms are the same under every permutation, but with them the solver's
            # greedy start is near the optimum. Float64 keeps near ties alike on every machine.
            cost = torch.cdist(x0[block].flatten(1).double(), x1[block].flatten(1).double())
            cost = cost.square().cpu()
            values, counts = classes[block].unique(return_counts=True)
            for value in values[counts > 1]:
                rows = (classes[block] == value).nonzero()[:, 0]
                match = self.match(cost[rows][:, rows].numpy(), generator)
                order[start + rows] = start + rows[match]
        return x0, x1[order.to(x1.device)], condition


class OptimalTransport(Matching):
    """The permutation of x1 with the least total squared distance to x0 (Tong et al.)."""

    def __init__(self, block_size: Count | None = 256) -> None:
        self.block_size = self.rows_matched = block_size

    def match(self, cost: np.ndarray, generator: Generator | None) -> np.ndarray:
        from scipy.optimize import linear_sum_assignment  # slow to import

        return linear_sum_assignment(cost)[1]


class Entropic(Matching):
    """Every x0 draws its x1 from Sinkhorn's plan. The draws need the whole batch on each rank."""

    rows_matched = 256

    def __init__(self, epsilon: Positive = 0.1) -> None:
        self.epsilon = epsilon

    def match(self, cost: np.ndarray, generator: Generator | None) -> np.ndarray:
        import ot  # slow to import

        # Less the exact problem's duals, the cost has the same plan, and a zero in every row and
        # column. So the kernel cannot underflow, however small epsilon is.
        equal = ot.unif(len(cost))
        duals = ot.emd(equal, equal, cost, log=True)[1]
        reduced = (cost - duals["u"][:, None] - duals["v"]).clip(0)
        plan = ot.sinkhorn(
            equal, equal, reduced, self.epsilon, numItermax=200, stopThr=1e-4, warn=False
        )
        return torch.multinomial(torch.from_numpy(plan), 1, generator=generator)[:, 0].numpy()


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
