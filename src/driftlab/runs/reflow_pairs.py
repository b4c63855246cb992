"""The pairs that reflow trains on. They are kept with the run, so a resume sees the same ones."""

from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from driftlab import ranks
from driftlab.console import progress_bar
from driftlab.drawing import Drawing
from driftlab.files import atomic
from driftlab.model import Model
from driftlab.process import Reflow
from driftlab.samplers import Midpoint, UniPC

PAIRS_FILE = "reflow-pairs.safetensors"


def draw_pairs(teacher: Model, coupling: Reflow, seed: int, path: Path) -> None:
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


def load_pairs(coupling: Reflow, path: Path) -> None:
    coupling.pairs = load_file(path)
