"""The default optimiser and its learning-rate schedule."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any

import torch
from torch import nn

from driftlab.networks.layers import Upsample
from driftlab.objectives.muon import MuonAdamW
from driftlab.runtime import options

MIN_MUON_SIDE = 16  # thinner matrices read the input or write the output, and stay with Adam
MUON_LAYERS = nn.Linear | nn.Conv1d | nn.Conv2d | nn.Conv3d | Upsample


def _are_betas(value: Any) -> bool:
    is_pair = isinstance(value, list | tuple) and len(value) == 2
    return is_pair and all(options.is_number(beta) and 0 <= beta < 1 for beta in value)


Betas = Annotated[Any, options.Rule(_are_betas, "two numbers in [0, 1), as in [0.9,0.999]")]


@dataclass(kw_only=True)
class Optimization:
    lr: options.Positive
    horizon: options.Count  # the step at which the learning rate has decayed
    muon: options.Flag = False
    betas: Betas = (0.9, 0.999)
    weight_decay: options.NonNegative = 0.0
    warmup_steps: options.Whole = 0
    decay_fraction: options.Fraction = 0.0
    clip_norm: options.Positive | None = 1.0

    def rate_factor(self, step: int) -> float:
        """For the update after `step` earlier ones. Warm-up takes a tenth of a run at most."""
        warmup = max(min(self.warmup_steps, self.horizon // 10), 1)
        decay = max(self.decay_fraction * self.horizon, 1)
        return max(min((step + 1) / warmup, 1, (self.horizon - step) / decay), 0)

    def optimizer(
        self, network: nn.Module, others: Iterable[nn.Parameter] = ()
    ) -> torch.optim.Optimizer:
        """`others` get Adam with no weight decay, in a last group of their own."""
        hidden = dict.fromkeys(
            layer.weight
            for layer in (network.modules() if self.muon else ())
            if isinstance(layer, MUON_LAYERS) and min(layer.weight.shape[:2]) >= MIN_MUON_SIDE
        )
        groups: list[dict[str, Any]] = [
            {"params": [p for p in network.parameters() if p not in hidden]}
        ]
        if self.muon:
            groups.append({"params": list(hidden)})
        if others := list(others):
            groups.append({"params": others, "weight_decay": 0.0})
        optimizer = (MuonAdamW if self.muon else torch.optim.AdamW)(
            groups, self.lr, tuple(self.betas), weight_decay=self.weight_decay, fused=True
        )
        optimizer.register_load_state_dict_pre_hook(_start_new_groups_afresh)
        return optimizer


def _start_new_groups_afresh(optimizer: torch.optim.Optimizer, saved: dict[str, Any]) -> None:
    """A checkpoint of version 1 has no group for an objective's own parameters."""
    groups = saved["param_groups"]
    saved["param_groups"] = groups + optimizer.state_dict()["param_groups"][len(groups) :]
