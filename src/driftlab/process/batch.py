"""One training batch, already coupled."""

from collections.abc import Callable
from typing import Any, NamedTuple

from torch import Tensor

NO_LABEL = -1  # asks a conditional network for its unconditional prediction


class Batch(NamedTuple):
    x0: Tensor
    x1: Tensor
    t: Tensor  # float64, of shape (batch,)
    label: Tensor | None = None
    extra_noise: Tensor | None = None

    def map(self, function: Callable[[Tensor], Tensor]) -> "Batch":
        fields: list[Any] = [None if field is None else function(field) for field in self]
        return Batch(*fields)

    def take(self, rows: range) -> "Batch":
        return self.map(lambda field: field[rows.start : rows.stop])
