"""Pictures of measurements."""

import numpy as np
from PIL import Image

from driftlab.spaces.space import Exhibit


def scatter(exhibit: Exhibit, limits: list[list[float]]) -> Image.Image:
    """The first two columns, or a histogram of one."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg  # slow to import
    from matplotlib.figure import Figure

    canvas = FigureCanvasAgg(Figure(figsize=(4.8, 4.8), layout="tight"))
    axes = canvas.figure.subplots()
    points, paths, labels = exhibit.samples, exhibit.trajectories, exhibit.labels
    spans = [(low, high) if low < high else (low - 1, 2 * abs(low) + 1) for low, high in limits]
    if points.shape[1] == 1:
        axes.hist(points[:, 0], bins=60, range=spans[0])
    else:
        if paths is not None:
            axes.plot(paths[..., 0].T, paths[..., 1].T, c="0.55", lw=0.5, zorder=0)
            axes.scatter(paths[:, 0, 0], paths[:, 0, 1], s=6, c="0.35")
        colors = "C0" if labels is None else [f"C{label % 10}" for label in labels]
        axes.scatter(points[:, 0], points[:, 1], s=4, c=colors, linewidths=0)
        axes.set(xlim=spans[0], ylim=spans[1])
    canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
