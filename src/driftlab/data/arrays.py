"""The user's own .npy or .npz file: pictures, vectors or other measurements, with conditions."""

import zipfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import numpy as np

from driftlab.data import layouts
from driftlab.data.dataset import Dataset, chunks
from driftlab.runtime.errors import DriftlabError, require
from driftlab.runtime.options import Flag, one_of
from driftlab.spaces.layouts import channels_first, in_layout

MAX_BYTES_IN_MEMORY = 8 * 2**30
MAX_BYTES_COPIED = 2**28  # a larger .npy file is mapped
ITEM_KEYS = ("x", "X", "images", "data", "arr_0")
LABEL_KEYS = ("y", "labels", "label", "arr_1")

Kind = Annotated[str, one_of("auto", "pictures", "measurements")]


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """By key. The one array of a .npy file is x."""
    try:
        found = np.load(path, "r" if path.stat().st_size > MAX_BYTES_COPIED else None, False)
        if isinstance(found, np.ndarray):
            return {"x": found}
        require_fits(sum(member.file_size for member in found.zip.infolist()), path)
        return dict(found)
    except DriftlabError:
        raise
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise DriftlabError(f"{path} is not a .npy or .npz file of plain numbers.") from error


def require_fits(size: int, what: object) -> None:
    require(
        size <= MAX_BYTES_IN_MEMORY,
        f"{what} would take {size / 2**30:.0f} GiB of memory, and the limit is "
        f"{MAX_BYTES_IN_MEMORY // 2**30}. A .npy that needs no converting is read at any size.",
    )


def require_numbers(items: np.ndarray, what: object) -> None:
    require(items.dtype.kind in "buif", f"{what} holds {items.dtype}, not real numbers.")
    require(items.size and items.ndim, f"{what} is empty: its shape is {items.shape}.")
    require(items.ndim <= 5, f"{what} has shape {items.shape}, with more axes than a volume.")


def require_finite(items: np.ndarray, layout: str, what: object) -> None:
    for rows in chunks(items) if items.dtype.kind == "f" else ():
        if not (is_finite := np.isfinite(channels_first(items[rows], layout))).all():
            item, channel, *_ = np.argwhere(~is_finite)[0]
            raise DriftlabError(
                f"{what} has NaN or infinity, first in item {rows.start + item}, channel {channel}."
            )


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


def interpreted(
    items: np.ndarray,
    what: object,
    layout: str | None = None,
    value_range: Sequence[float] | None = None,
    kind: str = "auto",
) -> Dataset:
    require_numbers(items, what)
    if items.ndim <= 2 and layout is None:
        require_finite(items.reshape(len(items), -1), "nc", what)
        return Dataset(items.reshape(len(items), -1))
    are_pictures = kind == "pictures" or value_range is not None
    if kind == "auto" and not are_pictures and items.ndim in (3, 4):
        if items.dtype != np.uint8 and layout in (None, *layouts.PICTURE_LAYOUTS):
            value_range = layouts.plain_picture_range(items)
        are_pictures = items.dtype == np.uint8 or value_range is not None
    layout = layouts.layout_of(items.shape, layout, are_pictures)
    require_finite(items, layout, what)
    if not are_pictures or layout not in layouts.PICTURE_LAYOUTS:
        return Dataset(items, layout=layout)

    images = in_layout(channels_first(items, layout), "nhwc")
    is_mask = images.dtype == np.uint8 and all(images[rows].max() <= 1 for rows in chunks(images))
    if images.dtype != np.uint8 or value_range is not None or is_mask:
        require_fits(images.size, what)
        images = layouts.to_uint8(images, *layouts.picture_range(images, value_range))
    return Dataset(images)


def _condition(name: str, values: np.ndarray, data: Dataset, like: str) -> Dataset:
    require_numbers(values, name)
    count = len(data.items)
    require(len(values) == count, f"There are {count} items, and {name} has {len(values)} rows.")
    is_signal = values.shape[1:] == data.sides and len(data.sides) == 1
    if not data.sides or (values.ndim <= 2 and not is_signal):
        return interpreted(values.reshape(count, -1), name)
    layout = layouts.aligned_layout(name, values.shape, data.sides, like)
    if values.dtype == np.uint8 and layout == "nhwc" and values.max() > 1:
        return Dataset(values)
    return interpreted(values, name, layout, kind="measurements")  # it keeps its units and layout


def array(
    path: str | None,
    layout: str | None = None,
    value_range: Sequence[float] | None = None,
    kind: Kind = "auto",
    use_conditions: Flag = True,
) -> Dataset:
    require(path, "data=array needs data.path=FILE.npy or FILE.npz.")
    file = Path(str(path)).expanduser()
    require(file.is_file(), f"data.path: {file} is not a file.")
    arrays = read_arrays(file)
    label_key = next((key for key in LABEL_KEYS if key in arrays), None)
    conditions = sorted(key for key in arrays if key.startswith("condition"))
    others = [key for key in arrays if key not in (label_key, *conditions)]
    keys = others if len(others) == 1 else [key for key in ITEM_KEYS if key in arrays]
    require(
        len(keys) == 1,
        f"{file} holds {', '.join(arrays) or 'nothing'}. Name the items x, any classes y, and any "
        "other condition condition.",
    )
    data = interpreted(arrays[keys[0]], file, layout, value_range, kind)
    labels = arrays[label_key] if label_key else None
    if labels is not None:
        require(
            labels.size == len(data.items),
            f"{file} has {len(data.items)} items and {labels.size} labels. If {label_key} is not "
            "one class for each item, name it condition.",
        )
        labels = labels.reshape(-1)
    dataset = Dataset(data.items, labels, layout=data.layout)
    dataset.digested_as = None if data.sides else np.float64
    for name in conditions if use_conditions else ():
        dataset.conditions[name] = _condition(name, arrays[name], data, data.layout or "nhwc")
    if isinstance(data.items, np.memmap):
        dataset.check_source = _watch(file)
    return dataset
