"""Data that a Python program hands over, written as the file that `data=array` reads."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from driftlab.runtime.errors import DriftlabError, require


def _plain(values: Any) -> np.ndarray:
    return values.numpy(force=True) if isinstance(values, torch.Tensor) else np.asarray(values)


def _columns(dataset: Any) -> dict[str, np.ndarray]:
    """Its items are x, (x, y), or dicts with the keys of a .npz file. Each is read once."""
    is_stream = isinstance(dataset, torch.utils.data.IterableDataset)
    require(hasattr(dataset, "__len__"), "The Dataset needs a length: it is read once, whole.")
    columns: dict[str, list[np.ndarray]] = {}
    for item in dataset if is_stream else map(dataset.__getitem__, range(len(dataset))):
        if not isinstance(item, Mapping):
            parts = item if isinstance(item, tuple | list) else [item]
            require(len(parts) <= 2, "An item of the Dataset is x, (x, y), or a dict.")
            item = dict(zip("xy", parts, strict=False))
        for key, value in item.items():
            columns.setdefault(key, []).append(_plain(value))
    try:
        return {key: np.stack(values) for key, values in columns.items()}
    except ValueError as error:
        raise DriftlabError("The Dataset's items must all have one shape.") from error


def save_as_file(data: Any, folder: Path) -> Path:
    if isinstance(data, torch.utils.data.Dataset):
        data = _columns(data)
    arrays: dict[str, Any] = dict(data) if isinstance(data, Mapping) else {"x": data}
    path = folder / "data-passed-from-python"
    if list(arrays) == ["x"]:
        np.save(path, _plain(arrays["x"]))
        return path.with_suffix(".npy")
    np.savez(path, **{key: _plain(values) for key, values in arrays.items()})  # type: ignore[arg-type]
    return path.with_suffix(".npz")
