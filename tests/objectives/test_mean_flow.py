import numpy as np
import pytest
import torch
from running import QUIET, SPIRAL, assert_identical, train

import driftlab
from driftlab import process, samplers
from driftlab.networks import MLP, Transformer, UNet
from driftlab.objectives.mean_flow import derivative_along_the_flow

NETWORKS = {
    "mlp": lambda: ((3,), MLP((3,), time_scale=10, spans=True)),
    "unet": lambda: (
        (1, 6, 6),
        UNet((1, 6, 6), 0, 8, (1, 1), 1, (0,), dropout=0.3, time_scale=10, spans=True),
    ),
    "transformer": lambda: (
        (1, 8, 8),
        Transformer((1, 8, 8), 0, 16, 2, patch=4, time_scale=10, spans=True),
    ),
}


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-3), (torch.bfloat16, 0.1)])
def test_the_derivative_equals_finite_differences(name, dtype, tolerance):
    (shape, network), method = NETWORKS[name](), process.Method(process.Linear(), span_every=1)
    for parameter in network.eval().parameters():
        parameter.data += 0.05 * torch.randn_like(parameter)
    x, t, r = (
        torch.randn(4, *shape),
        torch.linspace(0.5, 0.9, 4).double(),
        torch.full((4,), 0.2).double(),
    )
    found = derivative_along_the_flow(method.denoiser(network, dtype), x, t, r)
    exact, x, h = method.denoiser(network.double()), x.double(), 1e-5
    ahead, behind = (exact.mean_velocity(x + s * exact.velocity(x, t), t + s, r) for s in (h, -h))
    expected = (ahead - behind) / (2 * h)
    assert (found - expected).norm() < tolerance * expected.norm()


def test_it_learns_a_gaussians_mean_velocity_and_its_ordinary_one_gives_the_likelihood():
    values = np.random.default_rng(0).normal(size=(9000, 1))
    options = ["method=meanflow", "model=mlp", "model.width=32", "model.depth=2", "optim.lr=0.01"]
    model = driftlab.train(
        *QUIET, *options, "data.batch_size=512", "trainer.max_steps=500", data=values
    )
    x = torch.linspace(-1.5, 1.5, 9)[:, None]
    for t, r in [(1, 0), (0.9, 0.5), (0.5, 0.1)]:
        expected = x * (1 - np.hypot(r, 1 - r) / np.hypot(t, 1 - t)) / (t - r)
        torch.testing.assert_close(
            model.denoiser.mean_velocity(x, t, r), expected, atol=0.15, rtol=0
        )
    assert model.sample(4000).std() == pytest.approx(1, abs=0.06)
    assert model.sample(4000, samplers.Heun()).std() == pytest.approx(1, abs=0.06)
    assert model.log_likelihood([[0.0]]) == pytest.approx(-0.919, abs=0.08)


def test_it_starts_from_a_flow_as_that_flow_and_resumes_exactly(trained):
    flow = trained(*SPIRAL, "data.conditional=true")
    options = [*QUIET, "method=meanflow", f"init={flow}", "optim.horizon=4"]
    start = driftlab.train(*options, "optim.lr=1e-12", "trainer.max_steps=1")
    np.testing.assert_allclose(
        start.sample(5, "euler"), driftlab.load(flow).sample(5, "euler"), atol=1e-4
    )
    train(*options, "trainer.max_steps=4", "trainer.micro_batch_size=101", "run_dir=unbroken")
    train(*options, "trainer.max_steps=2", "trainer.micro_batch_size=101", "run_dir=run")
    train("resume=run", "trainer.max_steps=4")
    assert_identical("run", "unbroken")
