"""The user's own .npy or .npz file, of images or of vectors."""

import zipfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from driftlab.data.dataset import Dataset, chunks
from driftlab.runtime.errors import DriftlabError, require

MAX_BYTES_IN_MEMORY = 8 * 2**30
MAX_BYTES_COPIED = 2**28  # a larger file is mapped, where it needs no converting
ITEM_KEYS = ("x", "X", "images", "data", "arr_0")
LABEL_KEYS = ("y", "labels", "label", "arr_1")
USUAL_CHANNELS = (1, 3, 4)
ROUNDING = 1e-3  # how far floats may stray outside their range


def _read(path: Path) -> tuple[np.ndarray, np.ndarray | None]:
    require(path.is_file(), f"data.path: {path} is not a file.")
    try:
        stored = np.load(path, "r" if path.stat().st_size > MAX_BYTES_COPIED else None, False)
        if isinstance(stored, np.ndarray):
            return stored, None
        _require_fits(sum(member.file_size for member in stored.zip.infolist()), path)
        label_key = next((key for key in LABEL_KEYS if key in stored), None)
        others = [key for key in stored if key != label_key]
        keys = others if len(others) == 1 else [key for key in ITEM_KEYS if key in stored]
        require(
            len(keys) == 1,
            f"{path} holds {', '.join(stored) or 'nothing'}. Name the items x and any labels y.",
        )
        return stored[keys[0]], stored[label_key] if label_key else None
    except DriftlabError:
        raise
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise DriftlabError(f"{path} is not a .npy or .npz file of plain numbers.") from error


def read_numbers(path: str, option: str) -> np.ndarray:
    """A .npy file that an option of sample.py names."""
    try:
        values = np.load(path, mmap_mode="r", allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise DriftlabError(f"{option}: {path} is not a .npy file of numbers.") from error
    require(
        isinstance(values, np.ndarray) and values.dtype.kind in "buif" and values.ndim,
        f"{option}: {path} is not a .npy file of numbers.",
    )
    return values


def _watch(path: Path) -> Callable[[], None]:
    """A mapped file that is written to would change the data in the middle of a run."""
    first = path.stat()

    def check() -> None:
        with suppress(FileNotFoundError):  # moving or replacing it leaves our mapping as it was
            now = path.stat()
            require(
                now.st_ino != first.st_ino or now.st_mtime_ns == first.st_mtime_ns,
                f"{path} was rewritten while in use. Put it back as it was, and resume.",
            )

    return check


def _require_fits(size: int, path: Path) -> None:
    require(
        size <= MAX_BYTES_IN_MEMORY,
        f"{path} would take {size / 2**30:.0f} GiB of memory, and the limit is "
        f"{MAX_BYTES_IN_MEMORY // 2**30}. A .npy of uint8 images is read in place, at any size.",
    )


def _channels_last(images: np.ndarray, layout: str | None) -> np.ndarray:
    if images.ndim == 3:
        return images[..., None]
    if layout is None:
        first, last = images.shape[1] in USUAL_CHANNELS, images.shape[3] in USUAL_CHANNELS
        require(
            first != last,
            f"Shape {images.shape} does not tell which axis holds the channels. "
            "Pass data.layout=nchw or data.layout=nhwc.",
        )
        layout = "nchw" if first else "nhwc"
    require(layout in ("nchw", "nhwc"), f"data.layout is nchw or nhwc, not {layout}.")
    return images.transpose(0, 2, 3, 1) if layout == "nchw" else images


def _value_range(images: np.ndarray, stated: Sequence[float] | None) -> Sequence[float]:
    low, high = float(images.min()), float(images.max())
    found = f"The images' values run from {low:g} to {high:g}"
    if stated is not None:
        require(len(stated) == 2 and stated[0] < stated[1], "data.value_range is [black,white].")
        inside = stated[0] - ROUNDING <= low and high <= stated[1] + ROUNDING
        require(inside, f"{found}, outside data.value_range.")
        return stated
    if low >= -1 - ROUNDING and high <= 1 + ROUNDING:
        return (0, 1) if low >= -ROUNDING else (-1, 1)
    require(
        low >= 0 and 127 < high <= 255,
        f"{found}, which is not [0, 1], [-1, 1] or [0, 255]. "
        "Say what black and white are: data.value_range=[black,white].",
    )
    return 0, 255


def _to_uint8(images: np.ndarray, black: float, white: float) -> np.ndarray:
    result = np.empty(images.shape, np.uint8)
    for rows in chunks(images):
        scaled = (images[rows].astype(np.float64) - black) * (255 / (white - black))
        result[rows] = np.rint(scaled).clip(0, 255)
    return result


def array(
    path: str | None, layout: str | None = None, value_range: Sequence[float] | None = None
) -> Dataset:
    require(path, "data=array needs data.path=FILE.npy or FILE.npz.")
    file = Path(str(path)).expanduser()
    items, labels = _read(file)
    require(items.dtype.kind in "buif", f"{file} holds {items.dtype}, not real numbers.")
    require(items.size, f"{file} is empty: its shape is {items.shape}.")
    require(1 <= items.ndim <= 4, f"Shape {items.shape} is neither vectors nor images.")
    are_images = items.ndim > 2
    if not are_images or items.dtype != np.uint8:
        _require_fits(items.size * (1 if are_images else 8), file)
    if items.dtype.kind == "f":
        for rows in chunks(items):
            if len(bad := np.argwhere(~np.isfinite(items[rows]))):
                raise DriftlabError(f"Row {rows.start + bad[0, 0]} of {file} has NaN or infinity.")
    if labels is not None:
        require(
            labels.size == len(items), f"{file} has {len(items)} items and {labels.size} labels."
        )
        labels = labels.reshape(-1)
    if not are_images:
        return Dataset(np.array(items, np.float64).reshape(len(items), -1), labels)

    images = _channels_last(items, layout)
    is_mask = images.dtype == np.uint8 and all(images[rows].max() <= 1 for rows in chunks(images))
    if images.dtype != np.uint8 or value_range is not None or is_mask:
        images = _to_uint8(images, *_value_range(images, value_range))
    dataset = Dataset(images, labels)
    if isinstance(images, np.memmap):
        dataset.check_source = _watch(file)
    return dataset
