"""Keeps what it takes to choose the length of the weights' average after training."""

from typing import Any

import torch
from lightning import Callback, Trainer

from driftlab.process.averages import decay
from driftlab.runtime import ranks
from driftlab.runtime.errors import require
from driftlab.runtime.options import Several
from driftlab.storage.directory import RunDirectory
from driftlab.storage.snapshots import POWERS, write_snapshot


class Snapshots(Callback):
    """Its two averages have no cap on their decay, which would break their profiles."""

    def __init__(self, count: Several = 12) -> None:
        self.count, self.is_loaded = count, False

    def setup(self, trainer: Trainer, module: Any, stage: str) -> None:
        self.current = dict(module.network.named_parameters())
        self.averages = [{n: p.detach().clone() for n, p in self.current.items()} for _ in POWERS]

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        require(
            self.is_loaded or not trainer.global_step,
            "callbacks.snapshots cannot join a run that has begun: its averages start at step 1.",
        )

    @torch.no_grad()
    def on_train_batch_end(self, trainer: Trainer, module: Any, *_: Any) -> None:
        step, current = trainer.global_step, list(self.current.values())
        for power, average in zip(POWERS, self.averages, strict=True):
            torch._foreach_lerp_(list(average.values()), current, 1 - decay(power, step))
        if step % -(-module.optimization.horizon // self.count) == 0:
            self._save(trainer)

    def on_train_end(self, trainer: Trainer, module: Any) -> None:
        self._save(trainer)

    def state_dict(self) -> dict[str, Any]:
        return {"averages": self.averages}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.is_loaded = True
        for average, saved in zip(self.averages, state_dict["averages"], strict=True):
            for name, value in average.items():
                value.copy_(saved[name])

    def _save(self, trainer: Trainer) -> None:
        run = RunDirectory(trainer.default_root_dir)
        ranks.on_first(lambda: write_snapshot(run, trainer.global_step, self.averages, self.count))
