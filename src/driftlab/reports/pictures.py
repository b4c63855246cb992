"""The first samples of a series as a picture, which the model's space draws."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from driftlab.inference.parts import ModelParts
from driftlab.inference.series import SampleSeries
from driftlab.runtime.files import atomic
from driftlab.spaces import Exhibit, Space
from driftlab.storage.directory import RunDirectory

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


def exhibit_of(
    series: SampleSeries,
    samples: np.ndarray,
    columns: int | None = None,
    real: np.ndarray | None = None,
) -> Exhibit:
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
    return exhibit


def save_for_run(exhibit: Exhibit, space: Space, run: RunDirectory) -> None:
    """A picture that shows real items or conditions gets a twin without them, fit to share."""
    if any(each.is_spatial or each is space for each, _ in exhibit.conditions):
        note = Image.new("RGB", (360, 40), "white")  # edits and the like resemble their source
        ImageDraw.Draw(note).text(
            (8, 14), "These samples show your data. See samples.png in the run.", "black"
        )
        save(note, run.samples_alone)
    elif exhibit.conditions or (exhibit.real is not None and not space.holds_pictures):
        labels = None if exhibit.conditions else exhibit.labels
        alone = replace(exhibit, real=None, conditions=[], labels=labels)
        save(space.picture(alone), run.samples_alone)
    save(space.picture(exhibit), run.picture)


def save(image: Image.Image, path: Path) -> None:
    with atomic(path) as temporary:
        image.save(temporary, "PNG")
