"""Results that are slow to make, kept on disk. Losing one costs time, and never a job."""

import os
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from filelock import FileLock
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from driftlab.runtime.console import console
from driftlab.runtime.files import atomic

Tensors = dict[str, Tensor]
MAX_BYTES_OF_A_KIND = 2**29


def cache_directory(*parts: str) -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "driftlab"
    return Path(os.environ.get("DRIFTLAB_CACHE", default), *parts)


def kept(path: Path, make: Callable[[], Tensors]) -> Tensors:
    """The host tensors in the file, which is made first if it is absent or damaged."""
    with suppress(OSError, SafetensorError):
        return load_file(path)
    tensors = {name: value.cpu().contiguous() for name, value in make().items()}
    try:
        with atomic(path) as temporary:
            save_file(tensors, temporary)
    except (OSError, SafetensorError) as error:
        console.print(f"Going on without writing {path}: {error}")
    return tensors


def cached(kind: str, key: str, make: Callable[[], Tensors]) -> Tensors:
    """An entry of the user's cache. Of jobs that start together, only one makes it."""
    path = cache_directory(kind, f"{key}.safetensors")
    with ExitStack() as held:
        with suppress(OSError):  # the cache may be read-only
            held.enter_context(FileLock(path.with_suffix(".lock")))
        tensors = kept(path, make)
    with suppress(OSError):  # and another job may be pruning it
        os.utime(path)
        _prune(path.parent)
    return tensors


def _prune(folder: Path) -> None:
    """The entries that were used last stay."""
    entries = sorted(folder.rglob("*.safetensors"), key=os.path.getmtime, reverse=True)
    total = 0
    for entry in entries[1:]:
        total += entry.stat().st_size
        if total > MAX_BYTES_OF_A_KIND:
            entry.unlink()
            entry.with_suffix(".lock").unlink(missing_ok=True)


class Spool:
    """The batches of a long piece of work, so that a stopped job goes on where it was."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder

    def batch(self, name: str, rows: range, make: Callable[[], Tensors]) -> Tensors:
        if self.folder is None:
            return make()
        return kept(self.folder / f"{name}-{rows.start}-{rows.stop}.safetensors", make)
