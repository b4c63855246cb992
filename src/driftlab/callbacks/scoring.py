"""The FID callback, for any metric. `sample.py` at seed 0 gives the closing score again."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from lightning import Trainer

from driftlab.callbacks.curves import record
from driftlab.callbacks.evaluation import Evaluation
from driftlab.data.held_out import given_at, unseen_rows
from driftlab.inference.identity import identity_of
from driftlab.inference.series import SampleSeries
from driftlab.metrics import Metric, Score, score_series
from driftlab.runtime import ranks
from driftlab.runtime.console import console
from driftlab.runtime.errors import DriftlabError
from driftlab.runtime.files import read_json, write_json
from driftlab.runtime.options import Whole
from driftlab.storage.cache import Spool
from driftlab.storage.config_tree import without


class Scoring(Evaluation):
    def __init__(self, metric: Metric | None, every: Whole | None = None) -> None:
        super().__init__(every)
        self.metric = metric
        self.closing: Score | None = None

    def network_calls(self) -> int:
        if self.metric is None:
            return 0
        return self.metric.periodic_samples * self.metric.calls_per_sample(self.calls_per_sample())

    def evaluate(self, trainer: Trainer) -> None:
        assert self.metric
        series = self.quick_series(**self._given(self.metric.periodic_samples))
        ranks.gather(lambda: series.prepare(remember=False))  # these weights are soon gone
        score = score_series(self.metric.for_a_quick_look(), series, self.metric.periodic_samples)
        if self._has_quick_sampler():
            score.values = {f"quick_{name}": value for name, value in score.values.items()}
        self._report(trainer, score)
        self._keep_if_best(trainer, score)

    def finish(self, trainer: Trainer) -> None:
        assert self.metric
        model, count = self.module.averaged, self.metric.num_samples
        may_be_best = self.every and self.every <= trainer.global_step
        is_like_periodic = count == self.metric.periodic_samples and not self._has_quick_sampler()
        if may_be_best and not is_like_periodic:
            self.evaluate(trainer)
        series = SampleSeries(model, model.sampler, **self._given(count))
        series.spool = Spool(self.run.unfinished / series.identity())
        self.closing = score_series(self.metric, series, count)
        self._report(trainer, self.closing)
        if may_be_best and is_like_periodic:
            self._keep_if_best(trainer, self.closing)

    def _has_quick_sampler(self) -> bool:
        return self.module.model.sampler.for_a_quick_look() is not self.module.model.sampler

    def _given(self, count: int) -> dict[str, Any]:
        return given_at(self.dataset, self.module.model, unseen_rows(self.dataset)[:count])

    def _report(self, trainer: Trainer, score: Score) -> None:
        record(trainer, {f"eval/{name}": value for name, value in score.values.items()})
        console.print(f"Step {trainer.global_step}: {score}")

    def _keep_if_best(self, trainer: Trainer, score: Score) -> None:
        """Scores that were measured in another way have a best of their own."""
        model = self.module.model
        kind = identity_of(score.protocol, model.sampler.for_a_quick_look(), model.dtype)

        def place() -> Path | None:
            for name in ("best", f"best-{kind[:8]}"):
                file = self.run.checkpoints / f"{name}.json"
                if not file.exists():
                    return file
                with suppress(DriftlabError):  # a damaged record's checkpoint is left alone
                    if (best := read_json(file)).get("kind") == kind:
                        return file if score.objective < (best["objective"] or 0) else None
            return file

        if file := ranks.on_first(place):
            trainer.save_checkpoint(file.with_suffix(".ckpt"), weights_only=False)
            facts = {"step": trainer.global_step, "objective": score.objective, "kind": kind}
            ranks.on_first(lambda: write_json(file, facts | without(vars(score), "closest")))
