"""All that depends on the kind of data."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from PIL import Image
from torch import Tensor

from driftlab.runtime.errors import DriftlabError
from driftlab.spaces.canvas import plotted
from driftlab.spaces.layouts import channels_first, in_layout

SAMPLES_SIDE_BY_SIDE = 4


@dataclass
class Exhibit:
    """What a picture may show, in the data's own units."""

    samples: np.ndarray
    columns: int | None = None
    labels: np.ndarray | None = None
    trajectories: np.ndarray | None = None  # (count, times, ...)
    real: np.ndarray | None = None  # with conditions, the truth for each
    conditions: list[tuple["Space", np.ndarray]] = field(default_factory=list)

    def by_condition(self) -> list[np.ndarray]:
        """The samples take the conditions in turn."""
        count = len(self.conditions[0][1])
        return [self.samples[index::count] for index in range(count)]


class Space(ABC):
    shape: tuple[int, ...]  # of one item inside the space, channels first
    layout: str  # of the items outside it

    is_bounded: ClassVar[bool] = False  # by -1 and 1, so that a sampler may clip
    pictured: ClassVar[int] = 64  # how many items fill a picture
    decoding_cost: ClassVar[int] = 0  # of one item, very roughly, in network calls

    @abstractmethod
    def encode(self, items: Tensor) -> Tensor: ...

    @abstractmethod
    def decode(self, x: Tensor) -> Tensor: ...

    @abstractmethod
    def log_volume(self, items: Tensor) -> Tensor:
        """At each item: the volume, in the data's units, of a unit volume of this space."""

    @abstractmethod
    def picture(self, exhibit: Exhibit) -> Image.Image: ...

    @abstractmethod
    def draw(self, axes: Any, item: np.ndarray, like: np.ndarray) -> None:
        """One item, on a scale that suits the items `like` too."""

    @abstractmethod
    def describe(self) -> str: ...

    @property
    def plain(self) -> "Space":
        """The items' own space, with no autoencoder between."""
        return self

    @property
    def holds_pictures(self) -> bool:
        return self.plain.is_bounded

    @property
    def outer_shape(self) -> tuple[int, ...]:
        return in_layout(np.broadcast_to(0, (1, *self.plain.shape)), self.layout).shape[1:]

    @property
    def sides(self) -> tuple[int, ...]:
        """Of the items."""
        return self.plain.shape[1:]

    @property
    def is_spatial(self) -> bool:
        return len(self.shape) > 1

    @property
    def trajectories_shown(self) -> int:
        return 0

    def flipped(self, x: Tensor) -> Tensor:
        if not self.is_spatial:
            raise DriftlabError("data.flip mirrors the last axis, and vectors have none to mirror.")
        return x.flip(-1)

    def region(self, mask: Tensor) -> Tensor:
        """The part of this space that a mask over the items covers."""
        return channels_first(mask, self.layout)

    def side_by_side(self, exhibit: Exhibit) -> Image.Image:
        """One row for each condition: the condition, some samples, and the truth."""
        groups = [group[:SAMPLES_SIDE_BY_SIDE] for group in exhibit.by_condition()]
        like = exhibit.samples if exhibit.real is None else exhibit.real
        columns = [("given", space, values, values) for space, values in exhibit.conditions]
        columns += [("sample", self, np.stack(x), like) for x in zip(*groups, strict=False)]
        columns += [] if exhibit.real is None else [("truth", self, exhibit.real, like)]

        def draw(grid: Any) -> None:
            for (row, column), axes in np.ndenumerate(grid):
                title, space, items, scale = columns[column]
                space.draw(axes, items[row], scale)
                axes.set_title(title * (row == 0))

        return plotted(len(groups), len(columns), (1.5, 1.5), draw)

    def dequantized(self, x: Tensor, uniform: Tensor) -> Tensor:
        """Discrete values have no density, so each is spread over its bin."""
        return x

    def likelihood_unit(self) -> tuple[str, float]:
        """The customary one, and how many nats an item it is."""
        return "nats per point", 1.0
