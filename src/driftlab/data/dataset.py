"""What a data source returns."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from driftlab.runtime.errors import require
from driftlab.spaces import Space, space_of
from driftlab.spaces.layouts import LAYOUTS, sides_of

MAX_HELD_OUT = 10_000
MIN_ITEMS_TO_HOLD_OUT = 20
MAX_FRACTIONAL_CLASSES = 20
CHUNK_BYTES = 2**25


def chunks(items: np.ndarray) -> list[slice]:
    """Row ranges small enough to copy, so that a mapped array is never read whole."""
    rows = max(1, CHUNK_BYTES // max(items[:1].nbytes, 1))
    return [slice(start, start + rows) for start in range(0, len(items), rows)]


@dataclass
class Dataset:
    """`items` is uint8 pictures (count, height, width, channels), vectors (count, size), or other
    measurements of any numeric type, whose axes `layout` then names.
    """

    items: np.ndarray
    labels: np.ndarray | None = (
        None  # from 0 to len(class_names) - 1, or -1 if held out without one
    )
    class_names: list[str] = field(default_factory=list)
    num_train: int | None = None  # if the set has its own split: the rest are held out
    digest: str | None = None  # of the items, if the source already knows it
    check_source: Callable[[], None] = lambda: None  # raises if a mapped file has been rewritten
    layout: str | None = None
    digested_as: type | None = None  # so that the type in a file does not change the fingerprint
    conditions: dict[str, "Dataset"] = field(default_factory=dict)  # row for row with the items

    def __post_init__(self) -> None:
        require(self.items.size, "The dataset is empty.")
        is_images = self.items.ndim == 4 and self.items.dtype == np.uint8
        require(
            self.layout in LAYOUTS and len(self.layout) == self.items.ndim
            if self.layout
            else is_images or self.items.ndim == 2,
            "A dataset holds uint8 images (count, height, width, channels) or vectors "
            "(count, size), or states a layout that fits. "
            f"This is {self.items.dtype} of shape {self.items.shape}.",
        )
        if self.labels is not None and not self.class_names:
            values, self.labels = np.unique(self.labels, return_inverse=True)
            if values.dtype.kind == "f":
                require(np.isfinite(values).all(), "The labels hold NaN or infinity.")
                values = values.astype(int) if (values == values.round()).all() else values
            self.class_names = [str(value) for value in values]

    def take(self, rows: np.ndarray) -> Tensor:
        self.check_source()
        is_pictures = self.items.ndim == 4 and not self.layout
        dtype = np.uint8 if is_pictures else np.result_type(self.items.dtype, np.float32)
        return torch.from_numpy(np.asarray(self.items[rows], dtype))

    @property
    def sides(self) -> tuple[int, ...]:
        return (
            sides_of(self.items.shape, self.layout or "nhwc")
            if self.items.ndim > 2 or self.layout
            else ()
        )

    @property
    def has_continuous_labels(self) -> bool:
        names = self.class_names
        are_fractions = len(names) > MAX_FRACTIONAL_CLASSES and all(
            re.fullmatch(r"-?\d+\.\d+|.*\de-\d+", name) for name in names
        )
        return are_fractions or len(names) > max(len(self.items) / 2, 100)

    def space(self, rows: np.ndarray) -> Space:
        return space_of(self.items, rows, self.layout)

    @cached_property
    def split(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows to train on and the rows held out. It does not depend on the run's seed."""
        count = len(self.items)
        if self.num_train is not None:
            return np.arange(self.num_train), np.arange(self.num_train, count)
        held_out = min(count // 10, MAX_HELD_OUT) if count >= MIN_ITEMS_TO_HOLD_OUT else 0
        order = np.random.RandomState(0).permutation(count)  # a stream that NumPy keeps frozen
        return order[held_out:], order[:held_out]

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(f"{self.items.shape} {self.num_train} {self.digest}".encode())
        if self.digest is None:
            for rows in chunks(self.items):
                values = self.items[rows]
                digest.update(
                    (values.astype(self.digested_as) if self.digested_as else values).tobytes()
                )
        if self.labels is not None:
            digest.update(self.labels.astype(np.int64).tobytes())
        for part in filter(None, [self.layout, *(c.fingerprint for c in self.conditions.values())]):
            digest.update(part.encode())
        return digest.hexdigest()[:16]
