"""What it takes to standardise each channel, measured a chunk at a time."""

from collections.abc import Iterator
from statistics import NormalDist
from typing import Any

import numpy as np

VALUES_AT_ONCE = 2**22
HEAVY_SPREAD = 3  # the standard deviation over the bulk's own, beyond which the bulk is squashed
HEAVY_REACH = 6  # in standard deviations: nearer than this, far values are a second cluster


def _chunks(items: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
    """As (channels, values)."""
    step = max(VALUES_AT_ONCE // items[0].size, 1)
    for start in range(0, len(rows), step):
        chunk = items[rows[start : start + step]].swapaxes(0, 1)
        yield chunk.astype(np.float64, order="C").reshape(items.shape[1], -1)


def _bulk(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each channel's median, and the spread that its quantiles suggest."""
    shares = (0.25, 0.05, 0.01)  # most of the values may be equal
    quantiles = np.quantile(values, [0.5, *shares, *(1 - share for share in shares)], axis=1)
    spread = np.zeros(len(values))
    for share, low, high in zip(shares, quantiles[1:4], quantiles[4:], strict=True):
        spread = np.where(spread > 0, spread, (low - high) / (2 * NormalDist().inv_cdf(share)))
    return quantiles[0], spread


def _moments(chunks: Iterator[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    count, total, squares = 0, np.zeros(()), np.zeros(())
    for values in chunks:
        count += values.shape[1]
        total, squares = total + values.sum(1), squares + np.square(values).sum(1)
    return total / count, np.sqrt((squares / count - (total / count) ** 2).clip(0))


def measure(items: np.ndarray, rows: np.ndarray) -> dict[str, Any]:
    """The arguments of a MeasurementSpace, for items with their channels on axis 1."""
    rows = np.sort(rows)
    some = rows[:: max(len(rows) * items[0].size // VALUES_AT_ONCE, 1)]
    centre, spread = _bulk(next(_chunks(items, some)))
    ranges = np.array([(v.min(1), v.max(1), (v == v.round()).all(1)) for v in _chunks(items, rows)])
    low, high, is_whole = ranges[:, 0].min(0), ranges[:, 1].max(0), ranges[:, 2].all(0)
    # About the median and within the range, no offset or scale costs any precision.
    reach = np.maximum(high - centre, centre - low)
    unit = np.where(reach > 0, reach, 1)
    mean, std = _moments((v - centre[:, None]) / unit[:, None] for v in _chunks(items, rows))
    mean, std = centre + unit * mean, unit * std
    is_heavy = (spread > 0) & (std > HEAVY_SPREAD * spread) & (reach > HEAVY_REACH * std)
    if is_heavy.any():
        mean[is_heavy], std[is_heavy] = _moments(
            np.arcsinh((v[is_heavy] - centre[is_heavy, None]) / spread[is_heavy, None])
            for v in _chunks(items, rows)
        )
    tails = [
        [c, s] if heavy else None
        for c, s, heavy in zip(centre.tolist(), spread.tolist(), is_heavy, strict=True)
    ]
    kinds = np.where(is_whole, np.where(low >= 0, "count", "whole"), "real")
    return {
        "mean": mean.tolist(),
        "std": std.tolist(),
        "tails": tails if is_heavy.any() else None,
        "kinds": kinds.tolist() if is_whole.any() else None,
    }
