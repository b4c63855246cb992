"""The default network for an array, which may hold either kind of data."""

from torch import nn

from driftlab.networks.mlp import MLP
from driftlab.networks.unet import UNet


def by_shape(shape: tuple[int, ...], num_classes: int, max_columns: int | None = None) -> nn.Module:
    """As model=mlp for vectors, and as model=small for images."""
    if len(shape) == 1:
        return MLP(shape, num_classes, max_columns=max_columns)
    return UNet(
        shape, num_classes, channels=32, multipliers=(1, 2, 2), blocks=1, attention_levels=()
    )
