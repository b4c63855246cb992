"""The one DataModule. It maps (seed, step) to the global, already coupled batch."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from lightning import LightningDataModule
from torch import Generator, Tensor

from driftlab.data.dataset import Dataset
from driftlab.data.prefetch import one_step_ahead
from driftlab.errors import require
from driftlab.model import Model
from driftlab.process import NO_LABEL, Batch
from driftlab.randomness import keyed_generator
from driftlab.spaces import ImageSpace

DEVICE_MEMORY_SHARE = 0.2  # a larger dataset stays mapped on the host


@lru_cache(maxsize=2)
def _epoch_order(seed: int, epoch: int, count: int) -> Tensor:
    return torch.randperm(count, generator=keyed_generator(seed, "order", epoch))


@dataclass(eq=False, repr=False)
class DataModule(LightningDataModule):
    dataset: Dataset
    model: Model
    seed: int
    batch_size: int
    flip: bool = False
    label_dropout: float = 0.1

    def __post_init__(self) -> None:
        super().__init__()
        require(
            not self.flip or isinstance(self.model.space, ImageSpace),
            "data.flip is for images, and this data holds vectors.",
        )
        self.train_rows, self.held_out_rows = map(torch.from_numpy, self.dataset.split)
        self.device = self.model.device
        self.resident = None
        if self.device.type == "cuda":
            memory = torch.cuda.get_device_properties(self.device).total_memory
            if self.dataset.items.nbytes < DEVICE_MEMORY_SHARE * memory:
                self.resident = torch.tensor(self.dataset.items, device=self.device)

    def batch(self, step: int) -> Batch:
        """The batch of the update that follows `step` earlier ones."""
        generator = keyed_generator(self.seed, "batch", step)
        x0, label = self._items(self.rows(step))
        if self.flip:
            flipped = self._coins(0.5, generator).view(-1, 1, 1, 1)
            x0 = torch.where(flipped, x0.flip(-1), x0)
        if label is not None:
            # Before the coupling, so that the unlabelled items are matched as one class.
            label = torch.where(self._coins(self.label_dropout, generator), NO_LABEL, label)
        return self.model.method.batch(self.model.denoiser, x0, label, generator)

    def rows(self, step: int) -> Tensor:
        """The next stretch of an endless line of shuffled epochs."""
        count, start, pieces = len(self.train_rows), step * self.batch_size, []
        for epoch in range(start // count, (start + self.batch_size - 1) // count + 1):
            offset = start - epoch * count
            order = _epoch_order(self.seed, epoch, count)
            pieces.append(order[max(offset, 0) : offset + self.batch_size])
        return self.train_rows[torch.cat(pieces)]

    def held_out_batch(self, index: int) -> Batch:
        """The same at every step and for every seed, so that held-out losses compare."""
        positions = torch.arange(index * self.batch_size, (index + 1) * self.batch_size)
        x0, label = self._items(self.held_out_rows[positions % len(self.held_out_rows)])
        generator = keyed_generator(0, "held out", index)
        return self.model.method.batch(self.model.denoiser, x0, label, generator)

    def train_dataloader(self) -> Iterator[Batch]:
        assert self.trainer is not None
        steps = itertools.count(self.trainer.global_step)
        if self.device.type == "cpu" and self.model.method.coupling.independent:
            return map(self.batch, steps)  # too cheap to be worth a thread
        return one_step_ahead(self.batch, steps, self.device)

    def transfer_batch_to_device(
        self, batch: Batch, device: torch.device, dataloader_idx: int
    ) -> Batch:
        return batch  # it was made there

    def _coins(self, probability: float, generator: Generator) -> Tensor:
        return (torch.rand(self.batch_size, generator=generator) < probability).to(self.device)

    def _items(self, rows: Tensor) -> tuple[Tensor, Tensor | None]:
        if self.resident is None:
            items = torch.from_numpy(np.asarray(self.dataset.items[rows.numpy()])).to(self.device)
        else:
            items = self.resident[rows.to(self.device)]
        x0 = self.model.space.encode(items)
        if not self.model.class_names:
            return x0, None
        assert self.dataset.labels is not None
        return x0, torch.from_numpy(self.dataset.labels[rows.numpy()]).long().to(self.device)
