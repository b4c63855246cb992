"""The first samples of a series as a picture, which the model's space draws."""

from pathlib import Path

import numpy as np
from PIL import Image

from driftlab.inference.parts import ModelParts
from driftlab.inference.series import SampleSeries
from driftlab.runtime.files import atomic
from driftlab.spaces import Exhibit

CLASS_COLUMNS = range(3, 17)  # so many classes get a column each
CONDITIONS_SHOWN = 4


def default_count(model: ModelParts) -> int:
    """Enough to fill a picture, with whole rows if each class gets a column."""
    classes, count = len(model.class_names), model.space.pictured
    if model.conditions.spaces and model.space.is_spatial:
        return 4 * CONDITIONS_SHOWN
    return count // 8 * classes if classes in CLASS_COLUMNS and model.space.is_spatial else count


def shown_count(series: SampleSeries, count: int) -> int:
    return min(count, 4 * series.model.space.pictured)


def picture(
    series: SampleSeries,
    samples: np.ndarray,
    columns: int | None = None,
    real: np.ndarray | None = None,
) -> Image.Image:
    model, exhibit = series.model, Exhibit(samples, columns, real=real)
    if series.cycle is not None and len(series.cycle) in CLASS_COLUMNS:
        exhibit.columns = columns or len(series.cycle)
    if (labels := series.labels(range(len(samples)))) is not None:
        exhibit.labels = labels.numpy()
    given = [(model.conditions.spaces[name], values) for name, values in series.condition.items()]
    if series.edit:
        given.append((model.space, series.edit.shown(model.space)))
    if given:
        period = max(len(values) for _, values in given)
        rows = np.arange(min(period, len(samples), 2 * CONDITIONS_SHOWN))
        exhibit.samples = samples[np.arange(len(samples)) % period < len(rows)]
        exhibit.conditions = [(space, values[rows % len(values)]) for space, values in given]
    elif model.space.trajectories_shown:
        count = min(model.space.trajectories_shown, len(samples))
        exhibit.trajectories = series.first(count, trajectory=True)
    return model.space.picture(exhibit)


def save(image: Image.Image, path: Path) -> None:
    with atomic(path) as temporary:
        image.save(temporary, "PNG")
