"""The progress bar, the training curves and the clock."""

import time
from contextlib import ExitStack
from typing import Any

import numpy as np
from lightning import Callback, Trainer

from driftlab.console import console, duration, progress_bar
from driftlab.runs.journal import Journal

STEPS_BEFORE_ESTIMATE = 3  # after the first, which pays for start-up and compilation


class Progress(Callback):
    """Place it before the callbacks that evaluate and save, so that its clock leaves them out."""

    def __init__(self, journal: Journal, log_every: int, batch_size: int) -> None:
        self.journal, self.log_every, self.batch_size = journal, log_every, batch_size
        self.seconds = 0.0  # spent on training steps, over all the resumes of this run
        self.bar = ExitStack()
        self.loss = ""

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        self.first_step = trainer.global_step
        self.logged = (self.first_step, self.seconds)
        self.advance = self.bar.enter_context(
            progress_bar("Training", trainer.max_steps, self.first_step)
        )
        self.restart_clock()

    def restart_clock(self) -> None:
        self.tick = time.perf_counter()

    def on_train_batch_end(self, trainer: Trainer, module: Any, *_: Any) -> None:
        step = trainer.global_step
        steps_here = step - self.first_step
        is_logged = step % self.log_every == 0 or step == trainer.max_steps
        if is_logged or steps_here in (1, 1 + STEPS_BEFORE_ESTIMATE):
            module.check_finite()  # waits for the device, so the clock is right here
        now = time.perf_counter()
        self.seconds, self.tick = self.seconds + now - self.tick, now

        if steps_here == 1:
            self.warm = (step, self.seconds)
        rate = self._rate(step, self.warm if steps_here > 1 else self.logged)
        if steps_here == 1 + STEPS_BEFORE_ESTIMATE:
            left = duration((trainer.max_steps - step) * self.batch_size / rate)
            console.print(f"Expected training time: {left}, at {rate:,.1f} images/s.")
        if is_logged:
            self._log(step, module)
        self.advance(note=f"{self.loss}{rate:,.1f} images/s, ")

    def _rate(self, step: int, since: tuple[int, float]) -> float:
        return (step - since[0]) * self.batch_size / (self.seconds - since[1])

    def _log(self, step: int, module: Any) -> None:
        loss, gradient_norm = np.mean(module.unlogged, axis=0).tolist()
        module.unlogged = []
        values = {
            "train/loss": loss,
            "train/gradient_norm": gradient_norm,
            "train/lr": module.optimization.learning_rate(step - 1),
            "speed/images_per_second": self._rate(step, self.logged),
            "speed/train_seconds": self.seconds,
        }
        self.journal.record(step, values)
        self.logged, self.loss = (step, self.seconds), f"loss {loss:.4g}, "

    def on_train_end(self, *_: Any) -> None:
        self.bar.close()

    def on_exception(self, *_: Any) -> None:
        self.bar.close()

    def state_dict(self) -> dict[str, Any]:
        return {"seconds": self.seconds}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.seconds = state_dict["seconds"]


class ResumeClock(Callback):
    """Place it last."""

    def __init__(self, progress: Progress) -> None:
        self.progress = progress

    def on_train_start(self, *_: Any) -> None:
        self.progress.restart_clock()

    def on_train_batch_end(self, *_: Any) -> None:
        self.progress.restart_clock()
