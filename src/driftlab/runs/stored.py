"""A model as it is kept on disk, in any of the formats."""

from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

from driftlab.runs.components import Config


@dataclass
class Header:
    config: Config
    space: dict[str, Any]  # {"shape": ...} for images, {"mean": ..., "std": ...} for vectors
    class_counts: dict[str, int] = field(default_factory=dict)
    data_fingerprint: str | None = None
    step: int = 0


@dataclass
class Stored:
    header: Header
    weights: dict[str, Tensor]
    base_points: Tensor | None = None  # if the base is a second dataset
