"""Saves by step, by the clock and on a stop signal."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, Trainer
from lightning.pytorch.plugins.io import TorchCheckpointIO

from driftlab import ranks, signals
from driftlab.callbacks.evaluation import Scoring
from driftlab.console import console
from driftlab.errors import DriftlabError, Stopped
from driftlab.files import atomic, copy_file, write_json
from driftlab.runs.directory import RunDirectory


class AtomicCheckpointIO(TorchCheckpointIO):
    """Lightning's own goes through the system's temporary folder, and hides some failures."""

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None
    ) -> None:
        try:
            with atomic(Path(path)) as temporary, temporary.open("wb") as file:
                torch.save(checkpoint, file)
        except (OSError, RuntimeError) as error:
            cause = error.__context__ or error  # torch wraps the disk's own error
            raise DriftlabError(
                f"Saving {path} failed ({cause}). The last save is intact."
            ) from error


class Checkpoints(Callback):
    def __init__(
        self,
        run: RunDirectory,
        extras: Callable[[int], dict[str, Any]],
        scoring: Scoring | None,
        every_steps: int | None,
        every_minutes: float,
        keep: int,
    ) -> None:
        self.run, self.extras, self.scoring = run, extras, scoring
        self.every_steps, self.every_minutes, self.keep = every_steps, every_minutes, keep

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        self.saved_at = time.monotonic()

    def on_train_batch_end(self, trainer: Trainer, module: Any, *_: Any) -> None:
        step = trainer.global_step
        flags = [
            signals.stop_requested(),
            time.monotonic() - self.saved_at > 60 * self.every_minutes,
        ]
        stop, overdue = ranks.summed(torch.tensor(flags, dtype=torch.int32)).tolist()
        is_due = step == trainer.max_steps or (self.every_steps and step % self.every_steps == 0)
        was_scored = self.scoring and self.scoring.periodic and self.scoring.periodic[0] == step
        if stop or overdue or is_due or was_scored:
            module.check_finite()
            trainer.save_checkpoint(self.run.last_checkpoint, weights_only=False)
            ranks.on_first(lambda: self._keep_copies(step))
            self.saved_at = time.monotonic()
        if stop:
            console.print(f"Saved step {step}. Continue with resume={self.run.quoted}")
            raise Stopped

    def on_save_checkpoint(self, trainer: Trainer, module: Any, checkpoint: dict[str, Any]) -> None:
        checkpoint.update(self.extras(trainer.global_step))

    def _keep_copies(self, step: int) -> None:
        if self.keep:
            copy_file(self.run.last_checkpoint, self.run.checkpoints / f"step-{step:07d}.ckpt")
        numbered = sorted(self.run.checkpoints.glob("step-*.ckpt"))
        for old in numbered[: max(len(numbered) - self.keep, 0)]:
            old.unlink()
        self.keep_if_best(step)

    def keep_if_best(self, step: int) -> None:
        """Copy the last checkpoint to best.ckpt, if it has just had the best score so far."""
        if not (self.scoring and self.scoring.periodic and self.scoring.periodic[0] == step):
            return
        score, record = self.scoring.periodic[1], self.run.checkpoints / "best.json"
        if record.exists():
            best = json.loads(record.read_text())
            if best["protocol"] == score.protocol and best["objective"] <= score.objective:
                return
        copy_file(self.run.last_checkpoint, record.with_suffix(".ckpt"))
        write_json(record, {"step": step, "objective": score.objective, **vars(score)})
