"""A numbered line of samples. Sample i is the same however they are batched or shared out."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Generator, Tensor

from driftlab import signals
from driftlab.errors import DriftlabError, require
from driftlab.process import Clipped, Denoiser, Guided, NetworkDenoiser
from driftlab.randomness import RowNoise, draw_rows
from driftlab.ranks import pieces
from driftlab.samplers import Automatic, Dopri5, Fitted, Sampler
from driftlab.samplers.trajectories import fitting_count
from driftlab.spaces import ImageSpace

if TYPE_CHECKING:
    from driftlab.model import Model

SAMPLES_THAT_REPAY_A_FIT = 40  # for each one that it is fitted on: the fit then adds a tenth

# A class's name or number, or a list of them to repeat in turn. None follows the training set.
Label = int | str | Sequence[int | str] | None


def default_batch_size(model: "Model") -> int:
    """On a CPU, a batch whose activations stay in cache is faster than a large one."""
    if model.batch_size:
        return model.batch_size
    pixels = 2**19 if model.device.type == "cuda" else 2**14
    if isinstance(model.space, ImageSpace):
        return max(pixels // math.prod(model.space.shape[1:]), 1)
    return pixels // 8


def class_index(label: int | str, names: list[str]) -> int:
    if str(label) in names:
        return names.index(str(label))
    # Where the names are numbers, a number that is not among them is a mistake, not a position.
    if isinstance(label, int) and 0 <= label < len(names) and not any(map(str.isdigit, names)):
        return label
    raise DriftlabError(f"label={label} is none of this model's classes: {', '.join(names[:50])}.")


@dataclass
class Tally:
    """Running totals over the samples drawn so far."""

    network_calls: int = 0
    arc: float = 0.0
    chord: float = 0.0


class Drawing:
    def __init__(
        self,
        model: "Model",
        count: int,
        sampler: Sampler | None = None,
        seed: int = 0,
        label: Label = None,
        guidance: float = 1.0,
        noise: np.ndarray | None = None,
        batch_size: int | None = None,
        stream: str = "base",
    ) -> None:
        require(count > 0, f"The number of samples must be positive, not {count}.")
        require(
            model.class_names or (label is None and guidance == 1),
            "label and guidance need a model that was trained with data.conditional=true.",
        )
        if noise is not None:
            require(
                noise.shape[1:] == model.space.shape and len(noise) >= count,
                f"noise has shape {noise.shape}, but {(count, *model.space.shape)} is needed.",
            )
        self.model, self.count, self.seed, self.stream = model, count, seed, stream
        self.sampler = sampler or model.sampler
        if isinstance(self.sampler, Automatic):
            fit_is_cheap = count >= SAMPLES_THAT_REPAY_A_FIT * fitting_count(model.space.shape)
            self.sampler = self.sampler.choose(model.denoiser, fit_is_cheap)
        self.guidance, self.noise = guidance, noise
        self.batch_size = batch_size or default_batch_size(model)
        listed = [label] if isinstance(label, int | str | np.integer) else label
        self.cycle = None
        if listed is not None:
            plain = [item.item() if isinstance(item, np.generic) else item for item in listed]
            self.cycle = torch.tensor([class_index(item, model.class_names) for item in plain])
        self.tally = Tally()
        self.on_call: Callable[[], None] = lambda: None

    def times(self) -> list[float]:
        """The sampler's grid. Refuses a sampler that is not valid for the model."""
        return self.sampler.times(self.denoiser(range(1)))

    def labels(self, rows: range) -> Tensor | None:
        if not self.model.class_names:
            return None
        if self.cycle is not None:
            return self.cycle[torch.arange(rows.start, rows.stop) % len(self.cycle)]
        counts = torch.tensor(list(self.model.class_counts.values()), dtype=torch.float64)

        def draw(shape: tuple[int, ...], generator: Generator) -> Tensor:
            return torch.multinomial(counts, shape[0], replacement=True, generator=generator)

        return draw_rows(draw, (), rows, self.seed, f"{self.stream} labels")

    def starts(self, rows: range) -> Tensor:
        """The unit-scale base draws."""
        model = self.model
        if self.noise is None:
            x1 = draw_rows(
                model.method.base.sample, model.space.shape, rows, self.seed, self.stream
            )
        else:
            x1 = torch.from_numpy(np.array(self.noise[rows.start : rows.stop], np.float32))
            require(x1.isfinite().all(), "noise holds NaN or infinity.")
        return x1.to(model.device)

    def counted(self, label: Tensor | None) -> NetworkDenoiser:
        """The model's denoiser, with its calls tallied and a chance to stop before each."""

        def network(x: Tensor, time: Tensor, label: Tensor | None) -> Tensor:
            signals.raise_if_stopped()
            self.tally.network_calls += len(x)
            self.on_call()
            return self.model.network(x, time, label)

        denoiser = self.model.denoiser.given(None if label is None else label.to(self.model.device))
        denoiser.network = network
        if isinstance(self.sampler, Dopri5):  # it would take bf16's rounding for its own error
            denoiser.dtype = torch.float32
        return denoiser

    def denoiser(self, rows: range) -> Denoiser:
        denoiser: Denoiser = self.counted(self.labels(rows))
        if self.guidance != 1:
            denoiser = Guided(denoiser, self.counted(None), self.guidance)
        can_clip = isinstance(self.model.space, ImageSpace) and denoiser.is_affine
        return Clipped(denoiser) if can_clip and self.sampler.clip else denoiser

    @torch.no_grad()
    def states(self, rows: range, keep_all: bool = False) -> Tensor:
        """One batch's final states in the model's space, or all states as (rows, times, ...)."""
        noise = RowNoise(self.seed, rows.start)
        trajectory = self.sampler.trajectory(self.denoiser(rows), self.starts(rows), noise)
        first = x = next(trajectory)
        kept, arc = [first], first.new_zeros(())
        for following in trajectory:
            arc, x = arc + _total_length(following - x), following
            if keep_all:
                kept.append(x)
        require(x.isfinite().all(), "The samples are not finite: the model or sampler diverged.")
        self.tally.arc += float(arc)
        self.tally.chord += float(_total_length(x - first))
        return torch.stack(kept, dim=1) if keep_all else x

    def batches(self, rows: range, trajectory: bool = False) -> Iterator[Tensor]:
        """Samples or their trajectories, in the data's own units."""
        self.prepare()
        decode = self.model.space.decode
        for batch in pieces(rows, self.batch_size):
            x = self.states(batch, trajectory)
            yield decode(x.flatten(0, 1)).unflatten(0, x.shape[:2]) if trajectory else decode(x)

    def prepare(self) -> dict[str, float]:
        """Fit the sampler to the model if it asks for that. Returns what the fit cost."""
        from driftlab.fitting import fit_or_recall  # it draws with this class

        if not isinstance(self.sampler, Fitted) or self.sampler.fitted is not None:
            return {}
        self.sampler, cost = fit_or_recall(self, self.sampler)
        return cost


def _total_length(steps: Tensor) -> Tensor:
    return steps.flatten(1).norm(dim=1).sum()
