"""A method is one choice of each of the pieces."""

from dataclasses import dataclass, field

import torch
from torch import Generator, Tensor

from driftlab.process.bases import Base, Gaussian
from driftlab.process.batch import Batch
from driftlab.process.conditions import Condition
from driftlab.process.couplings import Coupling, Independent
from driftlab.process.denoiser import Denoiser, Offer
from driftlab.process.losses import Weighting
from driftlab.process.network_denoiser import Network, NetworkDenoiser
from driftlab.process.paths import Linear, Path
from driftlab.process.targets import Target, Velocity
from driftlab.process.times import Times, UniformTimes
from driftlab.runtime.errors import require


@dataclass
class Method:
    path: Path
    target: Target = field(default_factory=Velocity)
    base: Base = field(default_factory=Gaussian)
    coupling: Coupling = field(default_factory=Independent)
    times: Times = field(default_factory=UniformTimes)
    weighting: Weighting | None = None
    data_std: float = 1.0
    jumps: bool = False  # the network learns where the flow ends, in place of the flow
    span_every: int | None = None  # for a mean velocity: one item in so many spans two times

    def denoiser(self, network: Network, dtype: torch.dtype = torch.float32) -> NetworkDenoiser:
        """The network as a denoiser that offers what training by this method gives it."""
        denoiser = NetworkDenoiser(network, self.path, self.target, self.data_std, dtype)
        if not isinstance(self.base, Gaussian):
            denoiser.lacks[Offer.SCORE] = "its base is not Gaussian"
        elif not self.coupling.independent:
            denoiser.lacks[Offer.SCORE] = (
                f"its coupling ({type(self.coupling).__name__}) makes noise depend on data"
            )
        if self.jumps:
            denoiser.require([Offer.SCORE], "Consistency tuning")
            reason = "a consistency model learns only a jump to data (use sampler=consistency)"
            denoiser.lacks = {offer: reason for offer in Offer if offer is not Offer.JUMP}
        if self.span_every:
            is_linear = isinstance(self.path, Linear) and isinstance(self.target, Velocity)
            require(is_linear, "MeanFlow needs the linear path and the velocity target.")
            del denoiser.lacks[Offer.MEAN_VELOCITY]
        return denoiser

    @property
    def needs_extra_noise(self) -> bool:
        return self.target.noisy or self.path.noisy

    def draw_times(
        self, count: int, denoiser: Denoiser, generator: Generator | None
    ) -> tuple[Tensor, Tensor | None]:
        """t and r."""
        t = denoiser.shifted(self.times(count, denoiser, generator))
        if not self.span_every:
            return t, None
        # Uniform times reach the ends, between which a one-call sample is drawn.
        ends = UniformTimes()(2 * count, denoiser, generator).view(2, count).aminmax(dim=0)
        spans = torch.arange(count) % self.span_every == 0
        return torch.where(spans, ends.max, t), torch.where(spans, ends.min - denoiser.t_min, t)

    def batch(
        self,
        denoiser: Denoiser,
        x0: Tensor,
        condition: Condition | None = None,
        generator: Generator | None = None,
    ) -> Batch:
        """Pair data with base draws and times. All draws are made on the CPU."""
        x1 = self.base.sample(x0.shape, generator).to(x0)
        x0, x1, condition = self.coupling(x0, x1, condition, generator)
        t, r = self.draw_times(len(x0), denoiser, generator)
        z = Gaussian().sample(x0.shape, generator).to(x0) if self.needs_extra_noise else None
        return Batch(x0, x1, t.to(x0.device), condition, z, r if r is None else r.to(x0.device))
