"""Items that a user gives to a trained model: conditions, items to edit, and masks."""

from pathlib import Path
from typing import Any

import numpy as np

from driftlab.data import layouts
from driftlab.data.arrays import read_arrays, require_numbers
from driftlab.data.decoding import decode
from driftlab.data.deep_files import read_values
from driftlab.data.listing import image_names
from driftlab.runtime.errors import DriftlabError, require
from driftlab.spaces import ConditionSpace, Space


def is_array_file(path: Path) -> bool:
    return path.suffix.lower() in (".npy", ".npz")


def read_array(path: str, option: str) -> np.ndarray:
    require(Path(path).is_file(), f"{option}: {path} is not a file.")
    arrays = read_arrays(Path(path))
    values = next((arrays[key] for key in (option, "x", "arr_0") if key in arrays), None)
    if values is None:
        raise DriftlabError(f"{option}: {path} has no array named {option} or x.")
    require_numbers(values, f"{option}: {path}")
    return values


def _read_files(path: Path, option: str, read: Any) -> np.ndarray:
    require(path.exists(), f"{option}: {path} does not exist.")
    items = []
    for file in [path / name for name in image_names(path)] if path.is_dir() else [path]:
        try:
            items.append(read(file))
        except Exception as error:  # the decoders raise many kinds
            raise DriftlabError(f"{option}: {file} cannot be read ({error}).") from error
    require(len({item.shape for item in items}) == 1, f"{option}: the files differ in shape.")
    return np.stack(items)


def read_items(path: str, space: Space, option: str) -> np.ndarray:
    """Image files are read as training files are, and brought to the model's size."""
    if is_array_file(Path(path)):
        values = read_array(path, option)
        if space.holds_pictures and values.dtype != np.uint8:
            return layouts.to_uint8(values, *layouts.picture_range(values, None))
        return values
    require(space.is_spatial, f"{option} must be a .npy file, since the model takes vectors there.")
    size, channels = space.sides, space.outer_shape[-1]
    if space.holds_pictures:
        colour = _read_files(Path(path), option, lambda file: decode(file, size))
        return colour.mean(3, keepdims=True).round().astype(np.uint8) if channels == 1 else colour
    return _read_files(
        Path(path), option, lambda f: read_values(f, size if len(size) == 2 else None)
    )


def read_conditions(path: str, conditions: ConditionSpace) -> dict[str, np.ndarray]:
    require(conditions.spaces, "condition needs a model that was trained with one.")
    if len(conditions.spaces) > 1:
        require(
            path.endswith(".npz"), f"condition must be a .npz of {', '.join(conditions.spaces)}."
        )
    return {name: read_items(path, space, name) for name, space in conditions.spaces.items()}


def read_mask(path: str, space: Space) -> np.ndarray:
    """True, nonzero or white where the item is to be redrawn."""
    if is_array_file(Path(path)):
        return read_array(path, "mask")
    require(len(space.sides) == 2, "mask must be a .npy file, since the items are not images.")
    grey = _read_files(Path(path), "mask", lambda file: decode(file, space.sides)).max(3)
    return grey > grey.max() / 2  # so that a mask saved as 0 and 1 works too
