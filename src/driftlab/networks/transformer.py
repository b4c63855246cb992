"""A diffusion transformer (after Peebles and Xie), with rotary positions and SwiGLU."""

import math

import torch
from torch import Tensor, nn

from driftlab.networks.attention import attend
from driftlab.networks.embedding import Conditioning, zeroed
from driftlab.networks.patches import from_tokens, patch_size, rotary_angles, to_tokens
from driftlab.process.conditions import Condition, parts_of
from driftlab.runtime.errors import require
from driftlab.runtime.options import Count, Flag, Fraction, Positive

UNSHIFTED_VALUES = 3 * 32 * 32


def _modulated(x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    return shift.addcmul(nn.functional.layer_norm(x, x.shape[-1:]).to(x.dtype), scale)


class Block(nn.Module):
    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        hidden = 32 * round(width / 12 + 0.5)  # about 8/3 of the width, as SwiGLU has three maps
        self.heads = heads
        # Added to the modulation that all the blocks share: a scale, a shift and a gate, twice.
        self.modulation = nn.Parameter(torch.tensor([1.0, 0, 1] * 2)[:, None].repeat(1, width))
        self.qkv = nn.Linear(width, 3 * width, bias=False)  # the shift before it acts as one
        self.out = zeroed(nn.Linear(width, width))
        self.up = nn.Linear(width, 2 * hidden, bias=False)
        self.down = zeroed(nn.Linear(hidden, width))
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor, shared: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        modulation = (shared + self.modulation).to(x.dtype)[:, :, None].unbind(1)
        qkv = self.qkv(_modulated(x, *modulation[:2])).unflatten(2, (3, self.heads, -1))
        qk, v = qkv.split([2, 1], dim=2)
        qk = nn.functional.layer_norm(qk, qk.shape[-1:]).to(v.dtype)  # which bounds the logits
        q, k = (qk * cos).addcmul(qk.roll(qk.shape[-1] // 2, -1), sin).permute(2, 0, 3, 1, 4)
        mixed = attend(q, k, v.squeeze(2).transpose(1, 2)).transpose(1, 2).flatten(2)
        x = x.addcmul(modulation[2], self.out(mixed))
        gate, value = self.up(_modulated(x, *modulation[3:5])).chunk(2, dim=2)
        return x.addcmul(modulation[5], self.down(self.dropout(nn.functional.silu(gate) * value)))


class Transformer(nn.Module):
    """For signals, images and volumes of any size. What is left at None follows from that size.

    Noise cannot pass through a token that holds more values than the network is wide, but clean
    data can, so it then predicts the data (Li and He 2025). Larger items want more of their
    training at high noise (Hoogeboom et al. 2023): `shift` multiplies sigma / alpha.
    """

    cos: Tensor
    sin: Tensor

    def __init__(
        self,
        shape: tuple[int, ...],
        num_classes: int = 0,
        width: Count = 192,
        depth: Count = 6,
        head_channels: Count = 64,
        max_tokens: Count = 64,
        patch: Count | None = None,
        predicts_data: Flag | None = None,
        shift: Positive | None = None,
        dropout: Fraction = 0.0,
        time_scale: float = 100.0,
        vector_size: int = 0,
        spans: bool = False,
        field_channels: int = 0,
    ) -> None:
        super().__init__()
        require(len(shape) > 1, "The transformer takes no vectors: use model=mlp.")
        heads = math.gcd(width, max(width // head_channels, 1))
        require(
            width // heads % 2 == 0 and width // heads >= 6,
            "Each head needs an even width of 6 or more.",
        )
        self.shape, self.patch = shape, patch or patch_size(shape[1:], max_tokens)
        places = self.patch ** (len(shape) - 1)
        self.predicts_data = (
            2 * places * shape[0] > width if predicts_data is None else predicts_data
        )
        self.shift = shift or round(max(math.prod(shape) / UNSHIFTED_VALUES, 1) ** 0.4, 2)
        self.choices = {name: getattr(self, name) for name in ("patch", "predicts_data", "shift")}

        grid = [-(-side // self.patch) for side in shape[1:]]
        self.places = 4 * math.prod(grid)  # a token takes the memory of about four pixels of a UNet
        angles = rotary_angles(grid, width // heads)[:, None, None]
        self.register_buffer("cos", torch.cat([angles.cos()] * 2, -1), persistent=False)
        self.register_buffer("sin", torch.cat([-angles.sin(), angles.sin()], -1), persistent=False)
        self.positions = nn.Parameter(0.02 * torch.randn(math.prod(grid), width))

        self.conditioning = Conditioning(128, width, num_classes, time_scale, vector_size, spans)
        self.modulation = zeroed(nn.Linear(width, 8 * width))
        self.stem = nn.Linear(places * shape[0], width)
        self.condition_stem = None
        if field_channels:
            self.condition_stem = nn.Linear(places * field_channels, width, bias=False)
        self.blocks = nn.ModuleList(Block(width, heads, dropout) for _ in range(depth))
        self.head = zeroed(nn.Linear(width, 2 ** len(grid) * places * shape[0], bias=False))

    def forward(self, x: Tensor, time: Tensor, condition: Condition | None = None) -> Tensor:
        given = parts_of(condition)
        modulation = self.modulation(self.conditioning(time, given)).unflatten(1, (8, -1))
        shared, scale, shift = modulation.split([6, 1, 1], dim=1)
        h = self.stem(to_tokens(x, self.patch))
        if self.condition_stem is not None and given.field is not None:
            h = h + self.condition_stem(to_tokens(given.field, self.patch))
        h, cos, sin = h + self.positions.to(h.dtype), self.cos.to(h.dtype), self.sin.to(h.dtype)
        for block in self.blocks:
            h = block(h, shared, cos, sin)
        return from_tokens(self.head(_modulated(h, 1 + scale, shift)), self.shape, self.patch)
