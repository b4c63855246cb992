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
from driftlab.process.paths import Path
from driftlab.process.targets import Target, Velocity
from driftlab.process.times import Times, UniformTimes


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
        return denoiser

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
        t = denoiser.shifted(self.times(len(x0), denoiser, generator)).to(x0.device)
        extra_noise = Gaussian().sample(x0.shape, generator).to(x0) if self.target.noisy else None
        return Batch(x0, x1, t, condition, extra_noise)
