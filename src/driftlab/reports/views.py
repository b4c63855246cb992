"""The extra pictures that sample.py can give. Each is drawn afresh, and saved in `directory`."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from driftlab.inference.series import Label, SampleSeries
from driftlab.process import Gaussian
from driftlab.reports.pictures import exhibit_of, save
from driftlab.spaces import Exhibit

COLUMNS = 10
MAX_CLASSES = 100
MAX_FRAMES = 50


def _save_grid(series: SampleSeries, noise: Tensor, label: Label, columns: int, path: Path) -> None:
    rows = replace(series, noise=noise.cpu().numpy(), label=label)
    save(series.model.space.picture(exhibit_of(rows, rows.first(len(noise)), columns)), path)


def classes(series: SampleSeries, count: int, directory: Path) -> None:
    """A row for each class, and the same noise down each column."""
    names = series.model.class_names[:MAX_CLASSES]
    columns = min(max(COLUMNS, series.model.space.pictured // 8), count)
    noise = torch.cat([series.starts(range(columns))] * len(names))
    by_row = [name for name in names for _ in range(columns)]
    _save_grid(series, noise, by_row, columns, directory / "classes.png")


def interpolation(series: SampleSeries, count: int, directory: Path) -> None:
    """Each row moves from one sample's noise to the next one's."""
    pairs = range(min(count - 1, 8))
    ends = series.starts(range(len(pairs) + 1))[:, None]
    mix = torch.linspace(0, 1, COLUMNS).to(ends).view(-1, *[1] * (ends.ndim - 2))
    noise = ends[:-1].lerp(ends[1:], mix)
    if isinstance(series.model.method.base, Gaussian):  # every blend keeps unit variance
        noise = noise / (mix**2 + (1 - mix) ** 2).sqrt()
    labels, names = series.labels(pairs), series.model.class_names
    by_row = None if labels is None else [names[i] for i in labels.repeat_interleave(COLUMNS)]
    _save_grid(series, noise.flatten(0, 1), by_row, COLUMNS, directory / "interpolation.png")


def animation(series: SampleSeries, count: int, directory: Path) -> None:
    """From noise to data."""
    space = series.model.space
    states = series.first(min(count, space.pictured), trajectory=True).swapaxes(0, 1)
    shown = states[np.unique(np.linspace(0, len(states) - 1, MAX_FRAMES).round().astype(int))]
    frames = [space.picture(Exhibit(x)) for x in shown]
    durations = [max(2500 // len(frames), 40)] * (len(frames) - 1) + [1500]
    frames[0].save(
        directory / "animation.gif",
        save_all=True,
        append_images=frames[1:],
        duration=durations,
        loop=0,
    )
