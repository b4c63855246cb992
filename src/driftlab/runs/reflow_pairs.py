"""The pairs that reflow trains on. They are kept with the run, so a resume sees the same ones."""

from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from driftlab import ranks
from driftlab.console import progress_bar
from driftlab.drawing import Drawing
from driftlab.errors import DriftlabError, require
from driftlab.files import atomic
from driftlab.model import Model
from driftlab.process import Offer, Reflow
from driftlab.runs.building import restore_model
from driftlab.runs.directory import RunDirectory
from driftlab.runs.stored import Stored
from driftlab.samplers import Midpoint, UniPC

PAIRS_FILE = "reflow-pairs.safetensors"


def teacher_for(student: Model, init: Stored | None, precision: str) -> Model:
    if init is None:
        raise DriftlabError("Reflow trains on the pairs of a trained model: pass init=RUN_DIR.")
    teacher = restore_model(init, student.device, precision)
    teacher.denoiser.require([Offer.VELOCITY], "Reflow")
    require(
        (teacher.space, teacher.class_names) == (student.space, student.class_names),
        "Reflow needs the data and classes that the init model was trained on.",
    )
    return teacher


def _draw_pairs(teacher: Model, coupling: Reflow, seed: int, path: Path) -> None:
    solver = UniPC if teacher.denoiser.is_affine else Midpoint
    drawing = Drawing(teacher, coupling.count, solver(nfe=coupling.nfe), seed, stream="reflow")

    def my_samples() -> list[Tensor]:
        mine, samples = ranks.share(coupling.count), []
        with progress_bar("Reflow pairs", len(mine)) as advance:
            for rows in ranks.pieces(mine, drawing.batch_size):
                samples.append(drawing.states(rows).cpu())
                advance(len(rows))
        return samples

    def save(x0: Tensor) -> None:
        pairs = {"x0": x0, "x1": drawing.starts(range(len(x0))).cpu()}
        if (labels := drawing.labels(range(len(x0)))) is not None:
            pairs["label"] = labels
        with atomic(path) as temporary:
            save_file(pairs, temporary, {"format_version": "1"})

    samples = torch.cat([batch for share in ranks.gather(my_samples) for batch in share])
    ranks.on_first(lambda: save(samples))


def fill(coupling: Reflow, run: RunDirectory, teacher: Model | None, seed: int) -> None:
    path = run.path / PAIRS_FILE
    if teacher and not ranks.on_first(path.exists):
        _draw_pairs(teacher, coupling, seed, path)
    require(path.exists(), f"A reflow run cannot continue without its {path}.")
    coupling.pairs = load_file(path)
