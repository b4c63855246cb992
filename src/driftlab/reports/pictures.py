"""Samples as pictures: a grid of images, or a scatter plot with trajectories."""

import math
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from driftlab.drawing import Drawing
from driftlab.files import atomic
from driftlab.model import Model
from driftlab.spaces import ImageSpace, VectorSpace

GRID_SIDE = 512  # small images are enlarged until the grid is about this wide
MAX_IMAGES = 256
MAX_POINTS = 4096
STDS_SHOWN = 3.2
TRAJECTORIES = 48
CLASS_COLUMNS = range(3, 17)  # so many classes get a column each


def image_grid(images: np.ndarray, columns: int | None = None) -> Image.Image:
    """uint8 NHWC images in rows. Three channels or more show as RGB, and fewer as grey."""
    images = images[..., :3] if images.shape[3] >= 3 else images[..., :1].repeat(3, axis=3)
    count, height, width, _ = images.shape
    columns = columns or math.ceil(math.sqrt(count))
    zoom = max(round(GRID_SIDE / (columns * width)), 1)
    pitch_y, pitch_x = zoom * height + 2, zoom * width + 2
    grid = Image.new(
        "RGB", (columns * pitch_x + 2, math.ceil(count / columns) * pitch_y + 2), "white"
    )
    for index, image in enumerate(images):
        row, column = divmod(index, columns)
        enlarged = Image.fromarray(image.repeat(zoom, axis=0).repeat(zoom, axis=1))
        grid.paste(enlarged, (2 + column * pitch_x, 2 + row * pitch_y))
    return grid


def scatter(
    points: np.ndarray,
    space: VectorSpace,
    trajectories: np.ndarray | None = None,
    labels: np.ndarray | None = None,
) -> Image.Image:
    """The first two columns, or a histogram of one. The data sets the axes, so pictures compare."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg  # slow to import
    from matplotlib.figure import Figure

    canvas = FigureCanvasAgg(Figure(figsize=(4.8, 4.8), layout="tight"))
    axes = canvas.figure.subplots()
    reaches = [
        STDS_SHOWN * std or abs(mean) + 1 for mean, std in zip(space.mean, space.std, strict=True)
    ]
    limits = [(mean - reach, mean + reach) for mean, reach in zip(space.mean, reaches, strict=True)]
    if points.shape[1] == 1:
        axes.hist(points[:, 0], bins=60, range=limits[0])
    else:
        if trajectories is not None:
            axes.plot(trajectories[..., 0].T, trajectories[..., 1].T, c="0.55", lw=0.5, zorder=0)
            axes.scatter(trajectories[:, 0, 0], trajectories[:, 0, 1], s=6, c="0.35")
        colors = "C0" if labels is None else [f"C{label % 10}" for label in labels]
        axes.scatter(points[:, 0], points[:, 1], s=4, c=colors, linewidths=0)
        axes.set(xlim=limits[0], ylim=limits[1])
    canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


def default_count(model: Model) -> int:
    """Enough to fill a picture, with whole rows if there is a column a class."""
    classes = len(model.class_names)
    if not isinstance(model.space, ImageSpace):
        return 2000
    return 8 * classes if classes in CLASS_COLUMNS else 64


def shown_count(drawing: Drawing) -> int:
    return min(
        drawing.count, MAX_IMAGES if isinstance(drawing.model.space, ImageSpace) else MAX_POINTS
    )


def drawn(drawing: Drawing, count: int, trajectory: bool = False) -> np.ndarray:
    return torch.cat(list(drawing.batches(range(count), trajectory))).cpu().numpy()


def picture(drawing: Drawing, samples: np.ndarray, columns: int | None = None) -> Image.Image:
    """Of a drawing's first samples."""
    space = drawing.model.space
    if isinstance(space, ImageSpace):
        classes = 0 if drawing.cycle is None else len(drawing.cycle)
        return image_grid(samples, columns or (classes if classes in CLASS_COLUMNS else None))
    trajectories = drawn(drawing, min(TRAJECTORIES, len(samples)), trajectory=True)
    labels = drawing.labels(range(len(samples)))
    return scatter(samples, space, trajectories, None if labels is None else labels.numpy())


def save(image: Image.Image, path: Path) -> None:
    with atomic(path) as temporary:
        image.save(temporary, "PNG")


def save_preview(drawing: Drawing, path: Path) -> None:
    save(picture(drawing, drawn(drawing, shown_count(drawing))), path)
