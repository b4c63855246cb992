"""The one DataModule. (seed, step) defines the global batch, and each rank makes its own rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from lightning import LightningDataModule
from torch import Tensor

from driftlab.data.dataset import Dataset
from driftlab.data.encoded import encoded
from driftlab.data.prefetch import OneStepAhead
from driftlab.inference.model import Model
from driftlab.process import Batch, Condition
from driftlab.process.conditions import dropped
from driftlab.runtime import ranks
from driftlab.runtime.errors import require
from driftlab.runtime.options import Flag, Fraction
from driftlab.runtime.randomness import draw_rows, keyed_generator, standard_normal

DEVICE_MEMORY_SHARE = 0.2  # a larger dataset stays on the host


@lru_cache(maxsize=2)
def _epoch_order(seed: int, epoch: int, count: int) -> Tensor:
    return torch.randperm(count, generator=keyed_generator(seed, "order", epoch))


@dataclass
class Loader:
    length: int
    batches: Callable[[], Iterator[Batch]]

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[Batch]:
        return self.batches()


@dataclass(eq=False, repr=False)
class DataModule(LightningDataModule):
    dataset: Dataset
    model: Model
    seed: int
    batch_size: int
    flip: Flag = False
    label_dropout: Fraction = 0.1
    held_out_items: int = 0

    def __post_init__(self) -> None:
        super().__init__()
        require(
            self.batch_size >= ranks.count(),
            f"data.batch_size is the global batch, and too small for {ranks.count()} devices.",
        )
        if self.flip:
            self.model.space.flipped(torch.zeros(1, *self.model.space.shape))
        self.train_rows, self.held_out_rows = map(torch.from_numpy, self.dataset.split)
        self.steps_per_epoch = -(-len(self.train_rows) // self.batch_size)
        held_out = min(self.held_out_items, len(self.held_out_rows))
        uses_data = self.model.method.coupling.uses_data
        self.held_out_batches = -(-held_out // self.batch_size) if uses_data else 0
        self.my_rows = ranks.share(self.batch_size)
        self.device = self.model.device
        self.tables: dict[str, Callable[[Tensor], Tensor]] = {}

    def setup(self, stage: str = "fit") -> None:
        """A table gives rows on the device."""
        dataset, space = self.dataset, self.model.space
        sources = {name: dataset.conditions[name] for name in self.model.conditions.spaces}
        if space.plain is space:
            sources["x"] = dataset
        else:  # too slow to encode at each step
            for name in ("x", "mirrored")[: 1 + self.flip]:
                values = encoded(dataset, space, self.device, name == "mirrored")
                sources[name] = Dataset(values, layout="nchw")
        self.tables = {name: self._table(source, len(sources)) for name, source in sources.items()}

    def _table(self, source: Dataset, among: int) -> Callable[[Tensor], Tensor]:
        everything = np.arange(len(source.items))
        if self.device.type == "cuda":
            memory = torch.cuda.get_device_properties(self.device).total_memory / among
            if source.take(everything[:1]).nbytes * len(everything) < DEVICE_MEMORY_SHARE * memory:
                resident = source.take(everything).to(self.device)
                return lambda rows: resident[rows.to(self.device)]
        return lambda rows: source.take(rows.numpy()).to(self.device)

    def batch(self, step: int) -> Batch:
        """This rank's rows of the batch that follows `step` earlier ones."""
        count, start, pieces = len(self.train_rows), step * self.batch_size, []
        for epoch in range(start // count, (start + self.batch_size - 1) // count + 1):
            offset = start - epoch * count
            order = _epoch_order(self.seed, epoch, count)
            pieces.append(order[max(offset, 0) : offset + self.batch_size])
        return self._coupled(self.train_rows[torch.cat(pieces)], step, training=True)

    def held_out_batch(self, index: int) -> Batch:
        """The same at every step and for every seed, so that held-out losses compare."""
        positions = torch.arange(index * self.batch_size, (index + 1) * self.batch_size)
        items = self.held_out_rows[positions % len(self.held_out_rows)]
        return self._coupled(items, index, training=False)

    def train_dataloader(self) -> Loader:
        trainer, batch = self.trainer, self.batch
        assert trainer is not None
        if self.device.type == "cuda" or not self.model.method.coupling.independent:
            batch = OneStepAhead(batch, self.device)  # otherwise too cheap to be worth a thread

        def batches() -> Iterator[Batch]:
            while True:  # Lightning ends the epoch
                yield batch(trainer.global_step)

        return Loader(self.steps_per_epoch, batches)

    def val_dataloader(self) -> Loader:
        indices = range(self.held_out_batches)
        return Loader(len(indices), lambda: map(self.held_out_batch, indices))

    def transfer_batch_to_device(
        self, batch: Batch, device: torch.device, dataloader_idx: int
    ) -> Batch:
        return batch  # it was made there

    def _coupled(self, items: Tensor, number: int, training: bool) -> Batch:
        method, space, size, mine = self.model.method, self.model.space, len(items), self.my_rows
        seed, stream = (self.seed, "batch") if training else (0, "held out")
        # The rows that the coupling may mix with ours are made too.
        block = method.coupling.block_size or size
        made = slice(mine.start // block * block, min(-(-mine.stop // block) * block, size))
        generator = keyed_generator(seed, stream, number)
        flips, drops = torch.rand(2, size, generator=generator)[:, made]
        t, r = method.draw_times(size, self.model.denoiser, generator)
        t, r = t[made].to(self.device), None if r is None else r[made].to(self.device)

        x0, condition = self._items(items[made], flips < 0.5 if training and self.flip else None)
        if training and condition is not None:
            # Before the coupling, which matches the items with nothing given as one group.
            condition = dropped(condition, (drops < self.label_dropout).to(self.device))

        def drawn(draw: Callable[..., Tensor], name: str) -> Tensor:
            rows = range(number * size + made.start, number * size + made.stop)
            return draw_rows(draw, space.shape, rows, seed, f"{stream} {name}").to(x0)

        x1 = drawn(method.base.sample, "base")
        x0, x1, condition = method.coupling(x0, x1, condition, generator)
        extra_noise = drawn(standard_normal, "extra noise") if method.needs_extra_noise else None
        ours = range(mine.start - made.start, mine.stop - made.start)
        return Batch(x0, x1, t, condition, extra_noise, r).take(ours)

    def _items(self, rows: Tensor, flips: Tensor | None) -> tuple[Tensor, Condition | None]:
        model, space, label = self.model, self.model.space, None
        values = {name: table(rows) for name, table in self.tables.items()}
        if model.class_names:
            assert self.dataset.labels is not None
            label = torch.from_numpy(self.dataset.labels[rows.numpy()]).long().to(self.device)
        x0 = space.encode(values["x"]) if space.plain is space else values["x"]
        if flips is not None:
            flips = flips.to(self.device)
            mirror = values["mirrored"] if "mirrored" in values else space.flipped(x0)
            x0 = torch.where(flips.view(-1, *[1] * len(space.shape)), mirror, x0)
        return x0, model.conditions.encode(label, values, space.shape, flips)
