"""A network with all that it takes to use it. This is what `driftlab.load` returns."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from driftlab import samplers
from driftlab.drawing import Drawing, Label, default_batch_size
from driftlab.process import Method, NetworkDenoiser
from driftlab.randomness import RowNoise
from driftlab.ranks import pieces
from driftlab.samplers import Sampler
from driftlab.spaces import ImageSpace, Space


@dataclass(repr=False)
class Model:
    """Items go in and come out as NumPy arrays: uint8 NHWC images, or vectors in their units."""

    network: nn.Module
    method: Method
    space: Space
    sampler: Sampler
    class_counts: dict[str, int] = field(default_factory=dict)  # empty if unconditional
    device: torch.device = torch.device("cpu")  # noqa: RUF009
    dtype: torch.dtype = torch.float32
    batch_size: int | None = None  # the most items to evaluate at once

    @cached_property
    def denoiser(self) -> NetworkDenoiser:
        return self.method.denoiser(self.network, self.dtype)

    @property
    def class_names(self) -> list[str]:
        return list(self.class_counts)

    def sample(
        self,
        count: int,
        sampler: Sampler | None = None,
        *,
        seed: int = 0,
        label: Label = None,
        guidance: float = 1.0,
        noise: ArrayLike | None = None,
        batch_size: int | None = None,
        trajectory: bool = False,
    ) -> np.ndarray:
        """`count` samples, or with `trajectory` all their states, as (count, times, ...)."""
        starts = None if noise is None else np.asarray(noise)
        drawing = Drawing(self, count, sampler, seed, label, guidance, starts, batch_size)
        return torch.cat(list(drawing.batches(range(count), trajectory))).cpu().numpy()

    def invert(self, items: ArrayLike, label: Label = None, tolerance: float = 1e-5) -> np.ndarray:
        """The base draws that lead to these items, in the form that `noise` takes."""
        x0 = self._encode(items)
        ends = [
            samplers.invert(denoiser, x0[rows.start : rows.stop], tolerance)
            for rows, denoiser in self._exact_denoisers(len(x0), label)
        ]
        return torch.cat(ends).cpu().numpy()

    def log_likelihood(
        self,
        items: ArrayLike,
        label: Label = None,
        tolerance: float = 1e-5,
        seed: int = 0,
        first_row: int = 0,
    ) -> np.ndarray:
        """Nats an item, in the data's own units. Pixels are dequantised with uniform noise."""
        x0, log_volume, results = self._encode(items), self.space.log_volume(), []
        for rows, denoiser in self._exact_denoisers(len(x0), label):
            x, noise = x0[rows.start : rows.stop], RowNoise(seed, first_row + rows.start)
            if isinstance(self.space, ImageSpace):
                x = x + (torch.special.ndtr(noise(x)) - 0.5) / 127.5
            results.append(samplers.log_likelihood(denoiser, self.method.base, x, tolerance, noise))
        return torch.cat(results).cpu().numpy() - log_volume

    def _encode(self, items: ArrayLike) -> Tensor:
        return self.space.encode(torch.tensor(np.ascontiguousarray(items), device=self.device))

    def _exact_denoisers(self, count: int, label: Label) -> list[tuple[range, NetworkDenoiser]]:
        """One a batch, in float32: an adaptive solver cannot see past the rounding of bf16."""
        drawing = Drawing(self, count, samplers.Dopri5(), label=label)
        batches = pieces(range(count), max(default_batch_size(self) // 2, 1))
        return [
            (rows, drawing.counted(None if label is None else drawing.labels(rows)))
            for rows in batches
        ]
