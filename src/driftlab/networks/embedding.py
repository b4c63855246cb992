"""The conditioning vector that every block of a network receives."""

import torch
from torch import Tensor, nn

from driftlab.process import NO_LABEL


class Conditioning(nn.Module):
    """Sinusoids of the time through a small MLP, plus a vector for the class."""

    frequencies: Tensor

    def __init__(self, sinusoids: int, width: int, num_classes: int, time_scale: float) -> None:
        super().__init__()
        exponents = torch.arange(sinusoids // 2) / (sinusoids // 2)
        self.register_buffer("frequencies", time_scale * 1e-4**exponents, persistent=False)
        self.time = nn.Sequential(nn.Linear(sinusoids, width), nn.SiLU(), nn.Linear(width, width))
        self.classes = None
        if num_classes:
            self.classes = nn.Embedding(num_classes + 1, width)  # row 0 stands for "no label"
            nn.init.normal_(self.classes.weight, std=0.3)

    def forward(self, time: Tensor, label: Tensor | None) -> Tensor:
        angles = time[:, None] * self.frequencies  # elementwise, so autocast leaves it float32
        embedding = self.time(torch.cat([angles.cos(), angles.sin()], dim=1))
        if self.classes is not None:
            row = torch.zeros_like(time, dtype=torch.long) if label is None else label - NO_LABEL
            embedding = embedding + self.classes(row)
        return nn.functional.silu(embedding)


def zeroed(layer: nn.Module) -> nn.Module:
    """Start a residual branch at zero, so that a deep network begins as a shallow one."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer
