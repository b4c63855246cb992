"""The negative log-likelihood of held-out data."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from driftlab import ranks
from driftlab.console import progress_bar
from driftlab.data import Dataset
from driftlab.drawing import default_batch_size
from driftlab.errors import require
from driftlab.metrics.metric import Metric, Score
from driftlab.model import Model
from driftlab.samplers.likelihood import likelihood_base
from driftlab.spaces import ImageSpace


@dataclass(kw_only=True)
class NLL(Metric):
    """Nats a point for vectors, and bits a dimension for images. Labels are not used."""

    tolerance: float = 1e-4

    def prepare(self, model: Model, dataset: Dataset) -> None:
        likelihood_base(model.denoiser, model.method.base)
        model.space.log_volume()
        require(len(dataset.split[1]), "The dataset is too small to hold any items out for nll.")
        self.dataset = dataset

    def describe(self, count: int) -> str:
        return f"the likelihood of {min(count, len(self.dataset.split[1])):,} held-out items"

    def calls_per_sample(self, sampler_calls: int) -> int:
        return 400  # an adaptive solve, with a backward pass at each call

    def score(self, model: Model, samples: Iterable[Tensor], count: int) -> Score:
        held_out = self.dataset.split[1][:count]

        def total() -> float:
            mine, nats = ranks.share(len(held_out)), 0.0
            with progress_bar("Likelihood", len(mine)) as advance:
                for rows in ranks.pieces(mine, default_batch_size(model)):
                    items = self.dataset.items[held_out[rows.start : rows.stop]]
                    nats -= model.log_likelihood(items, None, self.tolerance, 0, rows.start).sum()
                    advance(len(rows))
            return nats

        nll, unit = float(np.sum(ranks.gather(total))) / len(held_out), "nats per point"
        if isinstance(model.space, ImageSpace):
            nll, unit = nll / math.prod(model.space.shape) / math.log(2), "bits per dimension"
        protocol = {
            "unit": unit,
            "data": self.dataset.fingerprint,
            "reference": "held_out",
            "num_reference": len(held_out),
            "tolerance": self.tolerance,
        }
        return Score({"nll": nll}, protocol)
