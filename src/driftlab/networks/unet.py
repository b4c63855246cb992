"""The UNet that every method shares (after Ho et al., and Dhariwal and Nichol)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from driftlab.networks.embedding import Conditioning, zeroed
from driftlab.networks.layers import (
    ResidualBlock,
    SelfAttention,
    Upsample,
    channels_last,
    convolution,
    group_norm,
)
from driftlab.networks.spectral import SpectralSkip
from driftlab.process.conditions import Condition, parts_of
from driftlab.runtime.errors import require


class Stage(nn.Module):
    """A residual block, and the attention or resampling that follows it."""

    def __init__(self, block: ResidualBlock) -> None:
        super().__init__()
        self.block = block
        self.after = nn.Sequential()

    def forward(self, x: Tensor, embedding: Tensor) -> Tensor:
        return self.after(self.block(x, embedding))


class UNet(nn.Module):
    """For signals, images and volumes of any size.

    Level i works at 1 / 2^i of that size, with channels x multipliers[i] channels.
    """

    def __init__(
        self,
        shape: tuple[int, ...],
        num_classes: int = 0,
        channels: int = 128,
        multipliers: Sequence[int] = (1, 2, 2, 2),
        blocks: int = 2,
        attention_levels: Sequence[int] = (1,),
        head_channels: int = 64,
        dropout: float = 0.0,
        time_scale: float = 100.0,
        spectral_skip: bool | None = False,
        equal_groups: bool = False,
        vector_size: int = 0,
        spans: bool = False,
        field_channels: int = 0,
    ) -> None:
        super().__init__()
        require(2 <= len(shape) <= 4, "The UNet takes no vectors: use model=mlp.")
        require(0 <= dropout < 1, f"model.dropout must be in [0, 1), not {dropout}.")
        require(channels > 0 and channels % 2 == 0, "model.channels must be even and positive.")
        dimensions, self.coarsest = len(shape) - 1, 2 ** (len(multipliers) - 1)

        def stage(inputs: int, outputs: int, attention: bool) -> Stage:
            built = Stage(ResidualBlock(dimensions, inputs, outputs, 4 * channels, dropout))
            if attention:
                built.after.append(SelfAttention(outputs, head_channels))
            return built

        self.conditioning = Conditioning(
            channels, 4 * channels, num_classes, time_scale, vector_size, spans
        )
        self.stem = convolution(dimensions, shape[0], channels)
        self.condition_stem = None
        if field_channels:
            self.condition_stem = convolution(dimensions, field_channels, channels, bias=False)

        self.down = nn.ModuleList()
        widths = [channels]  # of the skip connections
        for level, multiplier in enumerate(multipliers):
            if level:
                self.down.append(convolution(dimensions, widths[-1], widths[-1], stride=2))
                widths.append(widths[-1])
            for _ in range(blocks):
                self.down.append(
                    stage(widths[-1], channels * multiplier, level in attention_levels)
                )
                widths.append(channels * multiplier)

        width = widths[-1]
        self.middle = nn.ModuleList([stage(width, width, True), stage(width, width, False)])

        self.up = nn.ModuleList()
        for level, multiplier in reversed(list(enumerate(multipliers))):
            for _ in range(blocks + 1):
                latest = stage(
                    width + widths.pop(), channels * multiplier, level in attention_levels
                )
                self.up.append(latest)
                width = channels * multiplier
            if level:
                latest.after.append(Upsample(dimensions, width))

        self.head = nn.Sequential(
            group_norm(width), nn.SiLU(), zeroed(convolution(dimensions, width, shape[0]))
        )
        self.spectral = SpectralSkip(shape, 4 * channels) if spectral_skip else None
        for layer in self.modules():
            if equal_groups and isinstance(layer, nn.GroupNorm):  # as diffusers' UNet has them
                layer.num_groups = group_norm(channels).num_groups
        for parameter in self.parameters():
            parameter.data = channels_last(parameter.data)

    def forward(self, x: Tensor, time: Tensor, condition: Condition | None = None) -> Tensor:
        given, sides = parts_of(condition), x.shape[2:]
        embedding, h = self.conditioning(time, given), self.stem(x)
        if self.condition_stem is not None and given.field is not None:
            h = h + self.condition_stem(given.field)
        padding = [amount for side in sides[::-1] for amount in (0, -side % self.coarsest)]
        h = channels_last(nn.functional.pad(h, padding) if any(padding) else h)
        skips = [h]
        for layer in self.down:
            h = layer(h, embedding) if isinstance(layer, Stage) else layer(h)
            skips.append(h)
        for layer in self.middle:
            h = layer(h, embedding)
        for layer in self.up:
            h = layer(torch.cat([h, skips.pop()], dim=1), embedding)
        output = self.head(h)[(..., *map(slice, sides))].contiguous()
        return output if self.spectral is None else output + self.spectral(x, embedding)
