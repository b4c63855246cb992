"""The extra pictures that sample.py can give. Each is drawn afresh, and saved in `directory`."""

from pathlib import Path

import numpy as np
import torch

from driftlab.drawing import Drawing
from driftlab.process import Gaussian
from driftlab.reports.pictures import drawn, image_grid, picture, save, scatter, shown_count
from driftlab.spaces import ImageSpace

COLUMNS = 10
MAX_CLASSES = 100
MAX_FRAMES = 50


def _like(drawing: Drawing, noise: torch.Tensor, labels: list[str] | None) -> Drawing:
    return Drawing(
        drawing.model,
        len(noise),
        drawing.sampler,
        drawing.seed,
        labels,
        drawing.guidance,
        noise.cpu().numpy(),
    )


def classes(drawing: Drawing, directory: Path) -> None:
    """A row for each class, and the same noise down each column."""
    names = drawing.model.class_names[:MAX_CLASSES]
    columns = min(COLUMNS if len(drawing.model.space.shape) > 1 else 256, drawing.count)
    noise = torch.cat([drawing.starts(range(columns))] * len(names))
    rows = _like(drawing, noise, [name for name in names for _ in range(columns)])
    save(picture(rows, drawn(rows, rows.count), columns), directory / "classes.png")


def interpolation(drawing: Drawing, directory: Path) -> None:
    """Each row moves from one sample's noise to the next one's."""
    pairs = range(min(drawing.count - 1, 8))
    ends = drawing.starts(range(len(pairs) + 1))[:, None]
    mix = torch.linspace(0, 1, COLUMNS).to(ends).view(-1, *[1] * (ends.ndim - 2))
    noise = ends[:-1].lerp(ends[1:], mix)
    if isinstance(drawing.model.method.base, Gaussian):  # every blend keeps unit variance
        noise = noise / (mix**2 + (1 - mix) ** 2).sqrt()
    labels, names = drawing.labels(pairs), drawing.model.class_names
    by_row = None if labels is None else [names[i] for i in labels.repeat_interleave(COLUMNS)]
    rows = _like(drawing, noise.flatten(0, 1), by_row)
    save(picture(rows, drawn(rows, rows.count), COLUMNS), directory / "interpolation.png")


def animation(drawing: Drawing, directory: Path) -> None:
    """From noise to data."""
    count = min(shown_count(drawing), 64 if len(drawing.model.space.shape) > 1 else 1000)
    states = drawn(drawing, count, trajectory=True).swapaxes(0, 1)
    shown = states[np.unique(np.linspace(0, len(states) - 1, MAX_FRAMES).round().astype(int))]
    space = drawing.model.space
    frames = [image_grid(x) if isinstance(space, ImageSpace) else scatter(x, space) for x in shown]
    durations = [max(2500 // len(frames), 40)] * (len(frames) - 1) + [1500]
    frames[0].save(
        directory / "animation.gif",
        save_all=True,
        append_images=frames[1:],
        duration=durations,
        loop=0,
    )
