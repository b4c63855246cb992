"""The user's folder of pictures or scans, perhaps with a second folder of conditions."""

import os
from pathlib import Path
from typing import Annotated

import numpy as np

from driftlab.data import layouts
from driftlab.data.arrays import Kind
from driftlab.data.dataset import Dataset
from driftlab.data.folder_cache import Index, Size, decoded_files
from driftlab.data.labelling import labelled, training_first
from driftlab.data.listing import image_names
from driftlab.runtime.console import console
from driftlab.runtime.errors import require
from driftlab.runtime.options import Flag, one_of


def folder(
    path: str | None,
    size: Size = None,
    channels: Annotated[int, one_of(1, 3)] | None = None,
    skip_unreadable: Flag = False,
    splits: Flag = True,
    kind: Kind = "auto",
    layout: str | None = None,
    condition: str | None = None,
) -> Dataset:
    require(path, "data=folder needs data.path=FOLDER.")
    root = _root(str(path), "data.path")
    names = training_first(image_names(root)) if splits else image_names(root)
    items, index = decoded_files(root, names, size, kind)
    names = readable(f"the files in {root}", names, index.unreadable, skip_unreadable)
    dataset = _dataset(root, items, index, channels, layout)
    dataset.labels, dataset.class_names, dataset.num_train = labelled(names, splits)
    if condition:
        other = _root(condition, "data.condition")
        partners = _partners(names, other)
        sides = dataset.sides if len(dataset.sides) == 2 else None
        items, index = decoded_files(other, partners, sides, kind)
        readable(f"the files in {other}", partners, index.unreadable, skip=False)
        if not index.are_pictures:
            layout = layouts.aligned_layout("data.condition", items.shape, dataset.sides, "nhwc")
        dataset.conditions["condition"] = _dataset(other, items, index, None, layout)
    return dataset


def _root(path: str, option: str) -> Path:
    root = Path(path).expanduser().resolve()
    require(root.is_dir(), f"{option}: {root} is not a folder.")
    return root


def _dataset(
    root: Path, items: np.ndarray, index: Index, channels: int | None, layout: str | None
) -> Dataset:
    if not index.are_pictures:
        layout = layouts.layout_of(
            items.shape, layout or ("nhw" if items.ndim == 3 else None), False
        )
        return Dataset(items, digest=index.digest, layout=layout)
    return Dataset(as_pictures(root, items, index, channels), digest=index.digest)


def as_pictures(
    source: object, items: np.ndarray, index: Index, channels: int | None
) -> np.ndarray:
    require(channels != 1 or index.is_grey, f"data.channels=1, but {source} holds colour images.")
    return items[..., : channels or (1 if index.is_grey else 3)]


def _partners(names: list[str], other: Path) -> list[str]:
    """The files of the same names in the other folder, whatever their suffixes."""
    found = image_names(other)
    by_stem, exact = {os.path.splitext(name)[0]: name for name in found}, set(found)
    missing = [name for name in names if os.path.splitext(name)[0] not in by_stem]
    require(
        not missing,
        f"data.condition: {other} has no match for {len(missing)} of the files, such as "
        f"{', '.join(missing[:5])}.",
    )
    return [name if name in exact else by_stem[os.path.splitext(name)[0]] for name in names]


def readable(where: str, names: list[str], unreadable: dict[str, str], skip: bool) -> list[str]:
    if unreadable:
        lines = [f"  {name}: {reason}" for name, reason in list(unreadable.items())[:20]]
        report = "\n".join([f"{len(unreadable)} of {where} cannot be read:", *lines])
        require(len(unreadable) < len(names), report)
        require(skip, f"{report}\nMend or remove them, or pass data.skip_unreadable=true.")
        console.print(f"{report}\nThey are skipped.")
    return [name for name in names if name not in unreadable]
