"""The layers of the UNet."""

import math

import torch
from torch import Tensor, nn

from driftlab.networks.attention import attend
from driftlab.networks.embedding import zeroed


def group_norm(channels: int) -> nn.GroupNorm:
    return nn.GroupNorm(math.gcd(32, max(channels // 4, 1), channels), channels)


def dropout(x: Tensor, rate: float) -> Tensor:
    """Dropout of a channels-last batch."""
    if x.is_cuda:
        return nn.functional.dropout(x, rate)
    # The CPU draws its random numbers one at a time, so each draw is made to serve four values.
    draws = torch.randint(-(2**63), 2**63 - 1, (-(-x.numel() // 4),)).view(torch.int16)
    batch, channels, height, width = x.shape
    draws = draws[: x.numel()].view(batch, height, width, channels).permute(0, 3, 1, 2)
    return x * (draws >= round(rate * 2**16) - 2**15).to(x.dtype).div_(1 - rate)


def _activated(x: Tensor) -> Tensor:
    return nn.functional.silu(x, inplace=not x.requires_grad)


class ResidualBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, embedding: int, dropout_rate: float) -> None:
        super().__init__()
        self.norm1 = group_norm(inputs)
        self.conv1 = nn.Conv2d(inputs, outputs, 3, padding=1)
        self.shift = nn.Linear(embedding, outputs)
        self.norm2 = group_norm(outputs)
        self.conv2 = zeroed(nn.Conv2d(outputs, outputs, 3, padding=1))
        self.skip = nn.Conv2d(inputs, outputs, 1) if inputs != outputs else nn.Identity()
        self.dropout_rate = dropout_rate

    def forward(self, x: Tensor, embedding: Tensor) -> Tensor:
        h = self.conv1(_activated(self.norm1(x)))
        h = _activated(self.norm2(h.add_(self.shift(embedding)[:, :, None, None])))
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
        batch, channels, height, width = x.shape
        # In channels-last memory, the moves between pixels and tokens copy nothing.
        tokens = self.norm(x).permute(0, 2, 3, 1).reshape(batch, height * width, channels)
        q, k, v = self.qkv(tokens).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        mixed = attend(q, k, v).transpose(1, 2)
        return x + self.out(mixed.reshape(batch, height, width, channels)).permute(0, 3, 1, 2)


class Upsample(nn.Conv2d):
    """Nearest-neighbour doubling, then a 3 x 3 convolution, in 4/9 of the multiplications.

    Neighbouring taps read the same source pixel, so their weights are summed beforehand.
    That leaves a transposed convolution with a 4 x 4 kernel.
    """

    def __init__(self, channels: int) -> None:
        super().__init__(channels, channels, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        padded = nn.functional.pad(self.weight, (1, 1, 1, 1))
        rows = padded[:, :, 1:] + padded[:, :, :-1]
        kernel = (rows[..., 1:] + rows[..., :-1]).flip(2, 3).transpose(0, 1)
        return nn.functional.conv_transpose2d(x, kernel, self.bias, stride=2, padding=1)
