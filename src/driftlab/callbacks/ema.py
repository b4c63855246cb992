"""The moving average of the weights, which previews, scores and the export all use."""

import copy
from dataclasses import replace
from typing import Any

import torch
from lightning import Callback, Trainer
from torch import Tensor

from driftlab.process.averages import decay
from driftlab.runtime.options import Fraction, NonNegative


class EMA(Callback):
    """Step i has weight i^power (Karras et al. 2024), so the initial weights are never in it.

    `max_decay` bounds its memory, and makes it the usual exponential average in a long run.
    """

    def __init__(self, power: NonNegative, max_decay: Fraction) -> None:
        self.power, self.max_decay = power, max_decay

    def decay(self, step: int) -> float:
        return min(decay(self.power, step), self.max_decay)

    def setup(self, trainer: Trainer, module: Any, stage: str) -> None:
        self.network = copy.deepcopy(module.network).eval().requires_grad_(False)
        module.averaged = replace(module.model, network=self.network)
        self.averaged: list[Tensor] = list(self.network.parameters())
        self.current: list[Tensor] = list(module.network.parameters())
        # Running statistics are copied. Networks without any skip the walk over their modules.
        self.has_statistics = len(self.network.state_dict()) > len(self.averaged)

    @torch.no_grad()
    def on_train_batch_end(self, trainer: Trainer, module: Any, *_: Any) -> None:
        torch._foreach_lerp_(self.averaged, self.current, 1 - self.decay(trainer.global_step))
        if self.has_statistics:
            for mine, theirs in zip(self.network.buffers(), module.network.buffers(), strict=True):
                mine.copy_(theirs)

    def state_dict(self) -> dict[str, Any]:
        return self.network.state_dict()

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.network.load_state_dict(state_dict)
