"""Numbers in any units, standardised channel by channel, and never clipped to a picture's range."""

from dataclasses import dataclass

import torch
from torch import Tensor

from driftlab.runtime.errors import require
from driftlab.spaces.layouts import channels_first, in_layout
from driftlab.spaces.space import Space


@dataclass
class MeasurementSpace(Space):
    """A constant channel has no spread, and comes back exactly.

    A channel with a heavy tail first goes through asinh((value - centre) / spread).
    """

    mean: list[float]
    std: list[float]
    tails: list[list[float] | None] | None = None  # the centre and the spread of each such channel
    kinds: list[str] | None = None  # "real"; "whole", to be rounded; or "count", never negative

    def encode(self, items: Tensor) -> Tensor:
        require(
            items.shape[1:] == self.outer_shape,
            f"Expected items of shape {self.outer_shape}, not {tuple(items.shape[1:])}.",
        )
        mean, std, centre, spread, _, _ = self._statistics(items.device)
        values = channels_first(items, self.layout).double()
        if self.tails:
            values = torch.where(spread > 0, ((values - centre) / spread).asinh(), values)
        return ((values - mean) / torch.where(std > 0, std, 1)).float().contiguous()

    def decode(self, x: Tensor) -> Tensor:
        mean, std, centre, spread, is_whole, least = self._statistics(x.device)
        values = x.double() * std + mean
        if self.tails:
            values = torch.where(spread > 0, centre + spread * values.clamp(-80, 80).sinh(), values)
        if self.kinds:
            values = torch.where(is_whole > 0, values.round().maximum(least) + 0, values)
        return in_layout(
            values.float() if self._fits_float32() else values, self.layout
        ).contiguous()

    def log_volume(self, items: Tensor) -> Tensor:
        require(all(self.std), "The data has a constant channel, so it has no density.")
        return self._stretch(self.encode(items)).log().flatten(1).sum(1).cpu()

    def dequantized(self, x: Tensor, uniform: Tensor) -> Tensor:
        is_whole = self._statistics(x.device)[4]
        return x + (is_whole * (uniform - 0.5) / self._stretch(x)).to(x)

    def describe(self) -> str:
        heavy = [str(channel) for channel, tail in enumerate(self.tails or ()) if tail]
        note = f", with the heavy tail of channel {', '.join(heavy[:9])} compressed" * bool(heavy)
        return f"{self.noun} ({self.layout}) of shape {self.outer_shape}, standardised{note}"

    @property
    def noun(self) -> str:
        return ("vectors", "signals", "fields", "volumes")[len(self.shape) - 1]

    def _stretch(self, x: Tensor) -> Tensor:
        """The derivative of `decode`."""
        mean, std, _, spread, _, _ = self._statistics(x.device)
        return std * torch.where(spread > 0, spread * (x.double() * std + mean).cosh(), 1)

    def _statistics(self, device: torch.device) -> Tensor:
        copies = vars(self).setdefault("_copies", {})  # a copy at each step would stall a GPU
        if device not in copies:
            tails = [tail or (0, 0) for tail in self.tails or [None] * len(self.mean)]
            kinds = self.kinds or ["real"] * len(self.mean)
            rows = [self.mean, self.std, *zip(*tails, strict=True), [k != "real" for k in kinds]]
            rows.append([0 if kind == "count" else -torch.inf for kind in kinds])
            table = torch.tensor(rows, dtype=torch.float64, device=device)
            copies[device] = table.view(*table.shape, *[1] * (len(self.shape) - 1))
        return copies[device]

    def _fits_float32(self) -> bool:
        """Not where an offset dwarfs the spread, as with timestamps: rounding would erase it."""
        scales = [*zip(self.mean, self.std, strict=True), *filter(None, self.tails or ())]
        return all(
            abs(mean) + std < 1e36 and (std == 0 or std > max(5e-7 * abs(mean), 1e-30))
            for mean, std in scales
        )
