"""Samples on their way to disk, a batch at a time, so that memory does not grow."""

import shutil
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from driftlab.files import atomic


@dataclass
class Part:
    """One rank's share of an array, as raw rows in a file."""

    path: Path
    rows: int = 0
    shape: tuple[int, ...] = ()  # of one row
    dtype: str = ""

    def append(self, batch: np.ndarray) -> None:
        with self.path.open("ab") as file:
            file.write(np.ascontiguousarray(batch).data)
        self.rows, self.shape, self.dtype = self.rows + len(batch), batch.shape[1:], batch.dtype.str

    def batches(self, size: int) -> Iterator[np.ndarray]:
        for start in range(0, self.rows, size):
            row = np.dtype((self.dtype, self.shape))
            yield np.fromfile(
                self.path, row, min(size, self.rows - start), offset=start * row.itemsize
            )


def first_rows(parts: Iterable[Part], count: int) -> np.ndarray:
    return np.concatenate([next(part.batches(count)) for part in parts if part.rows])[:count]


def write_npz(path: Path, arrays: dict[str, Sequence[Part]]) -> None:
    with atomic(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        for name, parts in arrays.items():
            filled = [part for part in parts if part.rows]
            if not filled:
                continue
            shape = (sum(part.rows for part in filled), *filled[0].shape)
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                header = {"descr": filled[0].dtype, "fortran_order": False, "shape": shape}
                np.lib.format.write_array_header_1_0(member, header)
                for part in filled:
                    with part.path.open("rb") as file:
                        shutil.copyfileobj(file, member)
