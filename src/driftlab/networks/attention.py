"""Attention that every autograd mode can pass through."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd import forward_ad


def is_transformed(*tensors: Tensor) -> bool:
    """Under forward-mode differentiation or vmap, for which fused kernels have no rules."""
    if torch.compiler.is_compiling():
        return False
    return torch._C._are_functorch_transforms_active() or any(
        torch._C._functorch.is_legacy_batchedtensor(tensor)
        or forward_ad.unpack_dual(tensor).tangent is not None
        for tensor in tensors
    )


def _written_out(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return (q @ k.mT * q.shape[-1] ** -0.5).softmax(-1) @ v


class _TwiceDifferentiable(torch.autograd.Function):
    """Hands the gradient to the fused kernel, unless it is to be differentiated in turn."""

    @staticmethod
    def forward(context: Any, fused: Tensor, *inputs: Tensor) -> Tensor:
        context.save_for_backward(*inputs)
        return fused.view_as(fused)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        if not torch.is_grad_enabled():
            return gradient, None, None, None
        return None, *torch.func.vjp(_written_out, *context.saved_tensors)[1](gradient)


def attend(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """Each is (batch, heads, tokens, channels)."""
    if is_transformed(q):
        return _written_out(q, k, v)
    fused = nn.functional.scaled_dot_product_attention(q, k, v)
    if torch.compiler.is_compiling() or not fused.requires_grad:
        return fused
    return _TwiceDifferentiable.apply(fused, q, k, v)
