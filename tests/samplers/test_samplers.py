import itertools
import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from oracles import (
    PATHS,
    TARGETS,
    gaussian,
    normal_quantiles,
    perfect_denoiser,
    standardised_mixture,
)

from driftlab import process as p
from driftlab import samplers as s
from driftlab.runtime.errors import DriftlabError
from driftlab.samplers.grids import SPACINGS

MIXTURE = standardised_mixture()
SAMPLERS = {
    "ddpm": s.DDPM(steps=300),
    "ddpm_large": s.DDPM(steps=300, variance="large"),
    "ddim": s.DDIM(steps=150),
    "ddim_eta": s.DDIM(steps=300, eta=0.5),
    "euler": s.Euler(steps=300),
    "midpoint": s.Midpoint(steps=40),
    "heun": s.Heun(steps=50),
    "dopri5": s.Dopri5(),
    "sde": s.SDE(steps=300),
    "dpmpp": s.DPMPlusPlus(steps=50),
    "unipc": s.UniPC(steps=50),
}


@pytest.mark.parametrize(("path", "target"), list(itertools.product(PATHS, TARGETS)))
def test_every_path_target_and_sampler_recovers_a_mixture(path, target):
    # A previous-step model cannot see below its dt, which on these paths has to be tiny.
    is_too_coarse = target == "previous" and PATHS[path].explodes
    chosen = p.PreviousStep(PATHS[path].t_min * 10) if is_too_coarse else TARGETS[target]
    denoiser = perfect_denoiser(MIXTURE, PATHS[path], chosen)
    for name, sampler in SAMPLERS.items():
        is_random = p.Offer.SCORE in sampler.needs
        x = sampler.sample(denoiser, normal_quantiles(3000 if is_random else 400))
        component = MIXTURE.log_joint(x, 1.0, 0.0).argmax(1)
        for k in range(2):
            mine = x[component == k].numpy()
            assert len(mine) / len(x) == pytest.approx(MIXTURE.weights[k].item(), abs=0.03), name
            assert mine.mean() == pytest.approx(MIXTURE.means[k].item(), abs=0.025), name
            assert mine.std() == pytest.approx(MIXTURE.stds[k].item(), rel=0.1), name


@pytest.mark.parametrize(
    ("sampler", "order"),
    [
        (s.Euler(), 1),
        (s.DDIM(), 1),
        (s.Midpoint(), 2),
        (s.Heun(), 2),
        (s.DPMPlusPlus(), 2),
        (s.UniPC(order=1), 2),
        (s.UniPC(order=2), 3),
    ],
)
@pytest.mark.parametrize("path", ["linear", "vp_linear", "edm"])
def test_order_of_convergence(sampler, order, path):
    path = PATHS[path]
    denoiser, x = p.ExactDenoiser(MIXTURE, path), normal_quantiles(4)

    def error(steps):
        times = path.time_at(torch.logspace(0.7, -1, steps + 1, dtype=torch.float64)).tolist()
        *_, result = sampler.solve(denoiser, x, times)
        return (quantile(result, times[-1]) - quantile(x, times[0])).abs().max()

    def quantile(x, t):  # on a line, the exact flow keeps it
        alpha, sigma = path.at(t)
        spread = ((alpha * MIXTURE.stds) ** 2 + sigma**2).sqrt()
        return torch.special.ndtr((x - alpha * MIXTURE.means.T) / spread) @ MIXTURE.weights

    assert math.log2(error(80) / error(160)) == pytest.approx(order, abs=0.3)


def test_dopri5_meets_its_tolerance():
    denoiser, x = p.ExactDenoiser(gaussian(0.5), p.Linear()), normal_quantiles(8)
    for tolerance in (1e-3, 1e-6, 1e-9):
        assert (
            s.Dopri5(tolerance=tolerance).sample(denoiser, x) - x / 2
        ).abs().max() < 50 * tolerance


@pytest.mark.parametrize("spacing", SPACINGS)
@pytest.mark.parametrize("steps", [1, 7, 13, 1000, 1500])
def test_grids_fall_from_the_noisiest_time_to_zero(spacing, steps):
    for path, target in itertools.product(PATHS.values(), [p.Noise(), p.Data(), p.Velocity()]):
        denoiser = p.NetworkDenoiser(None, path, target)
        times = s.time_grid(denoiser, steps, spacing)
        assert (len(times), times[0], times[-1]) == (steps + 1, denoiser.t_max, 0)
        assert all(t > following for t, following in itertools.pairwise(times))
        assert times[-2] >= denoiser.t_min


@given(
    st.sampled_from([s.DDIM, s.DDPM, s.SDE, s.Euler, s.Midpoint, s.Heun, s.DPMPlusPlus, s.UniPC]),
    st.sampled_from(list(PATHS.values())),
    st.integers(4, 25),
    st.booleans(),
)
def test_a_budget_of_calls_is_kept_and_nearly_spent(kind, path, budget, guided):
    calls = []

    def network(x, time, label):
        calls.append(time)
        return torch.zeros_like(x)

    denoiser = p.NetworkDenoiser(network, path, p.V())
    result = kind(nfe=budget).sample(
        p.Guided(denoiser, denoiser, 2) if guided else denoiser, torch.ones(1, 1)
    )
    assert budget - (4 if guided else 2) < len(calls) <= budget
    assert result.isfinite().all()


@pytest.mark.parametrize("variance", ["small", "large"])
def test_shortened_ddpm_follows_the_variance_recursion(variance):
    data_variance, path = 0.25, p.linear_betas()
    denoiser = p.ExactDenoiser(gaussian(data_variance**0.5), path)

    def recursion(steps):
        v = 1.0
        abar = [path.at(1 - k / steps)[0] ** 2 for k in range(steps + 1)]
        for now, then in itertools.pairwise(abar):
            beta = 1 - now / then
            shrink = now**0.5 * data_variance / (now * data_variance + 1 - now)
            gain = (then**0.5 * beta * shrink + (1 - beta) ** 0.5 * (1 - then)) / (1 - now)
            added = beta * (1 - then) / (1 - now) if variance == "small" else beta * (then < 1)
            v = gain**2 * v + added
        return v

    for steps in (7, 13, 50):
        x = s.DDPM(steps=steps, grid="uniform", variance=variance).sample(
            denoiser, torch.randn(100_000, 1)
        )
        assert x.var() == pytest.approx(recursion(steps), rel=0.02)
    assert recursion(1000) == pytest.approx(data_variance, rel=0.02)


@pytest.mark.parametrize("name", SAMPLERS)
def test_an_imperfect_noise_predictor_stays_bounded_on_the_cosine_schedule(name):
    denoiser = p.NetworkDenoiser(lambda x, time, _: x + 0.05, p.cosine_betas(), p.Noise())
    x1 = torch.randn(64, 1)
    assert SAMPLERS[name].sample(denoiser, x1).abs().max() < 10
    assert SAMPLERS[name].sample(p.Clipped(denoiser), x1).abs().max() <= 1


@pytest.mark.parametrize("name", SAMPLERS)
@pytest.mark.parametrize("path", ["linear", "vp_linear", "edm"])
def test_a_trajectory_has_one_state_for_each_time(name, path):
    denoiser, sampler = p.ExactDenoiser(MIXTURE, PATHS[path]), SAMPLERS[name]
    assert len(list(sampler.trajectory(denoiser, normal_quantiles(2)))) == len(
        sampler.times(denoiser)
    )


def test_the_exact_denoiser_of_a_point_set_lands_on_its_points():
    points = torch.randn(5, 1, 2, 2)
    x = s.Heun(steps=30).sample(
        p.ExactDenoiser(p.GaussianMixture(points), p.Linear()), torch.randn(50, 1, 2, 2)
    )
    assert torch.cdist(x.flatten(1), points.flatten(1)).min(1).values.max() < 0.01


@pytest.mark.parametrize("path", PATHS)
def test_likelihood_matches_a_mixtures_density(path):
    x = MIXTURE.sample(64)
    ours = s.log_likelihood(p.ExactDenoiser(MIXTURE, PATHS[path]), p.Gaussian(), x, 1e-8)
    # A path that starts with some noise models the data with that noise on it.
    alpha, sigma = PATHS[path].at(PATHS[path].t_min)
    torch.testing.assert_close(ours, MIXTURE.log_density(x, 1.0, sigma / alpha), atol=1e-4, rtol=0)
    assert (ours - MIXTURE.log_density(x)).abs().mean() < 1e-3


def test_hutchinsons_estimate_is_unbiased():
    mixture = p.GaussianMixture(0.3 * torch.randn(3, 20), 0.9)
    x = mixture.sample(1).expand(512, -1)
    estimates = s.log_likelihood(p.ExactDenoiser(mixture, p.Linear()), p.Gaussian(), x)
    assert estimates.std() > 0.01
    assert abs(estimates.mean() - mixture.log_density(x[:1])) < 4 * estimates.std() / 512**0.5


@pytest.mark.parametrize("base", [p.Annulus(), p.Points(torch.zeros(3, 1))])
def test_likelihood_is_refused_without_a_base_density(base):
    with pytest.raises(DriftlabError, match="density"):
        s.log_likelihood(p.ExactDenoiser(MIXTURE, p.Linear()), base, torch.zeros(2, 1))


@pytest.mark.parametrize("path", PATHS)
def test_inversion_undoes_sampling(path):
    denoiser, x1 = p.ExactDenoiser(MIXTURE, PATHS[path]), normal_quantiles(16)
    x0 = s.Dopri5(tolerance=1e-8).sample(denoiser, x1)
    torch.testing.assert_close(s.invert(denoiser, x0, 1e-8), x1, atol=5e-3, rtol=0)
