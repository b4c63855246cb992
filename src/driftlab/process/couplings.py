"""Couplings decide which base draw goes with which data point."""

from abc import ABC, abstractmethod

import torch
from torch import Generator, Tensor

from driftlab.process.batch import NO_LABEL

Pairs = tuple[Tensor, Tensor, Tensor | None]  # x0, x1, label


class Coupling(ABC):
    independent: bool = False  # only then does E[x1 | x_t] give the score
    uses_data: bool = True

    @abstractmethod
    def __call__(
        self,
        x0: Tensor,
        x1: Tensor,
        label: Tensor | None = None,
        generator: Generator | None = None,
    ) -> Pairs: ...


class Independent(Coupling):
    independent = True

    def __call__(
        self,
        x0: Tensor,
        x1: Tensor,
        label: Tensor | None = None,
        generator: Generator | None = None,
    ) -> Pairs:
        return x0, x1, label


class OptimalTransport(Coupling):
    """The permutation of x1 with the least total squared distance to x0 (Tong et al.).

    With labels it permutes within each class, so that each class still meets the whole base.
    """

    def __call__(
        self,
        x0: Tensor,
        x1: Tensor,
        label: Tensor | None = None,
        generator: Generator | None = None,
    ) -> Pairs:
        from scipy.optimize import linear_sum_assignment  # slow to import

        # Squared norms are the same under every permutation, but with them the solver's
        # greedy start is near the optimum. Float64 keeps near ties alike on every machine.
        cost = torch.cdist(x0.flatten(1).double(), x1.flatten(1).double()).square().cpu()
        classes = torch.zeros(len(x0)) if label is None else label.cpu()
        order = torch.arange(len(x0))
        for value in classes.unique():
            rows = (classes == value).nonzero()[:, 0]
            order[rows] = rows[linear_sum_assignment(cost[rows][:, rows].numpy())[1]]
        return x0, x1[order.to(x1.device)], label


class Reflow(Coupling):
    """A trained model's own samples, each with the draw that led to it (Liu et al.).

    `pairs` is to be filled with `count` of them, drawn with `nfe` network calls each.
    """

    uses_data = False

    def __init__(self, count: int = 50_000, nfe: int = 20) -> None:
        self.count, self.nfe = count, nfe
        self.pairs: dict[str, Tensor] = {}

    def __call__(
        self,
        x0: Tensor,
        x1: Tensor,
        label: Tensor | None = None,
        generator: Generator | None = None,
    ) -> Pairs:
        rows = torch.randint(len(self.pairs["x0"]), (len(x0),), generator=generator)
        drawn = {name: values[rows].to(x0.device) for name, values in self.pairs.items()}
        if label is not None:
            label = torch.where(label == NO_LABEL, NO_LABEL, drawn["label"])
        return drawn["x0"], drawn["x1"], label
