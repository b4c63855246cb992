"""Grids of plots, as images."""

from collections.abc import Callable
from typing import Any

import numpy as np
from PIL import Image

STYLE: Any = {"font.size": 7, "text.parse_math": False}


def plotted(
    rows: int, columns: int, inches: tuple[float, float], draw: Callable[[Any], None]
) -> Image.Image:
    """`draw` gets the axes as an array of that shape. Each is `inches` wide and high."""
    import matplotlib  # slow to import
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    with matplotlib.rc_context(STYLE):
        size = inches[0] * columns, inches[1] * rows
        canvas = FigureCanvasAgg(Figure(figsize=size, layout="constrained"))
        draw(canvas.figure.subplots(rows, columns, squeeze=False))
        canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


def span(values: np.ndarray) -> tuple[float, float]:
    """Limits for an axis or a colour bar, which a few far values do not stretch."""
    low, high = np.quantile(values.astype(np.float64), [0.002, 0.998]).tolist()
    margin = (high - low) / 10 or abs(low) or 1
    return low - margin, high + margin
