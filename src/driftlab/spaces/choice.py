"""Which space a dataset gets."""

import numpy as np

from driftlab.spaces.fields import FieldSpace
from driftlab.spaces.layouts import channels_first
from driftlab.spaces.pixels import ImageSpace
from driftlab.spaces.space import Space
from driftlab.spaces.statistics import measure
from driftlab.spaces.vectors import VectorSpace


def space_of(items: np.ndarray, rows: np.ndarray, layout: str | None = None) -> Space:
    """The space that standardises the given rows. Pictures and vectors have no layout."""
    if layout:
        arranged = channels_first(items, layout)
        return FieldSpace(**measure(arranged, rows), shape=arranged.shape[1:], layout=layout)
    if items.ndim == 4:
        return ImageSpace((items.shape[3], *items.shape[1:3]))
    return VectorSpace(**measure(items, rows))
