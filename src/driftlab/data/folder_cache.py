"""Image files, decoded once into one memory-mapped array."""

import hashlib
import os
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import numpy as np
from filelock import FileLock
from PIL import Image

from driftlab.data.decoding import decode
from driftlab.data.deep_files import is_deep, read_values
from driftlab.runtime.console import progress_bar
from driftlab.runtime.cores import usable_cores
from driftlab.runtime.errors import DriftlabError, require
from driftlab.runtime.files import atomic, digest_of, read_json, write_json
from driftlab.storage.cache import cache_directory

CACHE_VERSION = 2
DEFAULT_SIZE = (64, 64)  # of pictures. Measurements keep their own.
FILES_PER_ROUND = 128  # bounds the decoded images that wait in memory

Size = tuple[int, ...] | None
# Called only if there is work to do: whether the items are pictures, and how to read one by name.
Reader = Callable[[], tuple[bool, Callable[[str], np.ndarray]]]


@dataclass
class Index:
    are_pictures: bool
    unreadable: dict[str, str]  # with the reason for each
    shape: tuple[int, ...] = ()  # of one item
    dtype: str = "u1"
    is_grey: bool = True
    digest: str = ""


def _stamp(path: str) -> tuple[int, ...]:
    """Changes whenever the file does. A dangling link has none, and is named when decoded."""
    try:
        status = os.stat(path)
    except OSError:
        return ()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _are_pictures(root: Path, names: list[str], kind: str) -> bool:
    if kind != "auto":
        return kind == "pictures"
    shallow = [name for name in names if not is_deep(root / name)]
    if shallow and len(shallow) < len(names) / 2:
        raise DriftlabError(
            f"Most files in {root} have more than 8 bits, but {len(shallow)} have not, or cannot "
            f"be read: {', '.join(shallow[:5])}. Remove those, or pass data.kind=measurements to "
            "keep every file's values, or data.kind=pictures to scale them all to 8 bits."
        )
    return bool(shallow)


def _read(root: Path, size: Size, are_pictures: bool, kind: str, name: str) -> np.ndarray:
    if not are_pictures:
        return read_values(root / name, size)
    pixels = decode(root / name, size or DEFAULT_SIZE)
    if kind == "auto" and 0 < pixels.max() < 32 and is_deep(root / name):
        raise ValueError("8 bits would ruin it. Give such scans a folder of their own")
    return pixels


def _read_or_explain(read: Callable[[str], np.ndarray], name: str) -> np.ndarray | str:
    try:
        return read(name)
    except Image.UnidentifiedImageError:
        return "not an image that Pillow can read"
    except Exception as error:  # the decoders raise many kinds for a damaged file
        return str(error)


def _build(names: list[str], reader: Reader, values: Path) -> Index:
    are_pictures, read_one = reader()
    index, digest, read = (
        Index(are_pictures, {}),
        hashlib.sha256(),
        partial(_read_or_explain, read_one),
    )
    with (
        atomic(values) as temporary,
        temporary.open("wb") as file,
        ThreadPoolExecutor(min(usable_cores(), 16)) as pool,
        progress_bar("Decoding", len(names)) as advance,
    ):
        for start in range(0, len(names), FILES_PER_ROUND):
            batch = names[start : start + FILES_PER_ROUND]
            for name, item in zip(batch, pool.map(read, batch), strict=True):
                if isinstance(item, str):
                    index.unreadable[name] = item
                    continue
                if not index.are_pictures:  # files may differ in their type
                    item = item.astype(np.result_type(item.dtype, np.float32))
                if not index.shape:
                    index.shape, index.dtype = item.shape, item.dtype.str
                    _require_room(len(names) * item.nbytes, values.parent)
                require(
                    item.shape == index.shape,
                    f"{name} has shape {item.shape}, and the files before it {index.shape}. "
                    "If they differ only in size, set data.size.",
                )
                item = np.ascontiguousarray(item, index.dtype)
                index.is_grey = index.is_grey and bool((item == item[..., :1]).all())
                file.write(item.data)
                digest.update(item.data)
            advance(len(batch))
    index.digest = digest.hexdigest()
    return index


def _require_room(needed: int, folder: Path) -> None:
    free = shutil.disk_usage(folder).free
    require(
        needed < free,
        f"The decoded files need {needed / 1e9:.1f} GB of cache, and {folder} has "
        f"{free / 1e9:.1f} GB free. Lower data.size, or set DRIFTLAB_CACHE.",
    )


def _mapped(values: Path, files: int) -> tuple[np.ndarray, Index]:
    index = Index(**read_json(values.with_suffix(".json")))
    shape = (files - len(index.unreadable), *index.shape)
    return np.memmap(values, index.dtype, "r", shape=shape) if shape[0] else np.empty(0), index


def decoded_files(root: Path, names: list[str], size: Size, kind: str) -> tuple[np.ndarray, Index]:
    def reader() -> tuple[bool, Callable[[str], np.ndarray]]:
        are_pictures = _are_pictures(root, names, kind)
        return are_pictures, partial(_read, root, size, are_pictures, kind)

    listing = hashlib.sha256()
    for name in names:
        listing.update(ascii((name, _stamp(f"{root}/{name}"))).encode())
    return decoded([str(root), size, kind], listing.hexdigest(), names, reader)


def decoded(
    source: object, version: object, names: list[str], reader: Reader
) -> tuple[np.ndarray, Index]:
    """The readable items in order. A source's new version takes the place of its old one."""
    cache = cache_directory("images", digest_of(CACHE_VERSION, source))
    cache.mkdir(parents=True, exist_ok=True)
    values = cache / f"{digest_of(version)}.values"
    with FileLock(cache / "lock"):  # the first job builds the cache, and the others wait for it
        try:
            return _mapped(values, len(names))
        except (OSError, ValueError, TypeError):  # it is absent, or damaged
            for stale in cache.glob("*.*"):
                stale.unlink()
            write_json(values.with_suffix(".json"), asdict(_build(names, reader, values)))
            return _mapped(values, len(names))
