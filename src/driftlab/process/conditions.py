"""What a model is conditioned on. It moves as one value, and only a network looks inside it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

NO_LABEL = -1  # asks a conditional network for its unconditional prediction


@dataclass(frozen=True)
class Conditions:
    """The last channel of `vector` and `field` is 1, so that zeros can stand for "not given"."""

    label: Tensor | None = None  # (batch,)
    vector: Tensor | None = None  # (batch, size)
    field: Tensor | None = None  # (batch, channels, ...), aligned with the data

    def map(self, function: Callable[[Tensor], Tensor]) -> "Conditions":
        return Conditions(
            *(None if part is None else function(part) for part in vars(self).values())
        )

    def __getitem__(self, rows: Any) -> "Conditions":
        return self.map(lambda part: part[rows])

    def to(self, device: torch.device) -> "Conditions":
        return self.map(lambda part: part.to(device))


Condition = Tensor | Conditions  # class labels alone stay a plain tensor


def parts_of(condition: Condition | None) -> Conditions:
    return condition if isinstance(condition, Conditions) else Conditions(condition)


def _where(rows: Tensor, chosen: Tensor | int, other: Tensor) -> Tensor:
    return torch.where(rows.view(-1, *[1] * (other.ndim - 1)), chosen, other)


def dropped(condition: Condition, rows: Tensor) -> Condition:
    """With nothing given in the rows that are true."""
    if isinstance(condition, Tensor):
        return _where(rows, NO_LABEL, condition)
    return condition.map(
        lambda part: _where(rows, 0 if part.is_floating_point() else NO_LABEL, part)
    )


def _as_table(condition: Condition) -> Tensor:
    parts = [part for part in vars(parts_of(condition)).values() if part is not None]
    return torch.cat([part.reshape(len(part), -1).float() for part in parts], dim=1)


def is_dropped(condition: Condition) -> Tensor:
    parts = parts_of(condition)
    if parts.label is not None:
        return parts.label == NO_LABEL
    return _as_table(condition)[:, -1] == 0


def groups_of(condition: Condition) -> Tensor:
    """A number for each row, which is the same just where the conditions are equal."""
    if isinstance(condition, Tensor):
        return condition
    return _as_table(condition).unique(dim=0, return_inverse=True)[1]
