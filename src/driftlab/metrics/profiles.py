"""Each channel's moments and power spectrum, by which measurements are judged beside distances."""

from functools import lru_cache

import torch
from torch import Tensor


@lru_cache
def _octaves(sides: tuple[int, ...]) -> Tensor:
    """Octave k has from 2^k to 2^(k + 1) cycles along the longest side. The mean is in none."""
    cycles = torch.meshgrid([torch.fft.fftfreq(side) * max(sides) for side in sides], indexing="ij")
    radius = torch.stack(cycles).norm(dim=0).flatten()
    octave = torch.where(radius > 0, (radius * 1.0001).log2().floor(), -1).long()
    return (octave[:, None] == octave.unique()[1:]).double()


def summed_profile(x: Tensor) -> Tensor:
    """For each channel, summed over the items: 1, the mean, the mean square, and octaves' power."""
    x = x.double().cpu()
    values = x.reshape(*x.shape[:2], -1)
    columns = [values.new_ones(x.shape[:2]), values.mean(2), values.square().mean(2)]
    if x.ndim > 2:
        power = torch.fft.fftn(x, dim=list(range(2, x.ndim)), norm="forward").abs().square()
        columns += (power.flatten(2) @ _octaves(tuple(x.shape[2:]))).unbind(2)
    return torch.stack(columns, dim=2).sum(0)


def compared(samples: Tensor, real: Tensor) -> tuple[dict[str, float], dict[str, list]]:
    """The worst errors, and all that they come from. Constant channels are left out."""

    def moments(profile: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        profile = profile / profile[:, :1]
        return profile[:, 1], (profile[:, 2] - profile[:, 1] ** 2).clamp(0).sqrt(), profile[:, 3:]

    (mean, std, power), (real_mean, real_std, real_power) = moments(samples), moments(real)
    varies = real_std > 1e-6
    details = {
        "mean_error": torch.where(varies, (mean - real_mean) / real_std, 0),
        "spread_error": torch.where(varies, std / real_std - 1, 0),
    }
    if power.numel():
        details["spectrum_error"] = torch.where(real_power > 1e-9, power / real_power - 1, 0)
    worst = {name: float(errors.abs().max()) for name, errors in details.items()}
    return worst, {name: errors.tolist() for name, errors in details.items()}
