"""From conditions in the user's own units to the one value that a network takes."""

from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from driftlab.process import Condition, Conditions
from driftlab.spaces.space import Space

INTERPOLATION = ("linear", "bicubic", "trilinear")


@dataclass
class ConditionSpace:
    """Each named condition has a space of its own. Classes need none."""

    spaces: dict[str, Space] = field(default_factory=dict)

    def network_options(self, shape: tuple[int, ...]) -> dict[str, int]:
        sizes = {"vector_size": 0, "field_channels": 0}
        for space in self.spaces.values():
            sizes["field_channels" if space.is_spatial else "vector_size"] += (
                space.shape[0] * _fineness(space, shape) ** 2
            )
        return {name: size + 1 for name, size in sizes.items() if size}

    def encode(
        self,
        label: Tensor | None,
        values: dict[str, Tensor],
        shape: tuple[int, ...],
        flips: Tensor | None = None,
    ) -> Condition | None:
        """A field coarser than the data's `shape` is interpolated, and a finer one is folded."""
        if not self.spaces:
            return label
        vectors: list[Tensor] = []
        fields: list[Tensor] = []
        for name, space in self.spaces.items():
            x = space.encode(values[name])
            if space.is_spatial and flips is not None:
                x = torch.where(flips.view(-1, *[1] * len(space.shape)), space.flipped(x), x)
            if (factor := _fineness(space, shape)) > 1:
                x = nn.functional.pixel_unshuffle(x, factor)
            if space.is_spatial and x.shape[2:] != shape[1:]:
                x = nn.functional.interpolate(x, shape[1:], mode=INTERPOLATION[len(shape) - 2])
            (fields if space.is_spatial else vectors).append(x)
        return Conditions(label, _joined(vectors), _joined(fields))


def _fineness(space: Space, shape: tuple[int, ...]) -> int:
    """A picture is finer than the latents that it is aligned with."""
    return max(space.shape[1] // shape[1], 1) if space.is_spatial else 1


def _joined(parts: list[Tensor]) -> Tensor | None:
    return torch.cat([*parts, torch.ones_like(parts[0][:, :1])], dim=1) if parts else None
