"""Guidance: weak + strength (strong - weak). Strength 1 is the strong model itself."""

from collections.abc import Callable

from torch import Tensor

from driftlab.process.denoiser import Denoiser, Time, Wrapper


class Guided(Wrapper):
    """The weak model is the unconditional one (Ho and Salimans), or a smaller or earlier one
    (Karras et al. 2024). It is called only where sigma / (alpha + sigma) lies in `interval`
    (Kynkaanniemi et al. 2024).
    """

    def __init__(
        self,
        strong: Denoiser,
        weak: Denoiser,
        strength: float,
        interval: tuple[float, float] = (0, 1),
    ) -> None:
        super().__init__(strong)
        self.weak, self.strength, self.interval = weak, strength, interval
        self.calls_per_evaluation += weak.calls_per_evaluation

    def applies(self, t: Time) -> bool:
        if self.interval == (0, 1):
            return True
        share = 1 - 1 / (1 + self.affine_path.noise_ratio(float(t))) if self.is_affine else float(t)
        return self.interval[0] <= share <= self.interval[1]

    def endpoints(self, x: Tensor, t: Time) -> tuple[Tensor, Tensor]:
        x0, x1 = self.inner.endpoints(x, t)
        if not self.applies(t):
            return x0, x1
        weak_x0, weak_x1 = self.weak.endpoints(x, t)
        return weak_x0.lerp(x0, self.strength), weak_x1.lerp(x1, self.strength)

    def velocity(self, x: Tensor, t: Time) -> Tensor:
        return self._guided(lambda model: model.velocity(x, t), t)

    def mean_velocity(self, x: Tensor, t: Time, r: Time) -> Tensor:
        return self._guided(lambda model: model.mean_velocity(x, t, r), t)

    def _guided(self, ask: Callable[[Denoiser], Tensor], t: Time) -> Tensor:
        strong = ask(self.inner)
        return ask(self.weak).lerp(strong, self.strength) if self.applies(t) else strong
