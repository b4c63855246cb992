"""Samples of the spiral, as multiples of the distances between real points."""

import argparse
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import torch
from harness import print_table, summary

import driftlab
from driftlab import samplers
from driftlab.data import spiral
from driftlab.metrics.distances import wasserstein_distance

DRAWS, POINTS = 5, 2000
BANK = torch.tensor(spiral(10_000, seed=100).items)
REAL = torch.tensor(spiral(DRAWS * POINTS, seed=101).items).split(POINTS)


def _distances(points: np.ndarray) -> np.ndarray:
    draws = torch.tensor(points).double().split(POINTS)
    nearest = [torch.cdist(draw, BANK).min(1).values.mean() for draw in draws]
    return np.array([np.mean(list(map(wasserstein_distance, draws, REAL))), np.mean(nearest)])


@cache
def _between_real() -> np.ndarray:
    return _distances(spiral(DRAWS * POINTS, seed=102).items)


def relative_distances(points: np.ndarray) -> np.ndarray:
    """The mean W1 over the draws, and the mean distance to the nearest of 10,000 real points."""
    return _distances(points) / _between_real()


def row(case: str) -> list[object]:
    run, *choice = case.split(":")
    model = driftlab.load(run)
    sampler = replace(model.sampler, nfe=100)
    if choice:
        sampler = getattr(samplers, choice[0])(steps=int(choice[1]))
    scores = relative_distances(model.sample(DRAWS * POINTS, sampler))
    return [case, round(summary(Path(run))["train_seconds"]), *scores]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", help="RUN, at 100 calls, or RUN:Sampler:steps")
    print_table(
        ["Samples", "Training seconds", "W1", "Nearest"], map(row, parser.parse_args().cases)
    )
