"""The user's folder of images, decoded once into a memory-mapped cache."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from filelock import FileLock
from PIL import Image

from driftlab.data.dataset import Dataset
from driftlab.data.decoding import decode
from driftlab.data.labelling import labelled, training_first
from driftlab.runtime.console import console, progress_bar
from driftlab.runtime.cores import usable_cores
from driftlab.runtime.errors import DriftlabError, require
from driftlab.runtime.files import atomic, digest_of, read_json, write_json
from driftlab.runtime.options import Flag
from driftlab.storage.cache import cache_directory
from driftlab.storage.directory import OWN_FILES, RunDirectory

CACHE_VERSION = 1
MAX_FILES = 5_000_000
FILES_PER_ROUND = 512  # bounds the decoded images that wait in memory
# Those that Pillow may not read are listed too, so that they are named and not passed over.
IMAGE_SUFFIXES = frozenset((".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".gif",
    ".tif", ".tiff", ".ppm", ".pgm", ".pbm", ".pnm", ".tga", ".jp2", ".avif", ".heic", ".heif",
    ".jxl"))  # fmt: skip
SYSTEM_FOLDERS = ("__MACOSX", "@eaDir", "$RECYCLE.BIN")


def _walk(root: Path) -> Iterator[str]:
    """The images' paths relative to the root, in a fixed order."""
    visited = set()
    for parent, folders, files in os.walk(root, followlinks=True, onerror=_raise):
        if (real := os.path.realpath(parent)) in visited:
            folders.clear()
            continue
        visited.add(real)
        ours = (*OWN_FILES, "wandb") if RunDirectory(parent).holds_a_job() else ()
        passed_over = (*SYSTEM_FOLDERS, *ours)
        folders[:] = sorted(f for f in folders if not f.startswith(".") and f not in passed_over)
        prefix = "".join(f"{part}/" for part in Path(parent).relative_to(root).parts)
        for name in sorted(set(files).difference(ours)):
            if not name.startswith(".") and os.path.splitext(name)[1].lower() in IMAGE_SUFFIXES:
                yield prefix + name


def _raise(error: OSError) -> None:
    raise error


def _stamp(path: str) -> tuple[int, ...]:
    """Changes whenever the file does. A dangling link has none, and is named when decoded."""
    try:
        status = os.stat(path)
    except OSError:
        return ()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _decode_or_explain(path: Path, size: tuple[int, int]) -> np.ndarray | str:
    try:
        return decode(path, size)
    except Image.UnidentifiedImageError:
        return "not an image that Pillow can read"
    except Exception as error:  # Pillow's decoders raise many kinds for a damaged file
        return str(error)


def _build(root: Path, names: list[str], size: tuple[int, int], pixels: Path) -> dict:
    """Write the pixels of every readable file, and return the cache's index."""
    needed, free = len(names) * size[0] * size[1] * 3, shutil.disk_usage(pixels.parent).free
    require(
        needed < free,
        f"{len(names):,} images of {size[0]} x {size[1]} need {needed / 1e9:.1f} GB of cache, and "
        f"{pixels.parent} has {free / 1e9:.1f} GB free. Lower data.size, or set DRIFTLAB_CACHE.",
    )
    unreadable, grey, digest = {}, True, hashlib.sha256()
    with (
        atomic(pixels) as temporary,
        temporary.open("wb") as file,
        ThreadPoolExecutor(min(usable_cores(), 16)) as pool,
        progress_bar("Decoding", len(names)) as advance,
    ):
        for start in range(0, len(names), FILES_PER_ROUND):
            batch = names[start : start + FILES_PER_ROUND]
            results = pool.map(lambda name: _decode_or_explain(root / name, size), batch)
            for name, result in zip(batch, results, strict=True):
                if isinstance(result, str):
                    unreadable[name] = result
                    continue
                grey = grey and bool((result == result[..., :1]).all())
                file.write(result.data)
                digest.update(result.data)
            advance(len(batch))
    return {"unreadable": unreadable, "grey": grey, "digest": digest.hexdigest()}


def _is_whole(index_file: Path, pixels: Path, files: int, item_bytes: int) -> bool:
    try:
        readable = files - len(read_json(index_file)["unreadable"])
        return pixels.stat().st_size == readable * item_bytes
    except (OSError, DriftlabError):
        return False


def folder(
    path: str | None,
    size: tuple[int, int],
    channels: int | None = None,
    skip_unreadable: Flag = False,
    splits: Flag = True,
) -> Dataset:
    require(path, "data=folder needs data.path=FOLDER.")
    require(channels in (None, 1, 3), f"data.channels is 1 or 3, not {channels}.")
    root = Path(str(path)).expanduser().resolve()
    require(root.is_dir(), f"data.path: {root} is not a folder.")
    names, listing = [], hashlib.sha256()
    for name in _walk(root):
        names.append(name)
        listing.update(ascii((name, _stamp(f"{root}/{name}"))).encode())
        require(len(names) <= MAX_FILES, f"{root} holds more than {MAX_FILES:,} images.")
    require(names, f"{root} holds no image files.")
    if splits and (ordered := training_first(names)) != names:
        names = ordered
        listing.update(b"reordered")

    cache = cache_directory("images", digest_of(CACHE_VERSION, str(root), list(size)))
    cache.mkdir(parents=True, exist_ok=True)
    index_file = cache / f"{listing.hexdigest()[:16]}.json"
    pixels = index_file.with_suffix(".uint8")
    with FileLock(cache / "lock"):  # the first job builds the cache, and the others wait for it
        if not _is_whole(index_file, pixels, len(names), 3 * size[0] * size[1]):
            for stale in [*cache.glob("*.json*"), *cache.glob("*.uint8*")]:
                stale.unlink()
            write_json(index_file, _build(root, names, (size[0], size[1]), pixels))
        index = read_json(index_file)
        names = _readable(root, names, index["unreadable"], skip_unreadable)
        items = np.memmap(pixels, np.uint8, "r", shape=(len(names), *size, 3))

    require(channels != 1 or index["grey"], f"data.channels=1, but {root} holds colour images.")
    channels = channels or (1 if index["grey"] else 3)
    return Dataset(items[..., :channels], *labelled(names, splits), digest=index["digest"])


def _readable(root: Path, names: list[str], unreadable: dict[str, str], skip: bool) -> list[str]:
    if unreadable:
        lines = [f"  {name}: {reason}" for name, reason in list(unreadable.items())[:20]]
        report = "\n".join([f"{len(unreadable)} of the files in {root} cannot be read:", *lines])
        require(len(unreadable) < len(names), report)
        require(skip, f"{report}\nMend or remove them, or pass data.skip_unreadable=true.")
        console.print(f"{report}\nThey are skipped.")
    return [name for name in names if name not in unreadable]
