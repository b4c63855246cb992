"""The conditioning vector that every block of a network receives."""

import torch
from torch import Tensor, nn

from driftlab.process import NO_LABEL, Conditions


class Conditioning(nn.Module):
    """Sinusoids of the time through a small MLP, plus the class and the condition vector."""

    frequencies: Tensor

    def __init__(
        self,
        sinusoids: int,
        width: int,
        num_classes: int,
        time_scale: float,
        vector_size: int = 0,
        spans: bool = False,
    ) -> None:
        super().__init__()
        exponents = torch.arange(sinusoids // 2) / (sinusoids // 2)
        self.register_buffer("frequencies", time_scale * 1e-4**exponents, persistent=False)
        self.time = nn.Sequential(nn.Linear(sinusoids, width), nn.SiLU(), nn.Linear(width, width))
        self.span = None
        if spans:  # it starts at nothing, so that a trained flow is a good start
            self.span = nn.Sequential(
                nn.Linear(sinusoids, width), nn.SiLU(), zeroed(nn.Linear(width, width))
            )
        self.classes = None
        if num_classes:
            self.classes = nn.Embedding(num_classes + 1, width)  # row 0 stands for "no label"
            nn.init.normal_(self.classes.weight, std=0.3)
        self.vector = None
        if vector_size:  # with no bias, a vector that is not given adds nothing
            self.vector = nn.Sequential(
                nn.Linear(vector_size, width, bias=False), nn.SiLU(), nn.Linear(width, width, False)
            )

    def forward(self, time: Tensor, given: Conditions) -> Tensor:
        label = given.label
        if self.span is None:
            embedding = self.time(self.sinusoids(time))
        else:
            time, span = time.unbind(1)
            embedding = self.time(self.sinusoids(time)) + self.span(self.sinusoids(span))
        if self.classes is not None:
            row = torch.zeros_like(time, dtype=torch.long) if label is None else label - NO_LABEL
            embedding = embedding + self.classes(row)
        if self.vector is not None and given.vector is not None:
            embedding = embedding + self.vector(given.vector)
        return nn.functional.silu(embedding)

    def sinusoids(self, time: Tensor) -> Tensor:
        angles = time[:, None] * self.frequencies  # elementwise, so autocast leaves it float32
        return torch.cat([angles.cos(), angles.sin()], dim=1)


def zeroed(layer: nn.Module) -> nn.Module:
    """Start a residual branch at zero, so that a deep network begins as a shallow one."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer
