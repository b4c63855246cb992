"""Pictures of samples, from the same noise in every run and at every step."""

from typing import Any

import numpy as np
from lightning import Trainer

from driftlab.callbacks.evaluation import Evaluation
from driftlab.data.held_out import given_at, unseen_rows
from driftlab.reports import pictures
from driftlab.runtime import ranks
from driftlab.runtime.console import console
from driftlab.runtime.files import copy_file
from driftlab.runtime.options import Whole

FIRST_STEP = 50


class Preview(Evaluation):
    def __init__(self, every: Whole | None = None, num_samples: Whole | None = None) -> None:
        super().__init__(every)
        self.num_samples = num_samples

    def network_calls(self) -> int:
        if self.num_samples is None:
            self.num_samples = pictures.default_count(self.module.model)
        return self.num_samples * self.calls_per_sample()

    def is_due(self, step: int) -> bool:
        """By default the first comes early, to show that the run is sound."""
        return super().is_due(step) or (self.is_automatic and step == FIRST_STEP)

    def evaluate(self, trainer: Trainer) -> None:
        model, count, run = self.module.model, self.num_samples or 1, self.run
        rows = unseen_rows(self.dataset)
        shown = (
            min(pictures.CONDITIONS_SHOWN, count)
            if model.conditions.spaces
            else model.space.pictured
        )
        rows = rows[np.unique(np.linspace(0, len(rows) - 1, shown).astype(int))]
        given = {"label": model.class_names or None} | given_at(self.dataset, model, rows)
        series = self.quick_series(**given)

        def draw() -> None:
            series.prepare(remember=False)
            samples = series.first(pictures.shown_count(series, count))
            real = self.dataset.take(rows).numpy()
            pictures.save_for_run(pictures.exhibit_of(series, samples, real=real), model.space, run)
            copy_file(run.picture, run.previews / f"step-{trainer.global_step:07d}.png")

        ranks.on_first(draw)
        logger: Any
        for logger in trainer.loggers:
            if hasattr(logger, "log_image"):
                logger.log_image(
                    "samples/preview", [str(run.picture_to_share)], trainer.global_step - 1
                )

    def finish(self, trainer: Trainer) -> None:
        self.evaluate(trainer)
        console.print(f"Picture: {self.run.picture}")
