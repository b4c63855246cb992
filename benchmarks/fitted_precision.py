"""Whether bf16 eats the fitted solver's gain: errors at 10 calls, from a float32 solution."""

import sys

import torch
from harness import print_table

import driftlab
from driftlab.samplers import Fitted, UniPC
from driftlab.samplers.trajectories import accurate_trajectories


def row(run: str, precision: str) -> list[object]:
    model = driftlab.load(run, precision=precision)
    generator = torch.Generator().manual_seed(0)
    fitting, noise = torch.randn(2, 32, *model.space.shape, generator=generator).to(model.device)
    truth = UniPC(steps=100, order=3).sample(driftlab.load(run, precision="32").denoiser, noise)
    fitted = Fitted(steps=10).fit(model.denoiser, accurate_trajectories(model.denoiser, fitting))
    misses = [solver.sample(model.denoiser, noise) - truth for solver in (UniPC(steps=10), fitted)]
    return [
        run,
        precision,
        *(float(miss.square().flatten(1).mean(1).sqrt().mean()) for miss in misses),
    ]


if __name__ == "__main__":
    rows = (row(run, precision) for run in sys.argv[1:] for precision in ("32", "bf16"))
    print_table(["Run", "Precision", "UniPC", "Fitted"], rows)
