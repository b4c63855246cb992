"""Items in a space that is slow to enter, encoded once into a cache that survives a kill."""

import os
import shutil
from contextlib import suppress

import numpy as np
import torch
from filelock import FileLock

from driftlab.data.dataset import Dataset
from driftlab.inference.identity import identity_of
from driftlab.runtime.console import progress_bar
from driftlab.runtime.errors import DriftlabError, require
from driftlab.runtime.files import read_json, write_json
from driftlab.runtime.ranks import pieces
from driftlab.spaces import Space
from driftlab.storage.cache import cache_directory

CACHE_VERSION = 1


def encoded(dataset: Dataset, space: Space, device: torch.device, mirrored: bool) -> np.ndarray:
    """Every item, or its mirror image, as float16 in the space."""
    key = identity_of(CACHE_VERSION, dataset.fingerprint, space, mirrored)
    values = cache_directory("latents", f"{key}.values")
    progress, shape = values.with_suffix(".json"), (len(dataset.items), *space.shape)
    row_bytes = 2 * int(np.prod(space.shape))
    values.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(values.with_suffix(".lock")):  # the first job encodes, and the others wait for it
        done = 0
        with suppress(OSError, DriftlabError):
            done = min(read_json(progress), values.stat().st_size // row_bytes)
        if done < shape[0]:
            needed = (shape[0] - done) * row_bytes
            require(
                needed < shutil.disk_usage(values.parent).free,
                f"The latents need {needed / 1e9:.1f} GB in {values.parent}. Set DRIFTLAB_CACHE.",
            )
            title = "Encoding mirror images" if mirrored else "Encoding"
            with values.open("ab") as file, progress_bar(title, shape[0], done) as advance:
                file.truncate(done * row_bytes)
                for rows in pieces(range(done, shape[0]), 1024 if device.type == "cuda" else 16):
                    items = dataset.take(np.array(rows)).to(device)
                    x = space.encode(items.flip(2) if mirrored else items)
                    file.write(x.half().cpu().numpy().data)
                    file.flush()
                    os.fsync(file.fileno())
                    write_json(progress, rows.stop)
                    advance(len(rows))
    return np.memmap(values, np.float16, "r", shape=shape)
