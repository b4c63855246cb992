"""Items that a user gives to sample.py: conditions, items to edit, masks and samples."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from driftlab.data import layouts
from driftlab.data.arrays import ITEM_KEYS, interpreted, read_arrays, require_numbers
from driftlab.data.dataset import Dataset
from driftlab.data.decoding import decode
from driftlab.data.deep_files import read_values
from driftlab.data.folders import folder
from driftlab.data.listing import image_names
from driftlab.data.resizing import resized
from driftlab.runtime.console import console
from driftlab.runtime.errors import DriftlabError, require
from driftlab.spaces import ConditionSpace, Space


def is_array_file(path: Path) -> bool:
    return path.suffix.lower() in (".npy", ".npz")


def read_array(path: str, option: str) -> np.ndarray:
    require(Path(path).is_file(), f"{option}: {path} is not a file.")
    arrays = read_arrays(Path(path))
    values = next((arrays[key] for key in (option, *ITEM_KEYS) if key in arrays), None)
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


def read_samples(path: str, space: Space, skip_unreadable: bool) -> Dataset:
    """A folder or an array, read as training data is and brought to the size of `space`."""
    source, kind = Path(path), "pictures" if space.holds_pictures else "measurements"
    require(source.exists(), f"samples: {path} does not exist.")
    source = source / "samples.npz" if (source / "samples.npz").exists() else source
    if source.is_dir() and space.holds_pictures:
        samples = folder(path, space.sides, None, skip_unreadable, splits=False, kind=kind)
        sizes = (_sides_of(source / name, space.sides) for name in image_names(source))
        found = next((sides for sides in sizes if sides != space.sides), space.sides)
    else:
        layout = space.layout if space.is_spatial and not space.holds_pictures else None
        if source.is_dir():
            samples = folder(
                path, None, None, skip_unreadable, splits=False, kind=kind, layout=layout
            )
        else:
            samples = interpreted(read_array(str(source), "samples"), source, layout, kind=kind)
        found = samples.sides
        samples = resized(samples, space.sides if len(found) == len(space.sides) == 2 else None)
    if space.holds_pictures and (samples.items.shape[-1], space.shape[0]) == (1, 3):
        samples = replace(
            samples, items=np.broadcast_to(samples.items, (*samples.items.shape[:3], 3))
        )
    require(
        samples.items.shape[1:] == space.outer_shape,
        f"The samples have shape {samples.items.shape[1:]}, and the data {space.outer_shape}.",
    )
    if found != space.sides:
        console.print(
            f"Samples of size {found} were cropped and resized to the data's {space.sides}."
        )
    return samples


def _sides_of(file: Path, like: tuple[int, ...]) -> tuple[int, ...]:
    """From its header. One that has the right sides may only be stored on its side."""
    with suppress(OSError), Image.open(file) as image:
        return like if sorted(image.size) == sorted(like) else image.size[::-1]
    return like
