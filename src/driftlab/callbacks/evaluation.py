"""Looks at the averaged weights during training: held-out loss, previews and FID."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, Trainer

from driftlab import ranks, signals
from driftlab.console import console, progress_bar
from driftlab.data.module import DataModule
from driftlab.drawing import Drawing
from driftlab.errors import Stopped
from driftlab.metrics.metric import Metric, Score
from driftlab.model import Model
from driftlab.objectives import Objective
from driftlab.reports.pictures import default_count, save_preview
from driftlab.runs.journal import Journal

SHARE_OF_TRAINING = 0.03  # what each kind of evaluation may cost by default
TRAINING_COST = 3  # of one image, in network calls
MOST_EVALUATIONS = 20


def sampler_calls(model: Model) -> int:
    drawing = Drawing(model, 1)
    return drawing.sampler.evaluations(drawing.denoiser(range(1)))


class Evaluation(Callback):
    """Runs every `every` steps: 0 is never, and None keeps to a small share of the run."""

    def __init__(self, model: Model, journal: Journal, every: int | None) -> None:
        self.model, self.journal, self.every = model, journal, every

    def network_calls(self) -> int:
        raise NotImplementedError

    def evaluate(self, step: int, module: Objective) -> None:
        raise NotImplementedError

    def plan(self, batch_size: int, horizon: int, log_every: int) -> None:
        if self.every is None:
            affordable = self.network_calls() / (SHARE_OF_TRAINING * TRAINING_COST * batch_size)
            self.every = (
                math.ceil(max(affordable, horizon / MOST_EVALUATIONS) / log_every) * log_every
            )

    def finish(self, step: int, module: Objective) -> None:
        """Called once the last step is safely saved."""
        self.evaluate(step, module)

    def on_train_batch_end(self, trainer: Trainer, module: Any, *_: Any) -> None:
        step = trainer.global_step
        if self.every and step % self.every == 0 and 0 < step < trainer.max_steps:
            module.check_finite()
            with suppress(Stopped):  # the checkpoint comes next, and a resume repeats this
                self.evaluate(step, module)

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        self.on_train_batch_end(trainer, module)


class HeldOutLoss(Evaluation):
    def __init__(self, data: DataModule, num_items: int, **shared: Any) -> None:
        super().__init__(**shared)
        self.data = data
        self.num_batches = -(-min(num_items, len(data.held_out_rows)) // data.batch_size)

    def network_calls(self) -> int:
        return self.num_batches * self.data.batch_size

    @torch.no_grad()
    def evaluate(self, step: int, module: Objective) -> None:
        def total() -> float:
            loss, mine = 0.0, ranks.share(self.data.batch_size)
            for batch in map(self.data.held_out_batch, range(self.num_batches)):
                for rows in ranks.pieces(mine, module.micro_batch_size or len(mine)):
                    signals.raise_if_stopped()
                    loss += float(module.weighted_loss(self.model.denoiser, batch.take(rows)).sum())
            return loss

        loss = sum(ranks.gather(total)) / self.network_calls()
        self.journal.record(step, {"eval/held_out_loss": loss})


class Preview(Evaluation):
    """From the same noise in every run and at every step."""

    def __init__(self, directory: Path, num_samples: int | None, **shared: Any) -> None:
        super().__init__(**shared)
        self.directory = directory
        self.num_samples = num_samples or default_count(self.model)

    def network_calls(self) -> int:
        return self.num_samples * sampler_calls(self.model)

    def evaluate(self, step: int, module: Objective) -> None:
        self.latest = self.directory / f"step-{step:07d}.png"
        drawing = Drawing(self.model, self.num_samples, label=self.model.class_names or None)
        ranks.on_first(lambda: save_preview(drawing, self.latest))
        self.journal.record_picture(step, self.latest)


class Scoring(Evaluation):
    """The FID callback, for any metric. `sample.py` at seed 0 gives the same scores."""

    def __init__(self, metric: Metric, **shared: Any) -> None:
        super().__init__(**shared)
        self.metric = metric
        self.periodic: tuple[int, Score] | None = None  # the latest, with its step

    def network_calls(self) -> int:
        return self.metric.periodic_samples * self.metric.calls_per_sample(
            sampler_calls(self.model)
        )

    def evaluate(self, step: int, module: Objective) -> None:
        self.periodic = step, self._score(step, self.metric.periodic_samples)

    def finish(self, step: int, module: Objective) -> None:
        if self.every and self.every <= step:  # the last step is a candidate for best, too
            self.evaluate(step, module)
            if self.periodic and self.metric.periodic_samples == self.metric.num_samples:
                self.final = self.periodic[1]
                return
        self.final = self._score(step, self.metric.num_samples)

    def _score(self, step: int, count: int) -> Score:
        drawing, rows = Drawing(self.model, count), ranks.share(count)

        def samples() -> Iterator[torch.Tensor]:
            with progress_bar("Scoring", len(rows)) as advance:
                for batch in drawing.batches(rows):
                    yield batch
                    advance(len(batch))

        score = self.metric.score(self.model, samples(), count)
        self.nfe = sum(ranks.gather(lambda: drawing.tally.network_calls)) / count or None
        self.sampler_name = type(drawing.sampler).__name__
        self.journal.record(step, {f"eval/{name}": value for name, value in score.values.items()})
        console.print(f"Step {step}: {score}")
        return score
