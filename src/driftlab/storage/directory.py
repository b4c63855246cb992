"""Where a job's files go, and the guarantee that a new job never overwrites an old one."""

import re
import shlex
import shutil
import uuid
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from driftlab.runtime.errors import DriftlabError, require
from driftlab.runtime.files import UNFINISHED, read_json

OUTPUTS = Path("outputs")
LOCK_SECONDS = 15  # time for a job that is being requeued to finish its last save
HELD_LOCKS = ExitStack()
OWN_FILES = ("config.yaml", "summary.json", "metrics.csv", "checkpoints", "model.safetensors",
    "previews", "guide.safetensors", "snapshots", "samples-alone.png", "closest.png",
    "samples.npz", "samples.png", "trajectories.npz", "images",
    "reflow-pairs.safetensors", "classes.png", "interpolation.png", "animation.gif")  # fmt: skip


def files_by_step(folder: Path, suffix: str) -> dict[int, Path]:
    """Oldest first. A copy that the user has named is not among them."""
    found = (re.fullmatch(rf"step-(\d{{7,}})\.{suffix}", file.name) for file in folder.glob("*"))
    return dict(sorted((int(name[1]), folder / name[0]) for name in found if name))


class RunDirectory:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.config = self.path / "config.yaml"
        self.summary = self.path / "summary.json"
        self.metrics = self.path / "metrics.csv"
        self.export = self.path / "model.safetensors"
        self.picture = self.path / "samples.png"
        self.samples_alone = self.path / "samples-alone.png"  # if the picture shows real items too
        self.closest = self.path / "closest.png"
        self.checkpoints = self.path / "checkpoints"
        self.last_checkpoint = self.checkpoints / "last.ckpt"
        self.guide = self.path / "guide.safetensors"
        self.snapshots = self.path / "snapshots"
        self.previews = self.path / "previews"
        self.unfinished = self.path / UNFINISHED  # batches that a stopped job need not draw again

    @classmethod
    def new(cls, kind: str, name: str) -> "RunDirectory":
        stem = f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{name}_{uuid.uuid4().hex[:4]}"
        return cls(OUTPUTS.absolute() / kind / stem)

    @classmethod
    def holding(cls, source: Path) -> "RunDirectory | None":
        """Of a run's own folder, checkpoint or export. None for a file that was carried away."""
        if not source.is_file():
            return cls(source)
        if source == (beside := cls(source.parent)).export and beside.holds_a_job():
            return beside
        return cls(source.parents[1]) if source.parent.name == "checkpoints" else None

    @property
    def quoted(self) -> str:
        """The path as a value on the command line: quoted for Hydra, and then for the shell."""
        text = str(self.path)
        if text.isascii() and shlex.quote(text) == text and not set(text) & set("=,"):
            return text
        return shlex.quote('"' + text.replace('"', '\\"') + '"')

    @property
    def picture_to_share(self) -> Path:
        """It shows none of the user's own data."""
        return self.samples_alone if self.samples_alone.exists() else self.picture

    def is_unused(self) -> bool:
        return not any((self.path / name).exists() for name in OWN_FILES)

    def holds_a_job(self) -> bool:
        is_ours = self.config.is_file() and self.config.read_bytes().startswith(b"format_version:")
        return is_ours or self.unfinished.is_dir()

    def numbered_checkpoints(self) -> dict[int, Path]:
        return files_by_step(self.checkpoints, "ckpt")

    def summary_at(self, step: int) -> dict[str, Any]:
        """Empty, unless the run has finished at that step."""
        summary = read_json(self.summary) if self.summary.exists() else {}
        return summary if summary.get("step") == step else {}

    def set_aside(self, name: str) -> Path:
        """Copy all that going on from here would replace."""
        aside = self.path / f"{name}-{uuid.uuid4().hex[:4]}"
        aside.mkdir()
        for folder in filter(Path.exists, (self.checkpoints, self.previews, self.snapshots)):
            shutil.copytree(folder, aside / folder.name)
        records = self.config, self.metrics, self.summary, self.export, self.guide
        for file in filter(Path.exists, (*records, self.picture, self.samples_alone, self.closest)):
            shutil.copy(file, aside)
        return aside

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
        for folder in (self.path, self.checkpoints):
            for leftover in folder.glob(f"?*{UNFINISHED}"):
                leftover.unlink()
