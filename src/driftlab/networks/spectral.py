"""A linear path from a network's input to its output, through a filter that depends on time."""

import torch
from torch import Tensor, nn

from driftlab.networks.embedding import zeroed


class SpectralSkip(nn.Module):
    """For stationary Gaussian data the best denoiser is such a filter (Wiener's), and normalised
    convolutions learn it only slowly. Its gain is piecewise linear in log frequency.
    """

    hats: Tensor

    def __init__(self, shape: tuple[int, ...], embedding: int) -> None:
        super().__init__()
        channels, *sides = shape
        frequencies = [*map(torch.fft.fftfreq, sides[:-1]), torch.fft.rfftfreq(sides[-1])]
        cycles = torch.stack(torch.meshgrid(frequencies, indexing="ij")).norm(dim=0) * max(sides)
        octave = (1 + cycles).log2()
        knots = torch.arange(int(octave.max()) + 2)
        hats = (1 - (octave[..., None] - knots).abs()).clamp(min=0)
        self.register_buffer("hats", hats.movedim(-1, 0), persistent=False)
        self.gains = zeroed(nn.Linear(embedding, channels * len(knots)))

    def forward(self, x: Tensor, embedding: Tensor) -> Tensor:
        axes = list(range(2, x.ndim))
        with torch.autocast(x.device.type, enabled=False):
            gains = self.gains(embedding.to(x)).unflatten(1, (x.shape[1], -1))
            filtered = torch.fft.rfftn(x, dim=axes) * torch.tensordot(gains, self.hats, 1)
            return torch.fft.irfftn(filtered, x.shape[2:], axes)
