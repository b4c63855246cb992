"""The UNet that every method shares (after Ho et al., and Dhariwal and Nichol)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from driftlab.networks.embedding import Conditioning, zeroed
from driftlab.networks.layers import ResidualBlock, SelfAttention, Upsample, group_norm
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
    """Level i works at 1 / 2^i of the image's size, with channels x multipliers[i] channels."""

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
    ) -> None:
        super().__init__()
        require(len(shape) == 3, "The UNet takes images, but the data are vectors: use model=mlp.")
        require(0 <= dropout < 1, f"model.dropout must be in [0, 1), not {dropout}.")
        require(channels > 0 and channels % 2 == 0, "model.channels must be even and positive.")
        factor = 2 ** (len(multipliers) - 1)
        require(
            shape[1] % factor == 0 and shape[2] % factor == 0,
            f"This UNet needs an image size that is a multiple of {factor}, not {shape[1]} x "
            f"{shape[2]}. Set data.size, or choose a model with fewer levels.",
        )

        def stage(inputs: int, outputs: int, attention: bool) -> Stage:
            built = Stage(ResidualBlock(inputs, outputs, 4 * channels, dropout))
            if attention:
                built.after.append(SelfAttention(outputs, head_channels))
            return built

        self.conditioning = Conditioning(channels, 4 * channels, num_classes, time_scale)
        self.stem = nn.Conv2d(shape[0], channels, 3, padding=1)

        self.down = nn.ModuleList()
        widths = [channels]  # of the skip connections
        for level, multiplier in enumerate(multipliers):
            if level:
                self.down.append(nn.Conv2d(widths[-1], widths[-1], 3, stride=2, padding=1))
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
                latest.after.append(Upsample(width))

        self.head = nn.Sequential(
            group_norm(width), nn.SiLU(), zeroed(nn.Conv2d(width, shape[0], 3, padding=1))
        )
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, x: Tensor, time: Tensor, label: Tensor | None = None) -> Tensor:
        embedding = self.conditioning(time, label)
        h = self.stem(x).contiguous(memory_format=torch.channels_last)
        skips = [h]
        for layer in self.down:
            h = layer(h, embedding) if isinstance(layer, Stage) else layer(h)
            skips.append(h)
        for layer in self.middle:
            h = layer(h, embedding)
        for layer in self.up:
            h = layer(torch.cat([h, skips.pop()], dim=1), embedding)
        return self.head(h).contiguous()
