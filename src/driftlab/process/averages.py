"""Power-function averages of the weights, and any such average from snapshots of two others.

This is post-hoc EMA (Karras et al. 2024). At step T, the average of power g weighs step i by i^g.
"""

import numpy as np
import torch
from torch import Tensor

from driftlab.runtime.errors import require

LONGEST = 0.28  # the plain mean has length 12^-0.5


def decay(power: float, step: int) -> float:
    return (1 - 1 / step) ** (power + 1)


def power_of(length: float) -> float:
    """`length` is the profile's standard deviation as a share of the run (their eq. 126)."""
    require(0 < length <= LONGEST, f"ema_length must lie between 0 and {LONGEST}, not {length}.")
    return float(np.roots([1, 7, 16 - length**-2, 12 - length**-2]).real.max())


def _overlaps(profiles: Tensor, others: Tensor) -> Tensor:
    """The inner products of (step, power) profiles (eq. 151)."""
    (step, power), (other_step, other_power) = profiles.T[..., None], others.T[:, None]
    ratio = (step / other_step) ** torch.where(step < other_step, other_power, -power)
    return (
        (power + 1)
        * (other_power + 1)
        * ratio
        / (power + other_power + 1)
        / step.maximum(other_step)
    )


def mixing_weights(snapshots: list[tuple[int, float]], step: int, power: float) -> list[float]:
    """With which (step, power) snapshots add up most nearly to the wanted average."""
    kept, wanted = (torch.tensor(x, dtype=torch.float64) for x in (snapshots, [(step, power)]))
    weights = torch.linalg.solve(_overlaps(kept, kept), _overlaps(kept, wanted))[:, 0]
    return (weights / weights.sum()).tolist()
