"""One training batch, already coupled."""

from typing import Any, NamedTuple

from torch import Tensor

from driftlab.process.conditions import Condition, parts_of


class Batch(NamedTuple):
    x0: Tensor
    x1: Tensor
    t: Tensor  # float64, of shape (batch,)
    condition: Condition | None = None
    extra_noise: Tensor | None = None
    r: Tensor | None = None  # a second time, at most t, for a method that spans two

    @property
    def label(self) -> Condition | None:
        """The condition, by the name that suits a class."""
        return self.condition

    def take(self, rows: range) -> "Batch":
        fields: list[Any] = [None if f is None else f[rows.start : rows.stop] for f in self]
        return Batch(*fields)

    def tensors(self) -> list[Tensor]:
        fields = [*self, *vars(parts_of(self.condition)).values()]
        return [field for field in fields if isinstance(field, Tensor)]
