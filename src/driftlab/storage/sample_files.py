"""Samples on their way to disk, a batch at a time, so that memory does not grow."""

import zipfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from driftlab.runtime.files import atomic


def write_npz(path: Path, count: int, arrays: dict[str, Iterable[np.ndarray]]) -> None:
    """Each array comes as batches, of `count` rows in all."""
    with atomic(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        for name, batches in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                for index, batch in enumerate(map(np.ascontiguousarray, batches)):
                    if index == 0:
                        header = np.lib.format.header_data_from_array_1_0(batch)
                        header["shape"] = (count, *batch.shape[1:])
                        np.lib.format.write_array_header_1_0(member, header)
                    member.write(batch.data)
