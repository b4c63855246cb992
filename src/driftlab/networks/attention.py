"""Attention that every autograd mode can pass through."""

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


def attend(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """Each is (batch, heads, tokens, channels)."""
    if is_transformed(q):
        return (q @ k.mT * q.shape[-1] ** -0.5).softmax(-1) @ v
    return nn.functional.scaled_dot_product_attention(q, k, v)
