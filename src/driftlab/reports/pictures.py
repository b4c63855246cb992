"""The first samples of a series as a picture, which the model's space draws."""

from pathlib import Path

import numpy as np
from PIL import Image

from driftlab.inference.parts import ModelParts
from driftlab.inference.series import SampleSeries
from driftlab.runtime.files import atomic
from driftlab.spaces import Exhibit

CLASS_COLUMNS = range(3, 17)  # so many classes get a column each


def default_count(model: ModelParts) -> int:
    """Enough to fill a picture, with whole rows if each class gets a column."""
    classes, count = len(model.class_names), model.space.pictured
    return count // 8 * classes if classes in CLASS_COLUMNS and model.space.is_spatial else count


def shown_count(series: SampleSeries, count: int) -> int:
    return min(count, 4 * series.model.space.pictured)


def picture(series: SampleSeries, samples: np.ndarray, columns: int | None = None) -> Image.Image:
    space, exhibit = series.model.space, Exhibit(samples, columns)
    if series.cycle is not None and len(series.cycle) in CLASS_COLUMNS:
        exhibit.columns = columns or len(series.cycle)
    if (labels := series.labels(range(len(samples)))) is not None:
        exhibit.labels = labels.numpy()
    if space.trajectories_shown:
        exhibit.trajectories = series.first(min(space.trajectories_shown, len(samples)), True)
    return space.picture(exhibit)


def save(image: Image.Image, path: Path) -> None:
    with atomic(path) as temporary:
        image.save(temporary, "PNG")
