"""How near a digits model's samples are to real digits, and whether they cover held-out ones."""

import sys

import numpy as np
from scipy.spatial.distance import cdist

import driftlab
from driftlab.data import digits

DATASET = digits()
REAL = DATASET.items.reshape(len(DATASET.items), -1).astype(float)


def nearness_and_coverage(images: np.ndarray) -> tuple[float, float]:
    """Median distances to the nearest neighbour, as multiples of what real digits get."""
    samples = images.reshape(len(images), -1).astype(float)
    train, held_out = (REAL[rows] for rows in DATASET.split)

    def nearest(points: np.ndarray, others: np.ndarray) -> float:
        return np.median(cdist(points, others).min(1))

    between_real = np.median(np.sort(cdist(REAL, REAL))[:, 1])
    coverage = nearest(held_out, samples) / nearest(held_out, train[: len(samples)])
    return nearest(samples, REAL) / between_real, coverage


if __name__ == "__main__":
    drawn = driftlab.load(sys.argv[1]).sample(500)
    nearness, coverage = nearness_and_coverage(drawn)
    labels = DATASET.labels[cdist(drawn.reshape(500, -1), REAL).argmin(1)]
    print(f"Sample to nearest real, over real to real: {nearness:.2f}")
    print(f"Held-out to nearest of 500 samples, over nearest of 500 real: {coverage:.2f}")
    print(f"Samples nearest to each digit: {np.bincount(labels)}")
