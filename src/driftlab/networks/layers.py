"""The layers of the UNet."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from driftlab.networks.attention import attend
from driftlab.networks.embedding import zeroed


def convolution(dimensions: int, inputs: int, outputs: int, size: int = 3, **options: Any) -> Any:
    kind = (nn.Conv1d, nn.Conv2d, nn.Conv3d)[dimensions - 1]
    return kind(inputs, outputs, size, padding=size // 2, **options)


def channels_last(x: Tensor) -> Tensor:
    """The same tensor, laid out in memory as convolutions run fastest."""
    return x.movedim(1, -1).contiguous().movedim(-1, 1) if x.ndim > 3 else x


def group_norm(channels: int) -> nn.GroupNorm:
    return nn.GroupNorm(math.gcd(32, max(channels // 4, 1), channels), channels)


def dropout(x: Tensor, rate: float) -> Tensor:
    """Dropout of a channels-last batch."""
    if x.is_cuda:
        return nn.functional.dropout(x, rate)
    # The CPU draws its random numbers one at a time, so each draw is made to serve four values.
    draws = torch.randint(-(2**63), 2**63 - 1, (-(-x.numel() // 4),)).view(torch.int16)
    draws = draws[: x.numel()].view(x.movedim(1, -1).shape).movedim(-1, 1)
    return x * (draws >= round(rate * 2**16) - 2**15).to(x.dtype).div_(1 - rate)


def _activated(x: Tensor) -> Tensor:
    return nn.functional.silu(x, inplace=not x.requires_grad)


class ResidualBlock(nn.Module):
    def __init__(
        self, dimensions: int, inputs: int, outputs: int, embedding: int, dropout_rate: float
    ) -> None:
        super().__init__()
        self.norm1 = group_norm(inputs)
        self.conv1 = convolution(dimensions, inputs, outputs)
        self.shift = nn.Linear(embedding, outputs)
        self.norm2 = group_norm(outputs)
        self.conv2 = zeroed(convolution(dimensions, outputs, outputs))
        self.skip = (
            convolution(dimensions, inputs, outputs, 1) if inputs != outputs else nn.Identity()
        )
        self.dropout_rate = dropout_rate

    def forward(self, x: Tensor, embedding: Tensor) -> Tensor:
        h = self.conv1(_activated(self.norm1(x)))
        shift = self.shift(embedding).view(*h.shape[:2], *[1] * (h.ndim - 2))
        h = _activated(self.norm2(h.add_(shift)))
        if self.training and self.dropout_rate:
            h = dropout(h, self.dropout_rate)
        return self.conv2(h).add_(self.skip(x))


class SelfAttention(nn.Module):
    def __init__(self, channels: int, head_channels: int) -> None:
        super().__init__()
        self.heads = math.gcd(channels, max(channels // head_channels, 1))
        self.norm = group_norm(channels)
        self.qkv = nn.Linear(channels, 3 * channels)
        self.out = zeroed(nn.Linear(channels, channels))

    def forward(self, x: Tensor) -> Tensor:
        # In channels-last memory, the moves between pixels and tokens copy nothing.
        tokens = self.norm(x).movedim(1, -1).flatten(1, -2)
        q, k, v = self.qkv(tokens).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        mixed = attend(q, k, v).transpose(1, 2)
        return x + self.out(mixed.reshape(x.movedim(1, -1).shape)).movedim(-1, 1)


class Upsample(nn.Module):
    """Nearest-neighbour doubling, then a convolution, in 2/3 of the multiplications for each axis.

    Neighbouring taps read the same source value, so their weights are summed beforehand.
    That leaves a transposed convolution with a kernel of side 4.
    """

    def __init__(self, dimensions: int, channels: int) -> None:
        super().__init__()
        plain = convolution(dimensions, channels, channels)
        self.weight, self.bias = plain.weight, plain.bias

    def forward(self, x: Tensor) -> Tensor:
        axes = list(range(2, x.ndim))
        kernel = nn.functional.pad(self.weight, [1, 1] * len(axes))
        for axis in axes:
            kernel = kernel.narrow(axis, 1, 4) + kernel.narrow(axis, 0, 4)
        transposed = (torch.conv_transpose1d, torch.conv_transpose2d, torch.conv_transpose3d)
        return transposed[len(axes) - 1](x, kernel.flip(axes).transpose(0, 1), self.bias, 2, 1)
