"""The image files of a folder."""

import itertools
import os
from collections.abc import Iterator
from pathlib import Path

from driftlab.runtime.errors import require
from driftlab.storage.directory import OWN_FILES, RunDirectory

MAX_FILES = 5_000_000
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


def image_names(root: Path) -> list[str]:
    names = list(itertools.islice(_walk(root), MAX_FILES + 1))
    require(len(names) <= MAX_FILES, f"{root} holds more than {MAX_FILES:,} images.")
    require(names, f"{root} holds no image files.")
    return names
