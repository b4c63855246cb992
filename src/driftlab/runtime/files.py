"""Writes that are whole or absent."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from driftlab.runtime.errors import DriftlabError

UNFINISHED = ".driftlab-unfinished"  # ends the name of all that is ours to delete


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a name to write to. Only when the block succeeds does it replace `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f"{path.name}.{os.getpid()}{UNFINISHED}")
    try:
        temporary.touch()
        mode = temporary.stat().st_mode  # by the umask, which safetensors does not follow
        yield temporary
        temporary.chmod(mode)
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        if error.errno and not error.filename:  # a full disk names no file
            error.filename = str(path)
        raise
    finally:
        temporary.unlink(missing_ok=True)


def copy_file(source: Path, destination: Path) -> None:
    with atomic(destination) as temporary:
        shutil.copyfile(source, temporary)


def write_json(path: Path, value: object) -> None:
    """JSON has no infinity and no NaN, so they become null."""
    finite = json.loads(json.dumps(value), parse_constant=lambda _: None)
    with atomic(path) as temporary:
        temporary.write_text(json.dumps(finite, indent=2) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise DriftlabError(f"{path} is damaged: it is not valid JSON.") from error


def digest_of(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]
