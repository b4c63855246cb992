"""Inpainting methods at equal network calls, against the true conditional of Gaussian mixtures."""

import sys

import numpy as np
import torch
from harness import ROOT, print_table
from scipy.stats import wasserstein_distance

from driftlab import process, samplers
from driftlab.process.editing import Conditioned, Replaced

sys.path.append(str(ROOT / "tests"))
from oracles import PATHS, mixture_to_inpaint

COUNT = 2000


def errors(path: str, size: int, calls: int, seed: int) -> list[float]:
    mixture, known, redraw, conditional = mixture_to_inpaint(seed, size)
    exact, x1 = process.ExactDenoiser(mixture, PATHS[path]), torch.randn(COUNT, size)
    truth = conditional.sample(COUNT)
    draws = [
        solver(nfe=calls).sample(kind(exact, known, redraw), x1)
        for kind in (Conditioned, Replaced)
        for solver in (samplers.RePaint, samplers.DPMPlusPlus)
    ]
    return [
        np.mean([wasserstein_distance(*pair) for pair in zip(x[:, redraw].T, truth.T, strict=True)])
        for x in draws
    ]


if __name__ == "__main__":
    torch.manual_seed(0)
    print_table(
        [
            "Path",
            "Dimensions",
            "Calls",
            "Gradient, repaint",
            "Gradient, ODE",
            "Replace, repaint",
            "Replace, ODE",
        ],
        (
            [path, size, calls, *np.mean([errors(path, size, calls, s) for s in range(1, 11)], 0)]
            for path in ("linear", "vp_linear")
            for size in (4, 16)
            for calls in (100,)
        ),
    )
