"""The default network for an array, which may hold any kind of data."""

from torch import nn

from driftlab.networks.mlp import MLP
from driftlab.networks.unet import UNet


def by_shape(
    shape: tuple[int, ...],
    num_classes: int,
    max_columns: int | None = None,
    vector_size: int = 0,
    field_channels: int = 0,
) -> nn.Module:
    """As model=mlp for vectors, as model=mini for volumes, and as model=small for the rest."""
    if len(shape) == 1:
        return MLP(shape, num_classes, max_columns=max_columns, vector_size=vector_size)
    channels, multipliers = (16, (1, 2, 4)) if len(shape) == 4 else (32, (1, 2, 2))
    conditions = {"vector_size": vector_size, "field_channels": field_channels}
    return UNet(shape, num_classes, channels, multipliers, 1, (), **conditions)
