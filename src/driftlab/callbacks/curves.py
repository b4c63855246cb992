"""The training curves, the progress bar, and the check that the loss is finite."""

from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from lightning import Callback, Trainer
from torch import Tensor

from driftlab.runtime import ranks
from driftlab.runtime.console import progress_bar
from driftlab.runtime.errors import DriftlabError


def record(trainer: Trainer, values: dict[str, float]) -> None:
    """Log at the update just made, where other callbacks can monitor it too."""
    trainer.callback_metrics.update({name: torch.tensor(value) for name, value in values.items()})
    for logger in trainer.loggers:
        logger.log_metrics(values, trainer.global_step - 1)


class Curves(Callback):
    """Losses stay on the device until a log or a save reads them."""

    def __init__(self) -> None:
        self.unread: list[Tensor] = []  # (loss, gradient norm) of each step
        self.unlogged: list[list[float]] = []  # the same, once read
        self.bar = ExitStack()
        self.status = ""

    def setup(self, trainer: Trainer, module: Any, stage: str) -> None:
        self.module = module

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        step = trainer.global_step
        self.logged = step, module.stopwatch.seconds
        self.advance = self.bar.enter_context(progress_bar("Training", trainer.max_steps, step))
        module.stopwatch.start()

    def on_before_optimizer_step(self, trainer: Trainer, module: Any, optimizer: Any) -> None:
        self.learning_rate = optimizer.param_groups[0]["lr"]

    def on_train_batch_end(self, trainer: Any, module: Any, outputs: Any, *_: Any) -> None:
        self.unread.append(torch.stack([outputs["loss"], module.gradient_norm]))
        if trainer.global_step == trainer.max_steps:
            trainer.should_stop = True  # Lightning then logs and validates this step too
        if trainer.global_step % trainer.log_every_n_steps == 0 or trainer.should_stop:
            self._log(trainer)
        self.advance(note=self.status)

    def on_validation_start(self, trainer: Trainer, module: Any) -> None:
        module.stopwatch.stop()
        self._read()

    def on_validation_end(self, trainer: Trainer, module: Any) -> None:
        module.stopwatch.start()

    def on_train_end(self, trainer: Trainer, module: Any) -> None:
        if trainer.global_step > self.logged[0]:  # a callback has stopped the run
            self._log(trainer)
        module.stopwatch.stop()
        self.bar.close()

    def on_exception(self, *_: Any) -> None:
        self.bar.close()

    def state_dict(self) -> dict[str, Any]:
        self._read()  # so that nothing is saved after a loss that is not finite
        return {"seconds": self.module.stopwatch.seconds, "unlogged": self.unlogged}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.module.stopwatch.counted, self.unlogged = state_dict["seconds"], state_dict["unlogged"]

    def _read(self) -> None:
        if not self.unread:
            return
        values = ranks.summed(torch.stack(self.unread).cpu()) / ranks.count()
        self.unread = []
        if len(bad := (~values.isfinite()).nonzero()):
            step = self.module.global_step - len(values) + 1 + int(bad[0, 0])
            raise DriftlabError(
                f"The loss or its gradient is not finite at step {step}. The last good checkpoint "
                "is kept. A lower optim.lr usually helps."
            )
        self.unlogged += values.tolist()

    def _log(self, trainer: Any) -> None:
        self._read()  # waits for the device, so the clock is right
        step, seconds = trainer.global_step, self.module.stopwatch.seconds
        loss, gradient_norm = np.mean(self.unlogged, axis=0).tolist()
        rate = (step - self.logged[0]) * trainer.datamodule.batch_size / (seconds - self.logged[1])
        values = {
            "train/loss": loss,
            "train/gradient_norm": gradient_norm,
            "train/lr": float(self.learning_rate),
            "speed/images_per_second": rate,
            "speed/train_seconds": seconds,
        }
        record(trainer, values)
        shown = {"loss": loss, **trainer.progress_bar_metrics, "items/s": rate}
        self.status = "".join(f"{name} {value:.4g}, " for name, value in shown.items())
        self.logged, self.unlogged = (step, seconds), []
