"""Small datasets that need no download."""

import numpy as np

from driftlab.data.dataset import Dataset


def digits() -> Dataset:
    """scikit-learn's 1,797 handwritten digits of 8 x 8 pixels (Alpaydin and Kaynak, UCI)."""
    from sklearn.datasets import load_digits  # slow to import

    bundled = load_digits()
    return Dataset(np.rint(bundled.images[..., None] * 255 / 16).astype(np.uint8), bundled.target)


def spiral(count: int = 100_000, noise: float = 0.02, seed: int = 0) -> Dataset:
    """Two turns out to radius 1. The labels are the inner and the outer turn."""
    random = np.random.RandomState(seed)
    radius = np.sqrt(random.uniform(0.01, 1, count))  # nearly even along the curve
    angle = 4 * np.pi * radius
    points = radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
    return Dataset(points + random.normal(0, noise, points.shape), radius.round().astype(int))


def moons(count: int = 100_000, noise: float = 0.05, seed: int = 0) -> Dataset:
    from sklearn.datasets import make_moons  # slow to import

    return Dataset(*make_moons(count, noise=noise, random_state=seed))


def gaussians(count: int = 100_000, modes: int = 8, noise: float = 0.05, seed: int = 0) -> Dataset:
    """Equal Gaussians around the unit circle."""
    random = np.random.RandomState(seed)
    labels = random.randint(modes, size=count)
    angle = 2 * np.pi * labels / modes
    centres = np.column_stack([np.cos(angle), np.sin(angle)])
    return Dataset(centres + random.normal(0, noise, centres.shape), labels)
