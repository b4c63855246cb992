"""trainer.max_time."""

from typing import Any

from lightning import Trainer
from lightning.pytorch.callbacks import Timer

from driftlab.runtime import ranks


class TimeBudget(Timer):
    """Moves the learning rate's horizon to the step at which time will run out, and ends there."""

    def on_fit_start(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        """Even a run with no time left takes a step, so that it has an end to save."""

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        super().on_train_start(trainer, module)
        self.meetings, self.first = ranks.Meetings(), (0, 0.0)

    def on_train_batch_end(self, trainer: Any, *_: Any, **__: Any) -> None:
        step, optimization = trainer.global_step, trainer.lightning_module.optimization
        if agreed := self.meetings.largest(
            step, self.time_elapsed(), -(self.time_remaining() or 0)
        ):
            elapsed, remaining = agreed[0], -agreed[1]
            if remaining <= 0:
                optimization.horizon = step
            elif not self.first[0]:  # that step paid for start-up
                self.first = step, elapsed
            else:
                steps_left = remaining * (step - self.first[0]) / (elapsed - self.first[1])
                optimization.horizon = min(step + int(steps_left) + 1, trainer.max_steps)
        trainer.should_stop |= step >= optimization.horizon
