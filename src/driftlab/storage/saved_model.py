"""A model as it is kept on disk, in any of the formats."""

from dataclasses import dataclass, field

from torch import Tensor

from driftlab.storage.config_tree import Config


@dataclass
class Header:
    config: Config
    space: Config  # a component, with what it measured of the data
    class_counts: dict[str, int] = field(default_factory=dict)
    data_fingerprint: str | None = None
    step: int = 0
    conditions: dict[str, Config] = field(default_factory=dict)  # the space of each, by name


@dataclass
class SavedModel:
    header: Header
    weights: dict[str, Tensor]
    base_points: Tensor | None = None  # if the base is a second dataset
    has_ended: bool = False  # its training is over, perhaps before trainer.max_steps
