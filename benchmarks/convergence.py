"""How far sampler=auto and sampler=converged land from an adaptive solution, on the same noise."""

import argparse

import numpy as np
from harness import print_table

import driftlab
from driftlab.samplers import Automatic, Converged, Dopri5

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("models", nargs="+", help="of pictures")
parser.add_argument("--images", type=int, default=16)
options = parser.parse_args()


def row(name: str) -> list[object]:
    model = driftlab.load(name)
    exact, *others = (
        model.sample(options.images, sampler).astype(float)
        for sampler in (Dopri5(), Automatic(clip=False), Converged())
    )
    return [name, *(float(np.sqrt(np.mean((images - exact) ** 2))) for images in others)]


print_table(["Model", "RMSE in levels, 20 calls", "100 calls"], map(row, options.models))
