"""Conditions and edits in the user's own units, checked against the model."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from driftlab.process import Denoiser, Offer
from driftlab.process.editing import Conditioned, Replaced, StartingAt
from driftlab.runtime.errors import require
from driftlab.spaces import ConditionSpace, Space
from driftlab.spaces.layouts import channels_first, in_layout

Given = ArrayLike | Mapping[str, ArrayLike] | None
INPAINTING = {"gradient": Conditioned, "replace": Replaced}


def as_rows(values: ArrayLike, space: Space, name: str) -> np.ndarray:
    """With an axis that counts items, which one item alone may lack, as it may a single channel."""
    values, shape = np.asarray(values), space.outer_shape
    bare = tuple(side for side in shape if side != 1)
    found = tuple(side for side in values.shape if side != 1)
    is_flat = not space.is_spatial and values.ndim > 1 and values[0].size == shape[0]
    require(
        bare in (found, found[1:]) or is_flat,
        f"{name} has shape {values.shape}, and the model takes {shape} for each item.",
    )
    require(
        values.dtype == np.uint8 if space.holds_pictures else values.dtype.kind in "buif",
        f"{name} holds {values.dtype}, not {'uint8' if space.holds_pictures else 'numbers'}.",
    )
    return values.reshape(-1, *shape)


def named_conditions(given: Given, conditions: ConditionSpace) -> dict[str, np.ndarray]:
    if given is None:
        return {}
    names = list(conditions.spaces)
    require(names, "condition needs a model that was trained with one.")
    given = given if isinstance(given, Mapping) else {names[0]: given}
    require(set(given) == set(names), f"This model takes the conditions {', '.join(names)}.")
    rows = {name: as_rows(given[name], conditions.spaces[name], name) for name in names}
    for name, values in rows.items():
        require(np.isfinite(values).all(), f"{name} holds NaN or infinity.")
    return rows


def cycled(values: np.ndarray, rows: range, device: torch.device) -> Tensor:
    """Row i of an endless repetition."""
    picked = values[np.arange(rows.start, rows.stop) % len(values)]
    is_plain = picked.dtype in (np.uint8, np.bool_)
    dtype = picked.dtype if is_plain else np.result_type(picked.dtype, np.float32)
    return torch.from_numpy(np.ascontiguousarray(picked, dtype)).to(device)


@dataclass
class Edit:
    items: np.ndarray
    redraw: np.ndarray | None  # of the same layout. None is everywhere.
    strength: float
    inpainting: str

    @classmethod
    def checked(
        cls,
        space: Space,
        image: ArrayLike | None,
        mask: ArrayLike | None,
        strength: float | None,
        inpainting: str,
    ) -> "Edit | None":
        if image is None:
            require(mask is None and strength is None, "mask and strength need image=.")
            return None
        require(
            mask is not None or strength is not None,
            "With image=, say where to redraw it (mask=), or how far to noise it (strength=).",
        )
        strength = 1.0 if strength is None else strength
        require(0 <= strength <= 1, f"strength must be from 0 to 1, not {strength}.")
        require(inpainting in INPAINTING, f"inpainting is {' or '.join(INPAINTING)}.")
        items = as_rows(image, space, "image")
        redraw = None if mask is None else _redrawn(np.asarray(mask), space)
        is_missing = ~np.isfinite(items)
        if is_missing.any() and redraw is not None and len(redraw) in (1, len(items)):
            is_missing &= ~redraw | (strength < 1)
        require(not is_missing.any(), "image has NaN or infinity where it is not wholly redrawn.")
        return cls(items, redraw, strength, inpainting)

    def arrays(self) -> dict[str, np.ndarray]:
        return {"image": self.items} | ({} if self.redraw is None else {"mask": self.redraw})

    def known(self, space: Space, rows: range, device: torch.device) -> Tensor:
        return space.encode(cycled(self.items, rows, device)).nan_to_num(0, 0, 0)

    def denoiser(
        self, inner: Denoiser, space: Space, rows: range, device: torch.device
    ) -> Denoiser:
        if self.redraw is not None:
            redraw = space.region(cycled(self.redraw, rows, device))
            has_posterior = not inner.lacks.keys() & {Offer.ENDPOINTS}
            kind = INPAINTING[self.inpainting] if has_posterior else Replaced
            inner = kind(inner, self.known(space, rows, device), redraw)
        return inner if self.strength == 1 else StartingAt(inner, self.strength)

    def shown(self, space: Space) -> np.ndarray:
        """The items, blank where they are redrawn."""
        if self.redraw is None:
            return self.items
        blank = space.decode(torch.zeros(1, *space.shape)).numpy()
        return np.where(self.redraw, blank, self.items)

    def pasted(self, samples: Tensor, rows: range) -> Tensor:
        """What was not to be redrawn comes back exactly, and not as its standardised self."""
        items = cycled(self.items, rows, samples.device)
        if self.redraw is None or self.strength == 0:
            return items.expand_as(samples) if self.strength == 0 else samples
        return torch.where(cycled(self.redraw, rows, samples.device), samples, items)


def _redrawn(mask: np.ndarray, space: Space) -> np.ndarray:
    """A mask is shaped like an item or like one of its channels, once or for each item."""
    require(mask.dtype.kind in "buif" and np.isfinite(mask).all(), "mask must hold 0s and 1s.")
    shape, sides = space.outer_shape, space.sides
    if shape not in (mask.shape, mask.shape[1:]):
        if "c" in space.layout and mask.ndim >= len(shape) > 1:
            with_rows = mask.reshape(-1, *mask.shape[-len(shape) :])
            if (arranged := channels_first(with_rows, space.layout)).shape[1:] == (1, *sides):
                mask = arranged[:, 0]
        require(
            sides and sides in (mask.shape, mask.shape[1:]),
            f"mask has shape {mask.shape}, and the model's items have shape {shape}.",
        )
        mask = in_layout(mask.reshape(-1, 1, *sides), space.layout)
        mask = np.broadcast_to(mask, (len(mask), *shape))
    return mask.reshape(-1, *shape) > mask.max() / 2
