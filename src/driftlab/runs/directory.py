"""Where a job's files go, and the guarantee that a new job never overwrites an old one."""

import itertools
import shlex
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path

from filelock import FileLock, Timeout

from driftlab.errors import DriftlabError, require

OUTPUTS = Path("outputs")
LOCK_SECONDS = 15  # time for a job that is being requeued to finish its last save
HELD_LOCKS = ExitStack()
OWN_FILES = ("config.yaml", "summary.json", "metrics.csv", "checkpoints", "model.safetensors",
    "previews", "samples.npz", "samples.png", "trajectories.npz", "images",
    "reflow-pairs.safetensors", "classes.png", "interpolation.png", "animation.gif")  # fmt: skip


class RunDirectory:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.config = self.path / "config.yaml"
        self.summary = self.path / "summary.json"
        self.metrics = self.path / "metrics.csv"
        self.export = self.path / "model.safetensors"
        self.picture = self.path / "samples.png"
        self.checkpoints = self.path / "checkpoints"
        self.last_checkpoint = self.checkpoints / "last.ckpt"

    @classmethod
    def holding(cls, source: Path) -> "RunDirectory | None":
        """Of a run's own folder or checkpoint. None for a file that was carried away from it."""
        if not source.is_file():
            return cls(source)
        return cls(source.parents[1]) if source.parent.name == "checkpoints" else None

    @property
    def quoted(self) -> str:
        """The path as a value on the command line: quoted for Hydra, and then for the shell."""
        text = str(self.path)
        if text.isascii() and shlex.quote(text) == text and not set(text) & set("=,"):
            return text
        return shlex.quote('"' + text.replace('"', '\\"') + '"')

    def is_unused(self) -> bool:
        return not any((self.path / name).exists() for name in OWN_FILES)

    def require_unused(self) -> None:
        require(
            self.is_unused(),
            f"{self.path} already holds a run. Choose another run_dir, or continue a training "
            f"run with resume={self.quoted}",
        )

    def lock(self) -> None:
        """Held until HELD_LOCKS is closed, or this process dies."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            HELD_LOCKS.enter_context(FileLock(self.path / ".lock", timeout=LOCK_SECONDS))
        except Timeout as error:
            raise DriftlabError(f"Another job is running in {self.path}.") from error
        for leftover in [*self.path.glob("*.partial"), *self.checkpoints.glob("*.partial")]:
            leftover.unlink()


def new_directory(kind: str, name: str) -> Path:
    """A new, empty folder that no other job has, even one started in the same second."""
    stem = f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{name}"
    for number in itertools.count(1):
        path = OUTPUTS.absolute() / kind / (stem if number == 1 else f"{stem}_{number}")
        try:
            path.mkdir(parents=True)
            break
        except FileExistsError:
            continue
    return path
