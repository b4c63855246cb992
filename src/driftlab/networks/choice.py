"""model=by_shape, which models that were stored from arrays name."""

from torch import nn

from driftlab.networks.mlp import MLP
from driftlab.networks.unet import UNet


def by_shape(
    shape: tuple[int, ...],
    num_classes: int,
    max_columns: int | None = None,
) -> nn.Module:
    """As model=mlp for vectors, and as model=small for the rest."""
    if len(shape) == 1:
        return MLP(shape, num_classes, max_columns=max_columns)
    return UNet(shape, num_classes, 32, (1, 2, 2), 1, ())
