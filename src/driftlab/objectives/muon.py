"""Muon (Jordan et al.) for the hidden weight matrices, in one optimiser with AdamW."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.95
A, B, C = 3.4445, -4.7750, 2.0315  # of the quintic iteration X <- (A + B G + C G^2) X, G = X X^T


def _whitening(gram: Tensor) -> Tensor:
    """The product of the five factors. Only G is needed for it, however wide X is."""
    trace = gram.diagonal(dim1=1, dim2=2).sum(1)[:, None, None].clamp(min=1e-30)
    gram, identity = gram / trace, torch.eye(gram.shape[1], device=gram.device)
    product = identity * trace.rsqrt()
    for iteration in range(5):
        rest = torch.baddbmm(gram, gram, gram, beta=B, alpha=C)
        product = torch.baddbmm(product, rest, product, beta=A)
        if iteration < 4:
            half = torch.baddbmm(gram, rest, gram, beta=A)
            gram = torch.baddbmm(half, half, rest, beta=A)
    return product


def orthogonalize(stacks: list[Tensor]) -> list[Tensor]:
    """Push every singular value towards 1. All matrices with the same short side go together."""
    wide = [x.mT if x.shape[1] > x.shape[2] else x for x in stacks]
    for side in {x.shape[1] for x in wide}:
        members = [index for index, x in enumerate(wide) if x.shape[1] == side]
        factors = _whitening(torch.cat([wide[index].bmm(wide[index].mT) for index in members]))
        for index, factor in zip(
            members, factors.split([len(wide[i]) for i in members]), strict=True
        ):
            wide[index] = factor.bmm(wide[index])
    return [x.mT if x.shape != old.shape else x for x, old in zip(wide, stacks, strict=True)]


class MuonAdamW(torch.optim.AdamW):
    """One optimiser, so that Lightning counts one step. Group 1 is Muon's, and the rest Adam's."""

    def step(self, closure: Any = None) -> Any:
        loss = closure() if closure else None
        groups = self.param_groups
        self._muon_step(groups[1])
        self.param_groups = groups[:1] + groups[2:]
        super().step()
        self.param_groups = groups
        return loss

    @torch.no_grad()
    def _muon_step(self, group: dict[str, Any]) -> None:
        by_shape = defaultdict(list)
        for weight in group["params"]:
            if weight.grad is not None:
                by_shape[weight.shape].append(weight)
        if not by_shape:
            return
        gradients = [
            torch.cat([weight.grad for weight in weights]).reshape(len(weights), shape[0], -1)
            for shape, weights in by_shape.items()
        ]
        for (first, *_), gradient in zip(by_shape.values(), gradients, strict=True):
            if not self.state[first]:  # it holds the momentum of every weight of its shape
                # AdamW looks for a step count in every state that it loads.
                self.state[first].update(momentum=torch.zeros_like(gradient), step=torch.zeros(()))
        momenta = [self.state[first]["momentum"] for first, *_ in by_shape.values()]
        torch._foreach_lerp_(momenta, gradients, 1 - MOMENTUM)
        torch._foreach_lerp_(gradients, momenta, MOMENTUM)

        if group["weight_decay"]:
            torch._foreach_mul_(group["params"], 1 - group["lr"] * group["weight_decay"])
        for weights, updates in zip(by_shape.values(), orthogonalize(gradients), strict=True):
            # This scale gives the update the size of Adam's, so one rate serves both (Liu et al.).
            rate = group["lr"] * 0.2 * max(updates.shape[1:]) ** 0.5
            torch._foreach_sub_(weights, _laid_out_like(weights[0], updates), alpha=rate)


def _laid_out_like(weight: Tensor, updates: Tensor) -> list[Tensor]:
    """With equal strides, a GPU updates all the weights in one launch."""
    shape, strides = (len(updates), *weight.shape), (weight.numel(), *weight.stride())
    stacked = updates.reshape(shape)
    if stacked.stride() != strides:
        stacked = updates.new_empty_strided(shape, strides).copy_(stacked)
    return list(stacked)
