"""What previews and scores share: they look at the averaged weights, on the way and at the end."""

import math
from typing import Any

from lightning import Callback, Trainer

from driftlab.inference.series import SampleSeries
from driftlab.networks.modes import in_eval_mode
from driftlab.runtime.options import Whole
from driftlab.storage.directory import RunDirectory

SHARE_OF_TRAINING = 0.03  # what each kind of evaluation may cost by default
TRAINING_COST = 3  # of one item, in network calls
MOST_EVALUATIONS = 20


def affordable_interval(network_calls: int, batch_size: int, horizon: int, log_every: int) -> int:
    steps = network_calls / (SHARE_OF_TRAINING * TRAINING_COST * batch_size)
    return math.ceil(max(steps, horizon / MOST_EVALUATIONS) / log_every) * log_every


class Evaluation(Callback):
    """Runs every `every` steps: 0 is only at the end, and None keeps to a small share of the run.

    It runs as the next step starts, so a resume repeats an evaluation that a stop cut short.
    """

    def __init__(self, every: Whole | None = None) -> None:
        self.every, self.is_automatic = every, every is None

    def network_calls(self) -> int:
        """Of one periodic evaluation. With none, this callback does nothing."""
        raise NotImplementedError

    def evaluate(self, trainer: Trainer) -> None:
        raise NotImplementedError

    def finish(self, trainer: Trainer) -> None:
        """Called once the last step is saved and exported."""
        self.evaluate(trainer)

    def is_due(self, step: int) -> bool:
        return bool(self.every and step and step % self.every == 0)

    def calls_per_sample(self) -> int:
        return self.quick_series().expected_calls() + self.module.model.space.decoding_cost

    def quick_series(self, **options: Any) -> SampleSeries:
        model = self.module.averaged
        return SampleSeries(model, model.sampler.for_a_quick_look(), **options)

    def setup(self, trainer: Any, module: Any, stage: str) -> None:
        self.module, self.run = module, RunDirectory(trainer.default_root_dir)
        self.dataset = trainer.datamodule.dataset
        calls = self.network_calls()
        self.is_on = calls > 0 and not trainer.fast_dev_run
        if self.every is None:
            self.every = affordable_interval(
                calls,
                trainer.datamodule.batch_size,
                module.optimization.horizon,
                trainer.log_every_n_steps,
            )

    def on_train_batch_start(self, trainer: Trainer, module: Any, *_: Any) -> None:
        if self.is_on and self.is_due(trainer.global_step):
            with module.stopwatch.paused(), in_eval_mode(module.averaged.network):
                self.evaluate(trainer)

    def on_fit_end(self, trainer: Trainer, module: Any) -> None:
        if self.is_on:
            module.to(module.model.device)  # Lightning has moved it to the host
            with in_eval_mode(module.averaged.network):
                self.finish(trainer)
