"""A cache entry of tensors, which jobs that start together make only once."""

from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from safetensors.torch import save_file
from torch import Tensor

from driftlab.files import atomic


def ensure_cached(path: Path, make: Callable[[], dict[str, Tensor]]) -> Path:
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            tensors = {name: value.cpu().contiguous() for name, value in make().items()}
            with atomic(path) as temporary:
                save_file(tensors, temporary)
    return path
