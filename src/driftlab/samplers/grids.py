"""Time grids. Each falls from the denoiser's t_max to 0, and only its last time is below t_min."""

from collections.abc import Callable

import torch
from torch import Tensor

from driftlab.process import Denoiser
from driftlab.process.paths import MAX_NOISE_RATIO, MIN_NOISE_RATIO
from driftlab.runtime.errors import require


def _ramp(start: float, end: float, points: int) -> Tensor:
    return torch.linspace(start, end, points, dtype=torch.float64)


def _power_of_time(denoiser: Denoiser, steps: int, power: float) -> Tensor:
    starts = denoiser.t_max * _ramp(1, 0, steps + 1)[:-1] ** power
    if starts[-1] < denoiser.t_min:
        starts = denoiser.t_min + (denoiser.t_max - denoiser.t_min) * _ramp(1, 0, steps) ** power
    return starts


def _noise_ratio_range(denoiser: Denoiser) -> tuple[float, float]:
    path = denoiser.affine_path
    highest = min(path.noise_ratio(denoiser.t_max), MAX_NOISE_RATIO)
    return highest, max(path.noise_ratio(denoiser.t_min), path.noise_ratio(0) + MIN_NOISE_RATIO)


def uniform(denoiser: Denoiser, steps: int) -> Tensor:
    """On DDPM's path this is diffusers' "trailing" spacing."""
    return _power_of_time(denoiser, steps, 1)


def quadratic(denoiser: Denoiser, steps: int) -> Tensor:
    return _power_of_time(denoiser, steps, 2)


def noise_share(denoiser: Denoiser, steps: int) -> Tensor:
    """Even in sigma / (alpha + sigma), which is the time of the linear path."""
    path = denoiser.affine_path
    shares = (1 - 1 / (1 + path.noise_ratio(denoiser.t_max))) * _ramp(1, 0, steps + 1)[:-1]
    starts = path.time_at(shares / (1 - shares))
    return starts if starts[-1] > denoiser.t_min else log_snr(denoiser, steps)


def log_snr(denoiser: Denoiser, steps: int) -> Tensor:
    highest, lowest = _noise_ratio_range(denoiser)
    ratios = highest * (lowest / highest) ** _ramp(0, 1, steps + 1)[:-1]
    return denoiser.affine_path.time_at(ratios)


def karras(denoiser: Denoiser, steps: int, rho: float = 7.0) -> Tensor:
    """Karras et al., eq. 5, in sigma / alpha."""
    highest, lowest = _noise_ratio_range(denoiser)
    ratios = _ramp(highest ** (1 / rho), lowest ** (1 / rho), steps) ** rho
    return denoiser.affine_path.time_at(ratios)


# Each gives the times at which the steps start.
SPACINGS: dict[str, Callable[[Denoiser, int], Tensor]] = {
    "uniform": uniform,
    "quadratic": quadratic,
    "noise_share": noise_share,
    "log_snr": log_snr,
    "karras": karras,
}


def time_grid(denoiser: Denoiser, steps: int, spacing: str | None = None) -> list[float]:
    """The steps + 1 times of a named spacing, or of the denoiser's own default."""
    spacing = spacing or denoiser.default_grid
    require(spacing in SPACINGS, f"Unknown grid '{spacing}'. Choose from {', '.join(SPACINGS)}.")
    starts = denoiser.shifted(SPACINGS[spacing](denoiser, steps).clamp(min=denoiser.t_min))
    return [denoiser.t_max, *starts[1:].tolist(), 0.0]
