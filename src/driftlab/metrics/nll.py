"""The negative log-likelihood of held-out data."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from driftlab.data import Dataset
from driftlab.data.held_out import given_at
from driftlab.inference.model import Model
from driftlab.metrics.metric import Metric, Score
from driftlab.runtime import ranks
from driftlab.runtime.console import progress_bar
from driftlab.runtime.errors import require
from driftlab.runtime.options import Positive
from driftlab.samplers.likelihood import likelihood_base


@dataclass(kw_only=True)
class NLL(Metric):
    """Given each item's own condition, if the model has one. Classes alone are not used."""

    tolerance: Positive = 1e-4

    def prepare(self, model: Model, dataset: Dataset) -> None:
        likelihood_base(model.denoiser, model.method.base)
        model.space.log_volume(dataset.take(dataset.split[0][:1]))
        require(len(dataset.split[1]), "The dataset is too small to hold any items out for nll.")
        self.dataset = dataset

    def describe(self, count: int) -> str:
        return f"the likelihood of {min(count, len(self.dataset.split[1])):,} held-out items"

    def calls_per_sample(self, sampler_calls: int) -> int:
        return 400  # an adaptive solve, with a backward pass at each call

    def score(self, model: Model, samples: Iterable[Tensor], count: int) -> Score:
        held_out = self.dataset.split[1][:count]

        def nats(rows: range) -> dict[str, Tensor]:
            picked = held_out[rows.start : rows.stop]
            given = given_at(self.dataset, model, picked)
            values = model.log_likelihood(
                self.dataset.take(picked), tolerance=self.tolerance, first_row=rows.start, **given
            )
            return {"nats": -torch.from_numpy(values)}

        def total() -> float:
            mine, name = ranks.share(len(held_out)), f"{self.dataset.fingerprint}-{self.tolerance}"
            result = 0.0
            with progress_bar("Likelihood", len(mine)) as advance:
                for rows in ranks.pieces(mine, model.batch_size):
                    result += float(self.spool.batch(name, rows, partial(nats, rows))["nats"].sum())
                    advance(len(rows))
            return result

        unit, nats_per_unit = model.space.likelihood_unit()
        nll = sum(ranks.gather(total)) / len(held_out) / nats_per_unit
        protocol = {
            "unit": unit,
            "data": self.dataset.fingerprint,
            "reference": "held_out",
            "num_reference": len(held_out),
            "tolerance": self.tolerance,
        }
        return Score({"nll": nll}, protocol)
