"""The pairs that reflow trains on. They are kept with the run, so a resume sees the same ones."""

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from driftlab.data import Dataset
from driftlab.data.held_out import given_at
from driftlab.inference.model import Model
from driftlab.inference.series import SampleSeries
from driftlab.jobs.building import restore_model
from driftlab.jobs.starting import Start
from driftlab.process import Offer
from driftlab.process.conditions import parts_of
from driftlab.runtime import ranks
from driftlab.runtime.console import progress_bar
from driftlab.runtime.errors import DriftlabError, require
from driftlab.runtime.files import atomic
from driftlab.samplers import Midpoint, UniPC
from driftlab.storage.cache import Spool


def teacher_pairs(
    student: Model, dataset: Dataset, start: Start, count: int, nfe: int
) -> dict[str, Tensor]:
    path = start.run.path / "reflow-pairs.safetensors"
    if not start.resumed and not ranks.on_first(path.exists):
        pairs = _draw(_teacher(student, start), dataset, start, count, nfe)

        def save() -> None:
            with atomic(path) as temporary:
                save_file(pairs, temporary, {"format_version": "1"})

        ranks.on_first(save)
    try:
        return load_file(path)
    except (OSError, SafetensorError) as error:
        raise DriftlabError(f"This run needs {path}, which is missing or damaged.") from error


def _teacher(student: Model, start: Start) -> Model:
    assert start.init
    teacher = restore_model(start.init, student.device, start.config["trainer"]["precision"])
    teacher.denoiser.require([Offer.VELOCITY], "Reflow")
    require(
        (teacher.space, teacher.class_names, teacher.conditions)
        == (student.space, student.class_names, student.conditions),
        "Reflow needs the data and classes that the init model was trained on.",
    )
    return teacher


def _draw(
    teacher: Model, dataset: Dataset, start: Start, count: int, nfe: int
) -> dict[str, Tensor]:
    solver = UniPC if teacher.denoiser.is_affine else Midpoint
    given = given_at(dataset, teacher, dataset.split[0][:count])
    series = SampleSeries(teacher, solver(nfe=nfe), start.config["seed"], stream="reflow", **given)
    series.spool = Spool(start.run.unfinished / series.identity())

    def my_samples() -> list[Tensor]:
        mine, samples = ranks.share(count), []
        with progress_bar("Reflow pairs", len(mine)) as advance:
            for rows in ranks.pieces(mine, teacher.batch_size):
                samples.append(series.states(rows).cpu())
                advance(len(rows))
        return samples

    x0 = torch.cat([batch for share in ranks.gather(my_samples) for batch in share])
    pairs = {"x0": x0, "x1": series.starts(range(count)).cpu()}
    parts = vars(parts_of(series.conditions(range(count))))
    return pairs | {name: part.cpu() for name, part in parts.items() if part is not None}
