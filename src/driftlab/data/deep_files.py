"""PNG and TIFF files of more than 8 bits, read as the numbers that they hold."""

from pathlib import Path

import numpy as np

from driftlab.data.dataset import Dataset
from driftlab.data.resizing import resized

TIFF_SUFFIXES = (".tif", ".tiff")
PNG_DEPTH_AT = 24  # bytes into the file


def is_deep(path: Path) -> bool:
    """A file that cannot be read is not, and is named when it is decoded."""
    try:
        if path.suffix.lower() in TIFF_SUFFIXES:
            import tifffile  # slow to import

            with tifffile.TiffFile(path) as file:
                return file.pages.first.bitspersample > 8
        if path.suffix.lower() == ".png":
            with path.open("rb") as file:
                header = file.read(PNG_DEPTH_AT + 1)
            return header.startswith(b"\x89PNG") and header[PNG_DEPTH_AT] == 16
    except Exception:  # tifffile raises many kinds
        pass
    return False


def read_values(path: Path, size: tuple[int, ...] | None = None) -> np.ndarray:
    """With the axes that the file has. Only a single image can be resized."""
    import imagecodecs  # slow to import
    import tifffile

    is_tiff = path.suffix.lower() in TIFF_SUFFIXES
    values = tifffile.imread(path) if is_tiff else imagecodecs.imread(path)
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise ValueError("it holds NaN or infinity")
    if size is None:
        return values
    if values.ndim > 2 and (values.ndim > 3 or values.shape[2] > 4):
        raise ValueError(f"data.size cannot resize a stack of shape {values.shape}")
    layout = "nhw" if values.ndim == 2 else "nhwc"
    return resized(Dataset(values[None].astype(np.float32), layout=layout), size).items[0]
