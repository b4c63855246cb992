"""The real items that samples are set beside, and the conditions that go with them."""

from typing import Any

import numpy as np

from driftlab.data.dataset import Dataset
from driftlab.inference.parts import ModelParts


def unseen_rows(dataset: Dataset) -> np.ndarray:
    """The held-out rows, unless the dataset is too small to have any."""
    train, held_out = dataset.split
    return held_out if len(held_out) > 1 else train


def in_mixed_order(dataset: Dataset, rows: np.ndarray) -> np.ndarray:
    """So that the first few stand for them all: a source's own split may be sorted by class."""
    is_sorted = dataset.labels is None or (np.diff(dataset.labels[rows]) >= 0).all()
    is_own_split = dataset.num_train is not None
    return np.random.RandomState(0).permutation(rows) if is_own_split and is_sorted else rows


def given_at(dataset: Dataset, model: ModelParts, rows: np.ndarray) -> dict[str, Any]:
    """The options of a SampleSeries in which sample i has the conditions of rows[i]."""
    if not model.conditions.spaces:
        return {}
    options: dict[str, Any] = {
        "condition": {n: dataset.conditions[n].take(rows).numpy() for n in model.conditions.spaces}
    }
    if model.class_names and dataset.labels is not None:
        options["label"] = [dataset.class_names[label] for label in dataset.labels[rows]]
    return options
