"""Any image dataset that the `datasets` library loads, by its name or from local files."""

import io
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from driftlab.data.dataset import Dataset
from driftlab.data.decoding import decode
from driftlab.data.folder_cache import DEFAULT_SIZE, Size, decoded
from driftlab.data.folders import as_pictures, readable
from driftlab.data.labelling import HELD_OUT
from driftlab.process import NO_LABEL
from driftlab.runtime.errors import DriftlabError, require
from driftlab.runtime.options import Flag, one_of


def hub(
    path: str | None,
    size: Size = None,
    subset: str | None = None,
    image_column: str | None = None,
    label_column: str | None = None,
    channels: Annotated[int, one_of(1, 3)] | None = None,
    skip_unreadable: Flag = False,
) -> Dataset:
    require(path, "data=hub needs data.path=NAME, or a folder or file of Parquet.")
    try:
        import datasets
    except ImportError as error:
        raise DriftlabError(
            'data=hub needs the extra of that name: pip install ".[hub]"'
        ) from error
    try:
        is_file = Path(str(path)).is_file()
        splits = (
            datasets.load_dataset("parquet", data_files=path)
            if is_file
            else datasets.load_dataset(path, subset)
        )
    except Exception as error:  # the library and the Hub's client raise many kinds
        raise DriftlabError(
            f"The dataset {path} could not be loaded: {str(error)[:300]}"
        ) from error
    first = "train" if "train" in splits else next(iter(splits))
    # As in a folder, but a test split is often unlabelled, so a validation split comes first.
    others = sorted(HELD_OUT & splits.keys() - {first}, key=lambda name: name.startswith("test"))
    parts = [splits[name] for name in [first, *others[:1]]]
    table = datasets.concatenate_datasets(parts)
    image = _column(table, image_column, datasets.Image, "data.image_column")
    require(image, f"{path} has no column of images among {', '.join(table.column_names)}.")
    label = _column(table, label_column, datasets.ClassLabel, "data.label_column")
    files = table.select_columns([image]).cast_column(image, datasets.Image(decode=False))

    def read(row: str) -> np.ndarray:
        file = files[int(row)][image]
        return decode(
            io.BytesIO(file["bytes"]) if file["bytes"] else file["path"], size or DEFAULT_SIZE
        )

    rows = list(map(str, range(len(table))))
    version = [[part.cache_files for part in parts], len(rows)]
    items, index = decoded([path, subset, image, size], version, rows, lambda: (True, read))
    kept = np.array(readable(f"the rows of {path}", rows, index.unreadable, skip_unreadable), int)
    labels, names = (
        np.array(table[label][:])[kept] if label else None,
        getattr(table.features.get(label), "names", []),
    )
    num_train = int((kept < len(parts[0])).sum()) if others else None
    if names and labels is not None:
        labels = np.array([NO_LABEL if value is None else value for value in labels])
        require((labels[:num_train] >= 0).all(), f"Some training rows of {path} have no {label}.")
    pictures = as_pictures(path, items, index, channels)
    return Dataset(pictures, labels, list(names), num_train, index.digest)


def _column(table: Any, named: str | None, kind: type, option: str) -> str | None:
    found = [name for name, feature in table.features.items() if isinstance(feature, kind)]
    found = (
        [named] if named else found or ["label"] * ("label" in table.features and "label" in option)
    )
    require(
        len(found) <= 1 and set(found) <= table.features.keys(),
        f"Set {option} to one of {', '.join(table.column_names if named else found)}.",
    )
    return next(iter(found), None)
