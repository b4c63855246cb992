"""What a folder's layout says: which files are held out, and the class of each."""

import os

import numpy as np

from driftlab.process import NO_LABEL
from driftlab.runtime.errors import require

TRAINING = {"train", "training"}
HELD_OUT = {"val", "valid", "validation", "dev", "eval", "test", "testing"}


def _below_common_folder(names: list[str]) -> list[list[str]]:
    common = os.path.commonpath([os.path.dirname(name) for name in names])
    return [name[len(common) :].lstrip("/").split("/") for name in names]


def _has_splits(paths: list[list[str]]) -> bool:
    tops = {parts[0].lower() for parts in paths}
    if not (tops & TRAINING and tops & HELD_OUT):
        return False
    others = sorted(tops - TRAINING - HELD_OUT)
    require(
        not others,
        f"The folder has splits such as train and test, and beside them {', '.join(others[:5])}. "
        "Move that into a split, or pass data.splits=false if these folders are classes.",
    )
    return True


def training_first(names: list[str]) -> list[str]:
    paths = _below_common_folder(names)
    if not _has_splits(paths):
        return names
    order = sorted(range(len(names)), key=lambda row: paths[row][0].lower() not in TRAINING)
    return [names[row] for row in order]


def labelled(names: list[str], splits: bool) -> tuple[np.ndarray | None, list[str], int | None]:
    """The labels, the class names, and the number of training files if the rest are held out.

    A file's class is its folder, just below its split or the deepest folder that holds them all.
    """
    paths, num_train = _below_common_folder(names), None
    if splits and _has_splits(paths):
        num_train = sum(parts[0].lower() in TRAINING for parts in paths)
        paths = [parts[1:] for parts in paths]
    if any(len(parts) == 1 for parts in paths[:num_train]):
        return None, [], num_train
    classes = sorted({parts[0] for parts in paths[:num_train]})
    index = {name: number for number, name in enumerate(classes)}
    return np.array([index.get(parts[0], NO_LABEL) for parts in paths]), classes, num_train
