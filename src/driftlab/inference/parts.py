"""A network, with all that it takes to use it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import torch
from torch import nn

from driftlab.inference.identity import identity_of
from driftlab.process import Method, NetworkDenoiser
from driftlab.process.network_denoiser import Network
from driftlab.runtime.errors import DriftlabError
from driftlab.samplers import Sampler
from driftlab.spaces import ConditionSpace, Space


@dataclass(repr=False)
class ModelParts:
    network: nn.Module
    method: Method
    space: Space
    sampler: Sampler
    class_counts: dict[str, int] = field(default_factory=dict)  # empty if unconditional
    device: torch.device = torch.device("cpu")  # noqa: RUF009
    dtype: torch.dtype = torch.float32
    max_batch_size: int | None = None  # the most items to evaluate at once
    compiles: bool = False  # its network, for full batches
    conditions: ConditionSpace = field(default_factory=ConditionSpace)
    sampler_named: Callable[[str], Sampler] | None = None

    @cached_property
    def denoiser(self) -> NetworkDenoiser:
        return self.method.denoiser(self.network, self.dtype)

    @cached_property
    def compiled_network(self) -> Network:
        """A wrapper, so the names of the network's own weights do not change."""
        return torch.compile(self.network, dynamic=False)

    @property
    def class_names(self) -> list[str]:
        return list(self.class_counts)

    @property
    def batch_size(self) -> int:
        """On a CPU, a batch whose activations stay in cache is faster than a large one."""
        budget = 2**19 if self.device.type == "cuda" else 2**14
        places = getattr(self.network, "places", math.prod(self.space.shape[1:]))
        size = min(budget // max(places, 8), 128 * budget // math.prod(self.space.shape))
        return self.max_batch_size or max(size, 1)

    def class_index(self, label: int | str) -> int:
        names = self.class_names
        for name in (str(label), f"{label}.0"):  # version 1 named whole floats so
            if name in names:
                return names.index(name)
        # Where the names are numbers, a number that is not among them is a mistake, not a position.
        are_numbers = any(name.replace(".", "").lstrip("-").isdigit() for name in names)
        if isinstance(label, int) and 0 <= label < len(names) and not are_numbers:
            return label
        listed = ", ".join(names[:50])
        raise DriftlabError(f"label={label} is none of this model's classes: {listed}.")

    def identity(self) -> str:
        """Of all that decides its samples, apart from the sampler."""
        method = self.method
        pieces = method.path, method.target, method.base, method.data_std
        return identity_of(
            self.network, pieces, self.space, self.conditions, self.dtype, self.class_counts
        )
