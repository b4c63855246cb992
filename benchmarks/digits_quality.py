"""How near a digits model's samples are to real digits, and whether they cover held-out ones."""

import sys

import numpy as np
from scipy.spatial.distance import cdist

import driftlab
from driftlab.data import digits

if __name__ == "__main__":
    dataset = digits()
    real = dataset.items.reshape(len(dataset.items), -1).astype(float)
    train, held_out = (real[rows] for rows in dataset.split)
    samples = driftlab.load(sys.argv[1]).sample(500).reshape(500, -1).astype(float)

    to_real, between_real = cdist(samples, real), np.sort(cdist(real, real))[:, 1]
    nearness = np.median(to_real.min(1)) / np.median(between_real)
    coverage = np.median(cdist(held_out, samples).min(1)) / np.median(
        cdist(held_out, train[:500]).min(1)
    )
    print(f"Sample to nearest real, over real to real: {nearness:.2f}")
    print(f"Held-out to nearest of 500 samples, over nearest of 500 real: {coverage:.2f}")
    print(f"Samples nearest to each digit: {np.bincount(dataset.labels[to_real.argmin(1)])}")
