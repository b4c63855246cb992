"""A network as a denoiser: its scalings, and every conversion between targets."""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from driftlab.process.conditions import Condition
from driftlab.process.denoiser import Denoiser, Offer, Time, as_time
from driftlab.process.paths import AffinePath, Path, combine, per_sample
from driftlab.process.targets import Target, Velocity
from driftlab.runtime.errors import require

Network = Callable[[Tensor, Tensor, Any], Tensor]  # (x, time, condition) -> like x
# A network that gives x0 cannot pass its input through. Every step below this sigma / alpha would
# apply its error once more, until the contrast burns out.
LEAST_NOISE_OVER_DATA = 0.05


def _for_each(time: Tensor, x: Tensor) -> Tensor:
    return time.to(x) if time.ndim else x.new_full((len(x),), float(time))


class Scalings(NamedTuple):
    """prediction = skip x + output network(input x)."""

    input: Tensor
    skip: Tensor
    output: Tensor


class NetworkDenoiser(Denoiser):
    """Only the network runs in `dtype`. Everything around it keeps the precision of x."""

    def __init__(
        self,
        network: Network,
        path: Path,
        target: Target,
        data_std: float = 1.0,
        dtype: torch.dtype = torch.float32,
    ) -> None:
        super().__init__(path)
        self.network = network
        self.target = target
        self.data_std = data_std
        self.dtype = dtype
        self.condition: Condition | None = None
        self.preconditioned = False
        # A network may ask to give x0, whatever the target, and for more of its work at high noise.
        self.predicts_data = getattr(network, "predicts_data", False)
        self.shift = getattr(network, "shift", 1.0)
        require(self.shift >= 1, f"model.shift must be at least 1, not {self.shift}.")
        if self.predicts_data:
            require(self.is_affine, "This path needs model.predicts_data=false, and small patches.")
        if isinstance(path, AffinePath):
            self.t_min, self.t_max = target.time_range(path)
            self.preconditioned = path.explodes or target.preconditioned or self.predicts_data
            if self.predicts_data:
                self.t_min = max(self.t_min, float(path.time_at(as_time(LEAST_NOISE_OVER_DATA))))
                self.default_grid = "noise_share"
        else:
            require(
                isinstance(target, Velocity),
                f"{type(path).__name__} has no alpha and sigma, so it trains on velocity only.",
            )

    def given(self, condition: Condition | None) -> "NetworkDenoiser":
        """The same network, with one condition for each sample."""
        conditioned = copy.copy(self)
        conditioned.condition = condition
        return conditioned

    def determinant(self, t: Tensor) -> Tensor:
        """Of the linear map from (x0, x1) to (x_t, target)."""
        alpha, sigma, _, _ = self.affine_path.schedule(t)
        a, b = self.target.coefficients(self.affine_path, t)
        return alpha * b - sigma * a

    def karras_scalings(self, t: Tensor) -> Scalings:
        """Unit-variance input and output for any target (Karras et al., appendix B.6).

        The skip is the best linear prediction of the target, and the output scale its error.
        """
        alpha, sigma, _, _ = self.affine_path.schedule(t)
        a, b = self.target.coefficients(self.affine_path, t)
        variance = (alpha * self.data_std) ** 2 + sigma**2
        skip = (a * alpha * self.data_std**2 + b * sigma) / variance
        output = self.determinant(t).abs() * self.data_std / variance.sqrt()
        return Scalings(variance.rsqrt(), skip, output)

    def data_scalings(self, t: Tensor) -> Scalings:
        """With which the network's output is the estimate of x0."""
        sigma = self.affine_path.schedule(t).sigma
        _, b = self.target.coefficients(self.affine_path, t)
        return Scalings(self.karras_scalings(t).input, b / sigma, -self.determinant(t) / sigma)

    def predict(self, x: Tensor, t: Time) -> Tensor:
        """The estimate of the target."""
        skip, scale, output = self._run(x, as_time(t))
        return combine(skip, x, scale, output) if self.preconditioned else output

    def endpoints(self, x: Tensor, t: Time) -> tuple[Tensor, Tensor]:
        t = as_time(t)
        alpha, sigma, _, _ = self.affine_path.schedule(t)
        a, b = self.target.coefficients(self.affine_path, t)
        det = self.determinant(t)
        # Cramer's rule. The scalings are folded in first, since they nearly cancel.
        skip, scale, output = self._run(x, t)
        x0 = combine((b - sigma * skip) / det, x, -sigma * scale / det, output)
        x1 = combine((alpha * skip - a) / det, x, alpha * scale / det, output)
        return x0, x1

    def velocity(self, x: Tensor, t: Time) -> Tensor:
        if isinstance(self.target, Velocity):
            return self.predict(x, t)
        return super().velocity(x, t)

    def mean_velocity(self, x: Tensor, t: Time, r: Time) -> Tensor:
        skip, scale, output = self._run(x, as_time(t), as_time(t) - as_time(r))
        return combine(skip, x, scale, output) if self.preconditioned else output

    def _run(
        self, x: Tensor, t: Tensor, span: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The skip and output scalings, and the network's raw output."""
        skip, scale = torch.zeros_like(t), torch.ones_like(t)
        if self.preconditioned:
            scalings = self.data_scalings if self.predicts_data else self.karras_scalings
            input_scale, skip, scale = scalings(t)
            x = per_sample(input_scale, x) * x
        time = self.path.time_input(t)
        if self.predicts_data:  # then every path is the linear one, rescaled, and so is its time
            alpha, sigma, _, _ = self.affine_path.schedule(t)
            time = sigma / (alpha + sigma)
        time = _for_each(time, x)
        if Offer.MEAN_VELOCITY not in self.lacks:  # its network takes t - r as a second column
            time = torch.stack([time, 0 * time if span is None else _for_each(span, x)], dim=1)
        with torch.autocast(x.device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16):
            output = self.network(x, time, self.condition)
        return skip, scale, output.to(x.dtype)
