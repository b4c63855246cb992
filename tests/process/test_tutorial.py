"""The tutorials' algorithms, written out as they state them, against the general code."""

import math

import pytest
import torch
from oracles import PATHS, gaussian, normal_quantiles, perfect_denoiser, standardised_mixture

from driftlab import process as p
from driftlab import samplers
from driftlab.objectives import Diffusion

SIGMA_Q, STEPS = 6.0, 25
DT = 1 / STEPS
DIFFUSION = p.VarianceExploding(power=0.5, sigma_max=SIGMA_Q)
TIMES = [k / STEPS for k in range(STEPS, -1, -1)]
MIXTURE = standardised_mixture()


def posterior_mean(x, t):
    """E[x0 | x_t = x] for Gaussian diffusion, by quadrature."""
    grid = torch.linspace(-6, 6, 4001).double()
    log_weight = MIXTURE.log_density(grid[:, None]) - (x - grid) ** 2 / (2 * SIGMA_Q**2 * t)
    return log_weight.softmax(1) @ grid[:, None]


def mu(x, t):
    return DT / t * posterior_mean(x, t) + (1 - DT / t) * x


def test_previous_step_regression_draws_the_forward_chain():
    count, t = 400_000, 0.3
    x0 = MIXTURE.sample(count)
    earlier = x0 + SIGMA_Q * math.sqrt(t - DT) * torch.randn_like(x0)
    later = earlier + SIGMA_Q * math.sqrt(DT) * torch.randn_like(x0)

    # The same two points, written as the general code draws them.
    x1 = (later - x0) / (SIGMA_Q * math.sqrt(t))
    extra = (earlier - x0 - (t - DT) / t * (later - x0)) / (SIGMA_Q * math.sqrt(DT * (t - DT) / t))
    assert torch.cov(torch.cat([x1, extra], 1).T) == pytest.approx(torch.eye(2), abs=0.01)

    denoiser = p.NetworkDenoiser(lambda x, time, _: x.sin(), DIFFUSION, p.PreviousStep(DT))
    batch = p.Batch(x0, x1, torch.full((count,), t, dtype=torch.float64), None, extra)
    literal = (denoiser.predict(later, t) - earlier).square()[:, 0]
    torch.testing.assert_close(Diffusion.loss(None, denoiser, batch), literal)


def test_predicting_x0_learns_the_previous_step_from_a_less_noisy_target():
    t, x0 = 0.2, MIXTURE.sample(2_000_000)
    earlier = x0 + SIGMA_Q * math.sqrt(t - DT) * torch.randn_like(x0)
    later = earlier + SIGMA_Q * math.sqrt(DT) * torch.randn_like(x0)
    near = (later - 1).abs() < 0.1
    through_x0 = (DT / t * x0 + (1 - DT / t) * later)[near]
    denoiser = perfect_denoiser(MIXTURE, DIFFUSION, p.PreviousStep(DT))
    expected = denoiser.predict(torch.ones(1, 1).double(), t).item()
    assert earlier[near].mean() == pytest.approx(expected, abs=0.02)
    assert through_x0.mean() == pytest.approx(expected, abs=0.005)
    assert through_x0.var() < earlier[near].var() / 20


def test_tweedie():
    t, x = 0.2, normal_quantiles(9).requires_grad_()
    (score,) = torch.autograd.grad(MIXTURE.log_density(x, 1, SIGMA_Q * math.sqrt(t)).sum(), x)
    torch.testing.assert_close(p.ExactDenoiser(MIXTURE, DIFFUSION).score(x, t), score)
    torch.testing.assert_close(mu(x, t), x + SIGMA_Q**2 * DT * score)


def test_stochastic_sampler():
    start = x = SIGMA_Q * normal_quantiles(32)
    noises = torch.randn(STEPS, 32, 1).double()
    for t, noise in zip(TIMES[:-1], noises, strict=True):
        x = mu(x, t) + (SIGMA_Q * math.sqrt(DT) * noise if t > DT else 0)

    supply = iter(noises)
    denoiser = perfect_denoiser(MIXTURE, DIFFUSION, p.PreviousStep(DT))
    *_, ours = samplers.DDPM(variance="large").solve(denoiser, start, TIMES, lambda _: next(supply))
    torch.testing.assert_close(ours, x)


def test_deterministic_sampler():
    start = x = SIGMA_Q * normal_quantiles(32)
    for t in TIMES[:-1]:
        x = x + math.sqrt(t) / (math.sqrt(t - DT) + math.sqrt(t)) * (mu(x, t) - x)
    *_, ours = samplers.DDIM().solve(p.ExactDenoiser(MIXTURE, DIFFUSION), start, TIMES)
    torch.testing.assert_close(ours, x)


def test_ddim_only_rescales_when_the_data_is_the_origin():
    x = normal_quantiles(5)
    (stepped,) = samplers.DDIM().solve(p.ExactDenoiser(gaussian(0.0), DIFFUSION), x, [0.5, 0.4])
    torch.testing.assert_close(stepped, x * math.sqrt(0.4 / 0.5))


def test_two_points_weigh_their_velocities_by_the_posterior():
    points, t, x = torch.tensor([[-1.0], [2.0]]).double(), 0.6, torch.tensor([[0.9]]).double()
    pointwise = (x - points) / t
    posterior = (-((x - (1 - t) * points) ** 2) / (2 * t**2)).softmax(0)
    velocity = p.ExactDenoiser(p.GaussianMixture(points), p.Linear()).velocity(x, t).item()
    assert velocity == pytest.approx((posterior * pointwise).sum().item())
    assert abs(velocity - pointwise.mean()) > 1


@pytest.mark.parametrize("steps_taken", [10, STEPS])
def test_run_flow(steps_taken):
    denoiser = p.ExactDenoiser(MIXTURE, p.Linear())
    start = x = normal_quantiles(32)
    for t in TIMES[:steps_taken]:
        v = -denoiser.velocity(x, t)
        x = x + v * DT
    *_, ours = samplers.Euler().solve(denoiser, start, TIMES[: steps_taken + 1])
    torch.testing.assert_close(ours, x)


def test_conditional_flow_matching_loss():
    def v(x, t):  # the tutorial's field points from the base to the data
        return (x * t[:, None]).cos()

    x0, x1, t = torch.randn(50, 3), torch.randn(50, 3), torch.rand(50)
    x_t = t[:, None] * x1 + (1 - t[:, None]) * x0
    literal = (v(x_t, t) - (x0 - x1)).square().mean(1)
    denoiser = p.NetworkDenoiser(lambda x, time, _: -v(x, time), p.Linear(), p.Velocity())
    torch.testing.assert_close(p.flow_matching_loss(denoiser, p.Batch(x0, x1, t.double())), literal)


def test_conditional_and_marginal_losses_have_one_gradient():
    points = torch.tensor([[-1.0], [0.5], [2.0]]).double()
    theta = torch.tensor([0.3, -0.7]).double().requires_grad_()
    denoiser = p.NetworkDenoiser(
        lambda x, time, _: (theta[0] * x + theta[1] * time[:, None]).tanh(),
        p.Linear(),
        p.Velocity(),
    )
    x1 = normal_quantiles(20_000).repeat(3, 1)
    x0, t = points.repeat_interleave(20_000, 0), torch.full((60_000,), 0.4, dtype=torch.float64)
    conditional = p.flow_matching_loss(denoiser, p.Batch(x0, x1, t)).mean()
    x_t = 0.6 * x0 + 0.4 * x1
    truth = p.ExactDenoiser(p.GaussianMixture(points), p.Linear()).velocity(x_t, t)
    marginal = (denoiser.velocity(x_t, t) - truth).square().mean()
    assert conditional > marginal + 0.1
    torch.testing.assert_close(
        torch.autograd.grad(conditional, theta),
        torch.autograd.grad(marginal, theta),
        atol=1e-3,
        rtol=0,
    )


@pytest.mark.parametrize("name", PATHS)
def test_continuity_equation(name):
    path, t, h = PATHS[name], 0.0205, 1e-7
    x = normal_quantiles(21).requires_grad_()

    def density(time):
        return MIXTURE.log_density(x, *path.at(time)).exp()

    flux = density(t) * p.ExactDenoiser(MIXTURE, path).velocity(x, t)[:, 0]
    (divergence,) = torch.autograd.grad(flux.sum(), x)
    change = (density(t + h) - density(t - h)) / (2 * h)
    torch.testing.assert_close(change, -divergence[:, 0], atol=1e-6, rtol=1e-5)


def test_euler_on_the_linear_path_is_ddim():
    denoiser, x1 = p.ExactDenoiser(MIXTURE, p.Linear()), normal_quantiles(32)
    euler, ddim = samplers.Euler(steps=7), samplers.DDIM(steps=7)
    torch.testing.assert_close(euler.sample(denoiser, x1), ddim.sample(denoiser, x1))


@pytest.mark.parametrize(
    ("sampler", "variance"),
    [
        (samplers.DDPM(steps=10, grid="uniform"), 0.55),
        (samplers.DDPM(steps=10, grid="uniform", variance="large"), 0.90),
        (samplers.DDIM(steps=10, grid="uniform"), 0.69),
    ],
)
def test_variance_recovered_from_unit_gaussian_data_in_ten_steps(sampler, variance):
    denoiser = p.ExactDenoiser(gaussian(), p.linear_betas())
    assert sampler.sample(denoiser, torch.randn(200_000, 1)).var() == pytest.approx(
        variance, abs=0.012
    )
