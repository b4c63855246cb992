"""AdamW, with Muon for the hidden weight matrices on request, and the learning-rate schedule."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

MIN_MUON_SIDE = 16  # thinner matrices read the input or write the output, and stay with Adam


def orthogonalize(matrices: Tensor) -> Tensor:
    """Push every singular value towards 1, by Jordan's quintic Newton-Schulz iteration."""
    if matrices.shape[-2] > matrices.shape[-1]:
        return orthogonalize(matrices.mT).mT
    x = matrices / matrices.norm(dim=(-2, -1), keepdim=True).clamp(min=1e-30)
    x = x.bfloat16() if x.is_cuda else x
    for _ in range(5):
        gram = x @ x.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.7750, alpha=2.0315)
        x = torch.baddbmm(x, polynomial, x, beta=3.4445)
    return x.to(matrices.dtype)


class MuonAdamW(torch.optim.AdamW):
    """One optimiser, so that Lightning counts one step. Group 0 is Adam's and group 1 Muon's."""

    def step(self, closure: Any = None) -> Any:
        loss = closure() if closure else None
        adam, muon = self.param_groups
        self._muon_step(muon)
        self.param_groups = [adam]
        super().step()
        self.param_groups = [adam, muon]
        return loss

    @torch.no_grad()
    def _muon_step(self, group: dict[str, Any], momentum: float = 0.95) -> None:
        by_shape = defaultdict(list)
        for weight in group["params"]:
            if weight.grad is not None:
                by_shape[weight.shape].append(weight)
        for weights in by_shape.values():
            gradients = torch.stack([weight.grad.flatten(1) for weight in weights])
            state = self.state[weights[0]]  # holds the momentum of every weight of its shape
            if "momentum" not in state:
                # AdamW looks for a step count in every state that it loads.
                state.update(momentum=torch.zeros_like(gradients), step=torch.zeros(()))
            state["momentum"].lerp_(gradients, 1 - momentum)
            updates = orthogonalize(gradients.lerp_(state["momentum"], momentum))
            # This scale gives the update the size of Adam's, so one rate serves both (Liu et al.).
            rate = group["lr"] * 0.2 * max(updates.shape[1:]) ** 0.5
            for weight, update in zip(weights, updates, strict=True):
                if group["weight_decay"]:
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(update.reshape(weight.shape), alpha=rate)


@dataclass(kw_only=True)
class Optimization:
    lr: float
    horizon: int  # the step at which the learning rate has decayed
    muon: bool = False
    betas: tuple[float, float] = (0.9, 0.999)
    weight_decay: float = 0.0
    warmup_steps: int = 0
    decay_fraction: float = 0.0
    clip_norm: float | None = 1.0

    def learning_rate(self, step: int) -> float:
        """For the update after `step` earlier ones. Warm-up takes a tenth of a run at most."""
        warmup = max(min(self.warmup_steps, self.horizon // 10), 1)
        decay = max(self.decay_fraction * self.horizon, 1)
        return self.lr * min((step + 1) / warmup, 1, (self.horizon - step) / decay)

    def optimizer(self, network: nn.Module) -> torch.optim.Optimizer:
        options: dict[str, Any] = {
            "lr": self.lr,
            "betas": tuple(self.betas),
            "weight_decay": self.weight_decay,
            "fused": True,
        }
        if not self.muon:
            return torch.optim.AdamW(network.parameters(), **options)
        hidden = dict.fromkeys(
            layer.weight
            for layer in network.modules()
            if isinstance(layer, nn.Linear | nn.Conv2d)
            and min(layer.weight.shape[:2]) >= MIN_MUON_SIDE
        )
        rest = [parameter for parameter in network.parameters() if parameter not in hidden]
        groups: list[dict[str, Any]] = [{"params": rest}, {"params": list(hidden)}]
        return MuonAdamW(groups, **options)
