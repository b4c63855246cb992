"""Bring a dataset of images to another size."""

from dataclasses import replace

import numpy as np
import torch

from driftlab.data.arrays import MAX_BYTES_IN_MEMORY
from driftlab.data.dataset import Dataset, chunks
from driftlab.runtime.errors import require

MAX_IMAGE_SIDE = 2048


def resized(dataset: Dataset, size: tuple[int, int] | None) -> Dataset:
    """Crop the centre to the shape of (height, width), and scale it."""
    items = dataset.items
    require(
        items.ndim != 4 or max(size or items.shape[1:3]) <= MAX_IMAGE_SIDE,
        f"Images may have a side of {MAX_IMAGE_SIDE:,} at most: set a lower data.size.",
    )
    if size is None or (items.ndim == 4 and items.shape[1:3] == size):
        return dataset
    require(items.ndim == 4, "data.size is for images, and this data holds vectors.")
    count, height, width, channels = items.shape
    require(
        count * size[0] * size[1] * channels <= MAX_BYTES_IN_MEMORY,
        f"At data.size={list(size)} the images pass the limit of "
        f"{MAX_BYTES_IN_MEMORY // 2**30} GiB for data resized in memory.",
    )
    scale = min(height / size[0], width / size[1])
    top, left = int(height - scale * size[0]) // 2, int(width - scale * size[1]) // 2
    cropped = items[:, top : height - top, left : width - left]
    result = np.empty((count, *size, channels), np.uint8)
    for rows in chunks(cropped):
        batch = torch.tensor(cropped[rows]).permute(0, 3, 1, 2)
        batch = torch.nn.functional.interpolate(batch, size, mode="bicubic", antialias=True)
        result[rows] = batch.permute(0, 2, 3, 1).numpy()
    return replace(dataset, items=result, digest=None, check_source=lambda: None)
