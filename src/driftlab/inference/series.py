"""An endless, numbered series of samples. Sample i is the same however they are batched."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Generator, Tensor

from driftlab.inference.identity import identity_of
from driftlab.inference.inputs import Edit, cycled
from driftlab.inference.parts import ModelParts
from driftlab.process import Clipped, Condition, Denoiser, Guided, NetworkDenoiser, Offer
from driftlab.process.editing import noised
from driftlab.runtime import signals
from driftlab.runtime.console import progress_bar
from driftlab.runtime.errors import require
from driftlab.runtime.hardware import true_float32
from driftlab.runtime.randomness import RowNoise, draw_rows
from driftlab.runtime.ranks import pieces
from driftlab.samplers import Sampler
from driftlab.storage.cache import Spool, Tensors, cached

PREPARATION_VERSION = 3

# A class's name or number, or a list of them to repeat in turn. None follows the training set.
Label = int | str | Sequence[int | str] | None


@dataclass
class SampleSeries:
    model: ModelParts
    sampler: Sampler
    seed: int = 0
    label: Label = None
    guidance: float = 1.0
    noise: np.ndarray | None = None  # the base draws, in place of those that the seed gives
    condition: dict[str, np.ndarray] = field(default_factory=dict)  # their rows repeat in turn
    edit: Edit | None = None
    guide: ModelParts | None = None  # the weak model. By default it is the unconditional one.
    guidance_interval: tuple[float, float] = (0, 1)
    stream: str = "base"  # series of different streams share no noise
    spool: Spool = field(default_factory=Spool)
    on_call: Callable[[], None] = lambda: None

    def __post_init__(self) -> None:
        model, label = self.model, self.label
        require(
            model.class_names or label is None,
            "label needs a model that was trained with data.conditional=true.",
        )
        require(
            self.guidance == 1 or self.guide or model.class_names or model.conditions.spaces,
            "guidance needs a model that was trained with data.conditional=true, or a weaker "
            "model as guide=.",
        )
        if guide := self.guide:
            mine, theirs = (
                identity_of(each.space, each.method.path, each.conditions, each.class_names)
                for each in (model, guide)
            )
            require(mine == theirs, "guide must have the model's data, path and conditions.")
            guide.denoiser.require({*Offer} - model.denoiser.lacks.keys(), "A guide for this model")
        self.cycle = None
        if label is not None:
            listed = [label] if isinstance(label, int | str | np.integer) else label
            plain = [item.item() if isinstance(item, np.generic) else item for item in listed]
            self.cycle = torch.tensor(list(map(model.class_index, plain)))
        self.calls = 0  # of the network, on one item each
        self.totals = torch.zeros(3, dtype=torch.float64)  # calls, arc and chord of all the batches
        self.sampler = self.sampler.chosen_for(self.denoiser(range(1)))

    def check(self, count: int) -> None:
        """Refuse a sampler that is not valid for the model, or a count that cannot be drawn."""
        require(count > 0, f"The number of samples must be positive, not {count}.")
        if self.noise is not None:
            require(self.noise.dtype.kind == "f", f"noise holds {self.noise.dtype}, not floats.")
            needed = (count, *self.model.space.shape)
            require(
                self.noise.shape[1:] == needed[1:] and len(self.noise) >= count,
                f"noise has shape {self.noise.shape}, but {needed} is needed.",
            )
        names = ", ".join(self.model.conditions.spaces)
        require(
            self.condition or not names, f"This model is conditional: pass condition= ({names})."
        )
        require(
            not (self.condition and self.model.class_names and self.label is None),
            "This model takes a class with its condition: pass label= too.",
        )
        for name, values in self.given().items():
            require(
                len(values) in (1, count),
                f"{name} has {len(values)} rows. Give one for all {count} samples, or one each.",
            )
        require(
            not (self.edit and self.sampler.trials(self.model.space.shape)),
            f"The {type(self.sampler).__name__} sampler cannot edit: it is made for pure noise.",
        )
        self.times()

    def given(self) -> dict[str, np.ndarray]:
        return self.condition | (self.edit.arrays() if self.edit else {})

    def times(self) -> list[float]:
        return self.sampler.times(self.denoiser(range(1)))

    def expected_calls(self) -> int:
        """For one sample."""
        denoiser = self.denoiser(range(1))
        return self.sampler.evaluations(denoiser) * denoiser.calls_per_evaluation

    def identity(self) -> str:
        options = self.seed, self.cycle, self.noise, self.stream, self.edit
        return identity_of(self._flow_identity(), self.sampler, options)

    def _flow_identity(self) -> str:
        guidance = (
            float(self.guidance),
            self.guidance_interval,
            self.guide and self.guide.identity(),
        )
        return identity_of(self.model.identity(), guidance, self.condition)

    def labels(self, rows: range) -> Tensor | None:
        if not self.model.class_names:
            return None
        if self.cycle is not None:
            return self.cycle[torch.arange(rows.start, rows.stop) % len(self.cycle)]
        counts = torch.tensor(list(self.model.class_counts.values()), dtype=torch.float64)

        def draw(shape: tuple[int, ...], generator: Generator) -> Tensor:
            return torch.multinomial(counts, shape[0], replacement=True, generator=generator)

        return draw_rows(draw, (), rows, self.seed, f"{self.stream} labels")

    def conditions(self, rows: range) -> Condition | None:
        model, label = self.model, self.labels(rows)
        label = None if label is None else label.to(model.device)
        if not self.condition:
            return label
        values = {name: cycled(each, rows, model.device) for name, each in self.condition.items()}
        return model.conditions.encode(label, values, model.space.shape)

    def starts(self, rows: range) -> Tensor:
        """The unit-scale base draws."""
        model = self.model
        if self.noise is None:
            base = model.method.base
            x1 = draw_rows(base.sample, model.space.shape, rows, self.seed, self.stream)
        else:
            x1 = torch.from_numpy(np.array(self.noise[rows.start : rows.stop], np.float32))
            require(x1.isfinite().all(), "noise holds NaN or infinity.")
        return x1.to(model.device)

    def counted(
        self, condition: Condition | None, other: ModelParts | None = None
    ) -> NetworkDenoiser:
        """The model's denoiser, with its calls counted and a chance to stop before each."""
        model = other or self.model

        def network(x: Tensor, time: Tensor, condition: Condition | None) -> Tensor:
            signals.raise_if_stopped()
            self.calls += len(x) * (1 + x.requires_grad)  # a backward pass costs about one more
            self.on_call()
            is_compiled = model.compiles and len(x) == model.batch_size and not x.requires_grad
            return (model.compiled_network if is_compiled else model.network)(x, time, condition)

        denoiser = model.denoiser.given(condition)
        denoiser.network = network
        if self.sampler.needs_float32:
            denoiser.dtype = torch.float32
        return denoiser

    def denoiser(self, rows: range) -> Denoiser:
        denoiser: Denoiser = self.counted(self.conditions(rows))
        if self.guidance != 1:
            weak = self.counted(self.conditions(rows) if self.guide else None, self.guide)
            denoiser = Guided(denoiser, weak, self.guidance, self.guidance_interval)
        if self.edit:
            denoiser = self.edit.denoiser(denoiser, self.model.space, rows, self.model.device)
        can_clip = self.model.space.is_bounded and denoiser.is_affine
        return Clipped(denoiser) if can_clip and self.sampler.clip else denoiser

    def prepare(self, remember: bool = True) -> int:
        """Let the sampler prepare itself, on noise of its own. Returns the calls that this took."""
        rows = range(self.sampler.trials(self.model.space.shape))
        if not rows:
            return 0
        trial = replace(self, seed=0, label=None, noise=None, stream="fitting")
        denoiser = trial.denoiser(rows)
        key = identity_of(PREPARATION_VERSION, self._flow_identity())

        def recall(name: str, make: Callable[[], Tensors]) -> Tensors:
            return cached("solvers", f"{key}-{name}", make) if remember else make()

        calls = self.sampler.evaluations_to_prepare(denoiser) * denoiser.calls_per_evaluation
        with true_float32(), progress_bar("Preparing the sampler", calls) as trial.on_call:
            self.sampler = self.sampler.prepared(denoiser, trial.starts(rows), recall)
        return trial.calls

    def states(self, rows: range, keep_all: bool = False) -> Tensor:
        """One batch's final states in the model's space, or all states as (rows, times, ...)."""
        name = "trajectories" if keep_all else "ends"
        batch = self.spool.batch(name, rows, lambda: self._solve(rows, keep_all))
        self.totals += batch["totals"]
        return batch["states"].to(self.model.device)

    def batches(self, rows: range, trajectory: bool = False) -> Iterator[Tensor]:
        """Samples or their trajectories, in the data's own units."""
        self.prepare()
        decode = self.model.space.decode
        for batch in pieces(rows, self.model.batch_size):
            x = self.states(batch, trajectory)
            if trajectory:
                yield decode(x.flatten(0, 1)).unflatten(0, x.shape[:2])
            else:
                yield self.edit.pasted(decode(x), batch) if self.edit else decode(x)

    def first(self, count: int, trajectory: bool = False) -> np.ndarray:
        return torch.cat([x.cpu() for x in self.batches(range(count), trajectory)]).numpy()

    @torch.no_grad()
    @true_float32()
    def _solve(self, rows: range, keep_all: bool) -> Tensors:
        noise, calls_before = RowNoise(self.seed, rows.start), self.calls
        denoiser, x1 = self.denoiser(rows), self.starts(rows)
        if self.edit and self.edit.strength < 1:
            x1 = noised(denoiser, self.edit.known(self.model.space, rows, x1.device), x1)
        trajectory = self.sampler.trajectory(denoiser, x1, noise)
        first = x = next(trajectory)
        kept, arc = [first], first.new_zeros(())
        for following in trajectory:
            arc, x = arc + _total_length(following - x), following
            if keep_all:
                kept.append(x)
        require(x.isfinite().all(), "The samples are not finite: the model or sampler diverged.")
        totals = [self.calls - calls_before, float(arc), float(_total_length(x - first))]
        states = torch.stack(kept, dim=1) if keep_all else x
        return {"states": states, "totals": torch.tensor(totals, dtype=torch.float64)}


def _total_length(steps: Tensor) -> Tensor:
    return steps.flatten(1).norm(dim=1).sum()
