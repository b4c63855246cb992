"""Vectors, and their scatter and corner plots."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from PIL import Image

from driftlab.spaces.canvas import plotted, span
from driftlab.spaces.measurements import MeasurementSpace
from driftlab.spaces.space import Exhibit

MAX_COLUMNS_SHOWN = 5
STDS_SHOWN = 3.2


@dataclass
class VectorSpace(MeasurementSpace):
    layout = "nc"
    pictured = 2000

    def __post_init__(self) -> None:
        self.shape = (len(self.mean),)

    @property
    def trajectories_shown(self) -> int:
        return 48 if self.shape == (2,) else 0

    def draw(self, axes: Any, item: np.ndarray, like: np.ndarray) -> None:
        lines = [f"{value:.3g}" for value in item[:6]] + ["..."] * (len(item) > 6)
        axes.text(0.5, 0.5, "\n".join(lines), ha="center", va="center")
        axes.axis("off")

    def picture(self, exhibit: Exhibit) -> Image.Image:
        if exhibit.conditions:
            return self._posteriors(exhibit)
        if self.shape == (2,):
            return plotted(1, 1, (4.8, 4.8), lambda axes: self._pair(axes[0, 0], exhibit, 0, 1))
        side = min(self.shape[0], MAX_COLUMNS_SHOWN)

        def corner(grid: Any) -> None:
            for (row, column), axes in np.ndenumerate(grid):
                if column > row:
                    axes.axis("off")
                else:
                    self._pair(axes, exhibit, column, row)
                    axes.set_xlabel(f"column {column}" * (row == side - 1))

        return plotted(side, side, (max(1.7, 4.8 / side),) * 2, corner)

    def _pair(self, axes: Any, exhibit: Exhibit, x: int, y: int) -> None:
        """Samples in colour over real items in grey. The data sets the limits, so plots compare."""
        reach = torch.tensor([[-STDS_SHOWN], [STDS_SHOWN]]).expand(2, *self.shape)
        limits = [span(column) for column in self.decode(reach).T.numpy()]
        points, real, paths = exhibit.samples, exhibit.real, exhibit.trajectories
        axes.set_xlim(limits[x])
        if x == y:
            if real is not None:
                axes.hist(real[:, x], 50, range=limits[x], density=True, color="0.75")
            axes.hist(points[:, x], 50, range=limits[x], density=True, histtype="step")
            axes.set_yticks([])
            return
        axes.set_ylim(limits[y])
        if real is not None:
            axes.scatter(real[:, x], real[:, y], s=4, c="0.75", linewidths=0, label="real")
        if paths is not None:
            axes.plot(paths[..., x].T, paths[..., y].T, c="0.55", lw=0.5, zorder=0)
            axes.scatter(paths[:, 0, x], paths[:, 0, y], s=6, c="0.35")
        colors = "C0" if exhibit.labels is None else [f"C{label % 10}" for label in exhibit.labels]
        axes.scatter(points[:, x], points[:, y], s=4, c=colors, linewidths=0, label="samples")
        if real is not None and (x, y) == (0, 1):
            axes.legend(loc="upper right", markerscale=3, frameon=False)

    def _posteriors(self, exhibit: Exhibit) -> Image.Image:
        """One column for each condition: its values, and below them its samples and the truth."""
        groups, second = exhibit.by_condition(), min(self.shape[0] - 1, 1)

        def draw(grid: Any) -> None:
            for index, (axes, samples) in enumerate(zip(grid[0], groups, strict=True)):
                self._pair(axes, Exhibit(samples), 0, second)
                given = np.concatenate([values[index].ravel() for _, values in exhibit.conditions])
                more = ", ..." * (len(given) > 3)
                axes.set_title(f"given {', '.join(f'{value:.3g}' for value in given[:3])}{more}")
                if exhibit.real is not None:
                    truth = exhibit.real[index]
                    axes.plot(truth[0], truth[1] if second else 0, "r*", ms=9, label="truth")
            if exhibit.real is not None:
                grid[0, 0].legend(frameon=False)

        return plotted(1, len(groups), (2.6, 2.6), draw)
