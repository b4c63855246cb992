"""Signals, fields and volumes, and their plots."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from driftlab.spaces.canvas import plotted, span
from driftlab.spaces.layouts import channels_first
from driftlab.spaces.measurements import MeasurementSpace
from driftlab.spaces.space import Exhibit

MAX_ROWS = 6
SHOWN = 4  # samples, and as many real items


@dataclass(kw_only=True)
class FieldSpace(MeasurementSpace):
    shape: tuple[int, ...]
    layout: str

    pictured = 16

    def __post_init__(self) -> None:
        self.shape = tuple(self.shape)

    def draw(self, axes: Any, item: np.ndarray, like: np.ndarray) -> None:
        (view, *_), (scale, *_) = (self._views(x).values() for x in (item[None], like))
        _show(axes, view[0], span(scale))

    def picture(self, exhibit: Exhibit) -> Image.Image:
        if exhibit.conditions:
            return self.side_by_side(exhibit)
        sets = {"sample": exhibit.samples, "real": exhibit.real}
        views = {name: self._views(x[:SHOWN]) for name, x in sets.items() if x is not None}
        titles = list(views["sample"])[:MAX_ROWS]
        columns = [(name, i) for name in views for i in range(len(views[name][titles[0]]))]

        def draw(grid: Any) -> None:
            for row, title in zip(grid, titles, strict=True):
                limits = span(np.concatenate([each[title] for each in views.values()]))
                for axes, (name, index) in zip(row, columns, strict=True):
                    image = _show(axes, views[name][title][index], limits, name == "real")
                    axes.set_title(name * (title == titles[0]))
                    axes.tick_params(labelleft=axes is row[0])
                row[0].set_ylabel(title)
                if image:
                    row[0].figure.colorbar(image, ax=list(row), shrink=0.8, pad=0.01)

        return plotted(len(titles), len(columns), (1.5, 1.4), draw)

    def _views(self, items: np.ndarray) -> dict[str, np.ndarray]:
        """Each channel, or of a volume, each channel's three central slices."""
        channels = enumerate(channels_first(items, self.layout).swapaxes(0, 1))
        if len(self.shape) < 4:
            return {f"channel {number}": values for number, values in channels}
        return {
            f"channel {number}, across {name}": values.take(values.shape[axis] // 2, axis)
            for number, values in channels
            for axis, name in enumerate("dhw", 1)
        }


def _show(axes: Any, values: np.ndarray, limits: tuple[float, float], is_real: bool = False) -> Any:
    if values.ndim == 1:
        axes.plot(values, lw=0.8, c="0.3" if is_real else "C0")
        axes.set_ylim(limits)
        return None
    axes.set(xticks=[], yticks=[])
    return axes.imshow(values, vmin=limits[0], vmax=limits[1], interpolation="nearest")
