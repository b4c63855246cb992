"""What `driftlab.load` and `driftlab.train` return."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from driftlab import samplers
from driftlab.inference.inputs import Edit, Given, as_rows, cycled, named_conditions
from driftlab.inference.parts import ModelParts
from driftlab.inference.series import Label, SampleSeries
from driftlab.process import NetworkDenoiser
from driftlab.runtime.errors import require
from driftlab.runtime.hardware import true_float32
from driftlab.runtime.randomness import RowNoise
from driftlab.runtime.ranks import pieces
from driftlab.samplers import Sampler


class Model(ModelParts):
    """Items go in and come out as NumPy arrays: uint8 NHWC images, or measurements as given."""

    def sample(
        self,
        count: int,
        sampler: Sampler | str | None = None,
        *,
        seed: int = 0,
        label: Label = None,
        guidance: float = 1.0,
        guide: "Model | None" = None,
        guidance_interval: tuple[float, float] = (0, 1),
        condition: Given = None,
        image: ArrayLike | None = None,
        mask: ArrayLike | None = None,
        strength: float | None = None,
        inpainting: str = "gradient",
        noise: ArrayLike | None = None,
        batch_size: int | None = None,
        trajectory: bool = False,
    ) -> np.ndarray:
        """`count` samples, or with `trajectory` all their states, as (count, times, ...)."""
        if isinstance(sampler, str) and self.sampler_named:
            sampler = self.sampler_named(sampler)
        sampler = sampler or self.sampler
        require(isinstance(sampler, Sampler), f"{sampler!r} is not a sampler, or the name of one.")
        assert isinstance(sampler, Sampler)
        model = replace(self, max_batch_size=batch_size or self.max_batch_size)
        starts = None if noise is None else np.asarray(noise)
        given = named_conditions(condition, self.conditions)
        edit = Edit.checked(self.space, image, mask, strength, inpainting)
        series = SampleSeries(
            model, sampler, seed, label, guidance, starts, given, edit, guide, guidance_interval
        )
        series.check(count)
        return series.first(count, trajectory)

    @true_float32()
    def invert(
        self,
        items: ArrayLike,
        label: Label = None,
        tolerance: float = 1e-5,
        *,
        condition: Given = None,
    ) -> np.ndarray:
        """The base draws that lead to these items, in the form that `noise` takes."""
        ends = [
            samplers.invert(denoiser, self.space.encode(batch), tolerance).cpu()
            for _, batch, denoiser in self._exact_batches(items, label, condition)
        ]
        return torch.cat(ends).numpy()

    @true_float32()
    def log_likelihood(
        self,
        items: ArrayLike,
        label: Label = None,
        tolerance: float = 1e-5,
        seed: int = 0,
        first_row: int = 0,
        *,
        condition: Given = None,
    ) -> np.ndarray:
        """Nats an item, in the data's own units. Pixels are dequantised with uniform noise."""
        results = []
        for rows, batch, denoiser in self._exact_batches(items, label, condition):
            x, noise = self.space.encode(batch), RowNoise(seed, first_row + rows.start)
            x = self.space.dequantized(x, torch.special.ndtr(noise(x)))
            nats = samplers.log_likelihood(denoiser, self.method.base, x, tolerance, noise)
            results.append(nats.cpu() - self.space.log_volume(batch))
        return torch.cat(results).numpy()

    def _exact_batches(
        self, items: ArrayLike, label: Label, condition: Given
    ) -> Iterator[tuple[range, Tensor, NetworkDenoiser]]:
        """In float32: an adaptive solver cannot see past the rounding of bf16."""
        items, given = (
            as_rows(items, self.space, "items"),
            named_conditions(condition, self.conditions),
        )
        series = SampleSeries(self, samplers.Dopri5(), label=label, condition=given)
        series.check(len(items))
        for rows in pieces(range(len(items)), max(self.batch_size // 2, 1)):
            own = series.conditions(rows) if given or label is not None else None
            yield rows, cycled(items, rows, self.device), series.counted(own)
