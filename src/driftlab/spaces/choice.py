"""Which space a dataset gets."""

import numpy as np

from driftlab.spaces.measurements import VectorSpace
from driftlab.spaces.pixels import ImageSpace
from driftlab.spaces.space import Space


def space_of(items: np.ndarray, rows: np.ndarray) -> Space:
    """The space that standardises the given rows."""
    if items.ndim == 4:
        return ImageSpace((items.shape[3], *items.shape[1:3]))
    return VectorSpace.fitted_to(items[rows])
