import pytest
import torch

from driftlab import process


@pytest.mark.parametrize("s", [0.5, 1.5])
def test_the_bridge_has_schrodingers_variance_and_its_velocity_is_its_slope(s):
    x0, x1, z = torch.randn(3, 256 * 24, 1).double()
    _, x1, _ = process.Entropic(2 * s**2)(x0, x1 + 3)
    path = process.Bridge(2 * s**2)
    for t in (0.2, 0.5):
        (x, velocity), (later, _) = (
            path.points(
                process.Batch(x0, x1, torch.full((len(z),), at, dtype=torch.float64), None, z)
            )
            for at in (t, t + 1e-7)
        )
        expected = t**2 + (1 - t) ** 2 + t * (1 - t) * (4 + s**4) ** 0.5
        assert float(x.var()) == pytest.approx(expected, rel=0.06)
        torch.testing.assert_close((later - x) / 1e-7, velocity, atol=1e-4, rtol=0)


def test_at_a_tiny_epsilon_it_is_optimal_transport():
    x0, x1 = 30 * torch.randn(2, 64, 500)
    same, entropic, _ = process.Entropic(1e-6)(x0, x1)
    agree = (entropic == process.OptimalTransport()(x0, x1)[1]).all(1)
    assert same is x0 and agree.float().mean() > 0.9
