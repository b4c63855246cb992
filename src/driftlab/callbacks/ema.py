"""The moving average of the weights, which previews, scores and the export all use."""

import copy
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer
from torch import Tensor, nn


class EMA(Callback):
    """Step i has weight i^power (Karras et al. 2024), so the initial weights are never in it.

    `max_decay` bounds its memory, and makes it the usual exponential average in a long run.
    """

    def __init__(self, network: nn.Module, power: float, max_decay: float) -> None:
        self.network = copy.deepcopy(network).eval().requires_grad_(False)
        self.power, self.max_decay = power, max_decay
        self.averaged: list[Tensor] = list(self.network.parameters())
        self.current: list[Tensor] = list(network.parameters())
        self.source = network

    def decay(self, step: int) -> float:
        return min((1 - 1 / step) ** (self.power + 1), self.max_decay)

    @torch.no_grad()
    def on_train_batch_end(self, trainer: Trainer, module: LightningModule, *_: Any) -> None:
        torch._foreach_lerp_(self.averaged, self.current, 1 - self.decay(trainer.global_step))
        for mine, theirs in zip(self.buffers, self.source.buffers(), strict=False):
            mine.copy_(theirs)

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        # Running statistics are copied. Networks without any skip the walk over their modules.
        has_statistics = len(self.network.state_dict()) > len(self.averaged)
        self.buffers = list(self.network.buffers()) if has_statistics else []

    def state_dict(self) -> dict[str, Any]:
        return self.network.state_dict()

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.network.load_state_dict(state_dict)
