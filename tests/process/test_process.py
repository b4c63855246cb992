import itertools

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from oracles import PATHS, TARGETS, Arc, normal_quantiles, perfect_denoiser, standardised_mixture
from scipy import stats

from driftlab import process as p
from driftlab import samplers
from driftlab.networks import MLP
from driftlab.runtime.errors import DriftlabError
from driftlab.runtime.randomness import RowNoise, draw_rows, standard_normal

paths = st.sampled_from(list(PATHS.values()))
seeds = st.integers(0, 2**31)


def any_network(x, time, label):
    return 3 * (x + p.per_sample(time, x)).sin()


@given(paths, st.floats(0.01, 0.98))
def test_derivatives_match_finite_differences(path, t):
    h = 1e-7
    (alpha0, sigma0), (alpha1, sigma1) = path.at(t - h), path.at(t + h)
    schedule = path.schedule(torch.tensor(t, dtype=torch.float64))
    assert schedule.d_alpha == pytest.approx((alpha1 - alpha0) / (2 * h), rel=1e-4, abs=1e-7)
    assert schedule.d_sigma == pytest.approx((sigma1 - sigma0) / (2 * h), rel=1e-4, abs=1e-7)


@given(paths, st.floats(0.02, 70))
def test_time_at_inverts_the_noise_ratio(path, ratio):
    t = float(path.time_at(torch.tensor(ratio, dtype=torch.float64)))
    assert path.noise_ratio(t) == pytest.approx(ratio, rel=1e-8)


def test_ddpm_index_i_lies_at_i_plus_one_thousandths():
    abar = (1 - torch.linspace(1e-4, 0.02, 1000, dtype=torch.float64)).cumprod(0)
    alpha = p.linear_betas().schedule(torch.arange(1, 1001, dtype=torch.float64) / 1000).alpha
    torch.testing.assert_close(alpha**2, abar)


@pytest.mark.parametrize(("path", "target"), list(itertools.product(PATHS, TARGETS)))
def test_every_target_gives_the_same_endpoints_over_its_whole_range(path, target):
    mixture, x = standardised_mixture(), normal_quantiles(9)
    denoiser = perfect_denoiser(mixture, PATHS[path], TARGETS[target])
    exact = p.ExactDenoiser(mixture, PATHS[path])
    for t in (denoiser.t_min, 0.4, denoiser.t_max):
        torch.testing.assert_close(
            denoiser.endpoints(x, t), exact.endpoints(x, t), atol=1e-6, rtol=1e-6
        )
        torch.testing.assert_close(
            denoiser.velocity(x, t), exact.velocity(x, t), atol=1e-5, rtol=1e-5
        )


def test_edm_is_karras_preconditioning_and_weighting():
    path, data_std = PATHS["edm"], 0.5
    denoiser = p.NetworkDenoiser(lambda x, time, _: x.sin(), path, p.Data(), data_std)
    x, sigma = normal_quantiles(9), 2.5
    total = sigma**2 + data_std**2
    expected = data_std**2 / total * x + sigma * data_std / total**0.5 * (x / total**0.5).sin()
    torch.testing.assert_close(denoiser.endpoints(x, sigma / 80)[0], expected)
    weight = p.EdmWeighting()(denoiser, torch.tensor(sigma / 80))
    assert weight == pytest.approx(total / (sigma * data_std) ** 2)


@given(st.floats(0.002, 0.99))
def test_min_snr_matches_its_published_form_for_each_target(t):
    path = PATHS["vp_linear"]
    snr = path.noise_ratio(t) ** -2
    for target, divisor in ((p.Data(), 1), (p.Noise(), snr), (p.V(), snr + 1)):
        denoiser = p.NetworkDenoiser(any_network, path, target)
        weight = p.MinSnrWeighting(5.0)(denoiser, torch.tensor(t, dtype=torch.float64))
        assert weight == pytest.approx(min(snr, 5) / divisor)


@pytest.mark.parametrize("times", [p.UniformTimes(), p.LogitNormalTimes(), p.LogNormalNoise(0, 4)])
@pytest.mark.parametrize("path", PATHS)
def test_training_times_stay_in_the_usable_range(times, path):
    denoiser = p.NetworkDenoiser(any_network, PATHS[path], p.Noise())
    t = times(2000, denoiser, None)
    assert denoiser.t_min <= t.min() < t.max() <= denoiser.t_max


def test_training_times_have_their_stated_distributions():
    flow = p.NetworkDenoiser(any_network, p.Linear(), p.Velocity())
    edm = p.NetworkDenoiser(any_network, PATHS["edm"], p.Data())
    logit = p.LogitNormalTimes(0.5, 2.0)(5000, flow, None).logit()
    log_sigma = (80 * p.LogNormalNoise()(5000, edm, None)).log()
    assert stats.kstest(logit, "norm", (0.5, 2.0)).pvalue > 0.01
    assert stats.kstest(log_sigma, "norm", (-1.2, 1.2)).pvalue > 0.01


@given(paths, st.sampled_from(list(TARGETS.values())), st.floats(0.05, 0.95))
def test_clipped_endpoints_still_rebuild_the_point(path, target, t):
    x = 3 * normal_quantiles(16)
    x0, x1 = p.Clipped(p.NetworkDenoiser(any_network, path, target)).endpoints(x, t)
    alpha, sigma = path.at(t)
    assert x0.abs().max() <= 1
    torch.testing.assert_close(alpha * x0 + sigma * x1, x)


def test_guidance_extrapolates_from_the_unconditional_model():
    mixture, path, x = standardised_mixture(), p.Linear(), normal_quantiles(9)
    free = p.ExactDenoiser(mixture, path)
    one_class = p.ExactDenoiser(p.GaussianMixture(mixture.means[:1], mixture.stds[:1]), path)
    guided = p.Guided(one_class, free, 3.0)
    torch.testing.assert_close(
        guided.score(x, 0.5), 3 * one_class.score(x, 0.5) - 2 * free.score(x, 0.5)
    )
    torch.testing.assert_close(
        guided.velocity(x, 0.5), 3 * one_class.velocity(x, 0.5) - 2 * free.velocity(x, 0.5)
    )


def test_bf16_rounds_only_the_network():
    seen = []

    def network(x, time, label):
        seen.append((x.dtype, time.dtype))
        return torch.nn.functional.linear(x, torch.zeros(1, 1))

    x = torch.randn(5, 1)
    denoiser = p.NetworkDenoiser(network, p.linear_betas(), p.Noise(), dtype=torch.bfloat16)
    torch.testing.assert_close(denoiser.endpoints(x, 0.3)[0], x / denoiser.path.at(0.3)[0])
    assert seen == [(torch.float32, torch.float32)]


@given(seeds, st.integers(1, 6))
def test_ot_is_the_best_permutation(seed, count):
    x0, x1 = torch.randn(2, count, 3, generator=torch.Generator().manual_seed(seed))
    same_x0, paired, _ = p.OptimalTransport()(x0, x1)
    orders = map(list, itertools.permutations(range(count)))
    best = min(orders, key=lambda order: (x0 - x1[order]).square().sum())
    assert torch.equal(same_x0, x0)
    assert torch.equal(paired, x1[best])


def test_ot_keeps_labels_with_their_images_and_each_class_meets_the_whole_base():
    label = torch.arange(512) % 2
    x0, x1 = 10.0 * label[:, None] + torch.randn(512, 1), torch.randn(512, 1)
    same_x0, paired, same_label = p.OptimalTransport(block_size=None)(x0, x1, label)
    assert torch.equal(same_x0, x0) and torch.equal(same_label, label)
    for value in (0, 1):
        mine = paired[label == value, 0]
        assert torch.equal(mine.sort().values, x1[label == value, 0].sort().values)
        assert torch.equal(mine.argsort(), x0[label == value, 0].argsort())  # optimal on a line


@pytest.mark.parametrize("path", [p.Linear(), Arc()])
def test_a_trained_flow_carries_the_annulus_to_a_point(path):
    network, point = MLP((2,), width=32, depth=2), torch.tensor([[0.5, -0.3]])
    method = p.Method(path, base=p.Annulus())
    denoiser, optimizer = method.denoiser(network), torch.optim.Adam(network.parameters(), 1e-2)
    for _ in range(300):
        optimizer.zero_grad()
        p.flow_matching_loss(
            denoiser, method.batch(denoiser, point.expand(256, 2))
        ).mean().backward()
        optimizer.step()
    ends = samplers.Midpoint().sample(denoiser, method.base.sample((200, 2)))
    assert (ends - point).norm(dim=1).mean() < 0.15  # they start 2.3 away


def test_annulus_is_uniform_over_its_area():
    squared_radius = p.Annulus(1.0, 2.0).sample((5000, 2)).square().mean(1)
    assert stats.kstest(squared_radius, "uniform", (1, 3)).pvalue > 0.01


@given(seeds, st.integers(0, 300), st.integers(1, 40), st.sampled_from([(2,), (3, 8, 8), (20000,)]))
def test_a_row_of_noise_does_not_depend_on_its_batch(seed, start, count, shape):
    together = draw_rows(standard_normal, shape, range(start, start + count), seed, "test")
    alone = draw_rows(standard_normal, shape, range(start + count - 1, start + count), seed, "test")
    assert torch.equal(together[-1:], alone)
    assert len(together.flatten(1).unique(dim=0)) == count


def test_row_noise_is_fresh_at_each_call():
    noise, like = RowNoise(0, 0), torch.empty(4000, 1)
    assert abs(torch.corrcoef(torch.cat([noise(like), noise(like)], 1).T)[0, 1]) < 0.05


@pytest.mark.parametrize(
    ("method", "sampler", "reason"),
    [
        (p.Method(p.Linear(), coupling=p.OptimalTransport()), samplers.DDPM(), "coupling"),
        (p.Method(p.Linear(), coupling=p.OptimalTransport()), samplers.DDIM(eta=0.5), "coupling"),
        (p.Method(p.Linear(), coupling=p.Reflow()), samplers.SDE(), "coupling"),
        (p.Method(p.Linear(), base=p.Annulus()), samplers.SDE(), "not Gaussian"),
        (p.Method(Arc()), samplers.UniPC(), "not of the form"),
        (p.Method(p.Linear(), jumps=True), samplers.Euler(), "only a jump"),
        (p.Method(p.Linear()), samplers.Consistency(), "only a consistency model"),
    ],
)
def test_an_invalid_pair_is_refused_with_its_reason(method, sampler, reason):
    with pytest.raises(DriftlabError, match=reason):
        sampler.sample(method.denoiser(any_network), torch.randn(4, 2))
