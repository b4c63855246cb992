"""All that depends on the kind of data."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from PIL import Image
from torch import Tensor

from driftlab.runtime.errors import DriftlabError


@dataclass
class Exhibit:
    """What a picture may show, in the data's own units."""

    samples: np.ndarray
    columns: int | None = None
    labels: np.ndarray | None = None
    trajectories: np.ndarray | None = None  # (count, times, ...)


class Space(ABC):
    shape: tuple[int, ...]  # of one item inside the space, channels first

    is_bounded: ClassVar[bool] = False  # by -1 and 1, so that a sampler may clip
    pictured: ClassVar[int] = 64  # how many items fill a picture

    @abstractmethod
    def encode(self, items: Tensor) -> Tensor: ...

    @abstractmethod
    def decode(self, x: Tensor) -> Tensor: ...

    @abstractmethod
    def log_volume(self, items: Tensor) -> Tensor:
        """At each item: the volume, in the data's units, of a unit volume of this space."""

    @abstractmethod
    def picture(self, exhibit: Exhibit) -> Image.Image: ...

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

    def dequantized(self, x: Tensor, uniform: Tensor) -> Tensor:
        """Discrete values have no density, so each is spread over its bin."""
        return x

    def likelihood_unit(self) -> tuple[str, float]:
        """The customary one, and how many nats an item it is."""
        return "nats per point", 1.0
