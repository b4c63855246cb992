"""Saves by step, by the clock and on a stop signal."""

import time
from typing import Any

from lightning import Trainer
from lightning.pytorch.callbacks import Checkpoint

from driftlab.runtime import ranks, signals
from driftlab.runtime.console import console
from driftlab.runtime.errors import Stopped
from driftlab.runtime.files import copy_file
from driftlab.runtime.options import Count, Positive, Whole
from driftlab.storage.directory import RunDirectory


class Checkpoints(Checkpoint):
    """Unlike ModelCheckpoint's, its last.ckpt is always the latest.

    It saves as the next step starts, when the one before is logged and validated.
    """

    def __init__(
        self, every_steps: Count | None = None, every_minutes: Positive = 10, keep: Whole = 2
    ) -> None:
        self.every_steps, self.every_minutes, self.keep = every_steps, every_minutes, keep
        self.meetings = ranks.Meetings()
        self.saved_step: int | None = None  # None outside the training loop

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        self.run = RunDirectory(trainer.default_root_dir)
        self.saved_step, self.saved_at = trainer.global_step, time.monotonic()

    def on_train_batch_start(self, trainer: Trainer, module: Any, *_: Any) -> None:
        step, minutes = trainer.global_step, (time.monotonic() - self.saved_at) / 60
        stop, minutes = self.meetings.largest(step, signals.stop_requested(), minutes) or (0, 0)
        if stop:
            raise Stopped
        if minutes > self.every_minutes or (self.every_steps and step % self.every_steps == 0):
            with module.stopwatch.paused():
                self._save(trainer)

    def on_train_end(self, trainer: Trainer, module: Any) -> None:
        self._save(trainer)
        self.saved_step = None

    def on_exception(self, trainer: Trainer, module: Any, exception: BaseException) -> None:
        if isinstance(exception, Stopped):  # which all the ranks raise together, between steps
            if self.saved_step is not None:
                self._save(trainer)
            quoted = RunDirectory(trainer.default_root_dir).quoted
            console.print(f"Stopped at step {trainer.global_step}. Continue with resume={quoted}")

    def _save(self, trainer: Trainer) -> None:
        step = trainer.global_step
        if step != self.saved_step:
            trainer.save_checkpoint(self.run.last_checkpoint, weights_only=False)
            ranks.on_first(lambda: self._keep_copies(step))
        self.saved_step, self.saved_at = step, time.monotonic()

    def _keep_copies(self, step: int) -> None:
        if self.keep:
            copy_file(self.run.last_checkpoint, self.run.checkpoints / f"step-{step:07d}.ckpt")
        numbered = list(self.run.numbered_checkpoints().values())
        for old in numbered[: max(len(numbered) - self.keep, 0)]:
            old.unlink()
