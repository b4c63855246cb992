"""Bring pictures or fields to another size."""

from dataclasses import replace

import numpy as np
import torch

from driftlab.data.arrays import require_fits
from driftlab.data.dataset import Dataset, chunks
from driftlab.runtime.errors import require
from driftlab.spaces.layouts import channels_first, in_layout

MAX_IMAGE_SIDE = 2048


def resized(dataset: Dataset, size: tuple[int, ...] | None) -> Dataset:
    """Crop the centre to the shape of (height, width), and scale it."""
    sides = dataset.sides
    require(
        len(sides) < 2 or max(size or sides) <= MAX_IMAGE_SIDE,
        f"An item may have a side of {MAX_IMAGE_SIDE:,} at most: set a lower data.size.",
    )
    if size is None or sides == size:
        return dataset
    require(
        len(sides) == len(size) == 2,
        "data.size is for images and fields, not for vectors, signals or volumes.",
    )
    layout, (height, width) = dataset.layout or "nhwc", sides
    items, dtype = channels_first(dataset.items, layout), dataset.take(np.arange(1)).numpy().dtype
    require_fits(items[:, :, 0, 0].size * size[0] * size[1] * dtype.itemsize, "The resized data")
    scale = min(height / size[0], width / size[1])
    top, left = int(height - scale * size[0]) // 2, int(width - scale * size[1]) // 2
    cropped = items[:, :, top : height - top, left : width - left]
    result = np.empty(in_layout(np.broadcast_to(0, (*items.shape[:2], *size)), layout).shape, dtype)
    mode = "bilinear" if dataset.layout else "bicubic"  # which would overshoot a measurement
    for rows in chunks(cropped):
        batch = torch.from_numpy(cropped[rows].astype(dtype))
        batch = torch.nn.functional.interpolate(batch, size, mode=mode, antialias=True)
        result[rows] = in_layout(batch, layout).numpy()
    conditions = {
        name: resized(each, size if each.sides else None)
        for name, each in dataset.conditions.items()
    }
    return replace(
        dataset, items=result, conditions=conditions, digest=None, check_source=lambda: None
    )
