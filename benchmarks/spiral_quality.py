"""Each given run's samples of the spiral, as multiples of the distances between real points."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
import yaml
from harness import print_table, summary

import driftlab
from driftlab.data import spiral
from driftlab.metrics.distances import wasserstein_distance
from driftlab.samplers import Euler

DRAWS, POINTS = 5, 2000
BANK = torch.tensor(spiral(10_000, seed=100).items)
REAL = torch.tensor(spiral(DRAWS * POINTS, seed=101).items).split(POINTS)


def distances(points: np.ndarray) -> np.ndarray:
    """The mean W1 over the draws, and the mean distance to the nearest of 10,000 real points."""
    draws = torch.tensor(points).double().split(POINTS)
    nearest = [torch.cdist(draw, BANK).min(1).values.mean() for draw in draws]
    return np.array([np.mean(list(map(wasserstein_distance, draws, REAL))), np.mean(nearest)])


def row(run: Path, floor: np.ndarray) -> list[object]:
    model, method = driftlab.load(run), yaml.safe_load((run / "config.yaml").read_text())["method"]
    name = f"{method['name']}, {type(model.method.base).__name__} base"
    many = distances(model.sample(DRAWS * POINTS, replace(model.sampler, nfe=100))) / floor
    few = ""
    if method["name"] in ("cfm", "otcfm"):
        few = (distances(model.sample(DRAWS * POINTS, Euler(steps=2))) / floor)[0]
    return [name, round(summary(run)["train_seconds"]), *many, few]


if __name__ == "__main__":
    between_real = distances(spiral(DRAWS * POINTS, seed=102).items)
    print_table(
        ["Method", "Training seconds", "W1, 100 calls", "Nearest, 100 calls", "W1, 2 Euler steps"],
        (row(Path(run), between_real) for run in sys.argv[1:]),
    )
