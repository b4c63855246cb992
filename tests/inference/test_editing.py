import numpy as np
import pytest
import torch
from oracles import PATHS, mixture_to_inpaint
from PIL import Image
from running import DIGITS, QUIET, SPIRAL, refusal, sample, samples, summary
from scipy.stats import wasserstein_distance

import driftlab
from driftlab import process, samplers
from driftlab.process.editing import Conditioned, Replaced, StartingAt, noised

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize("path", ["linear", "vp_linear", "edm"])
def test_the_default_inpainting_is_nearest_a_mixtures_true_conditional(path):
    mixture, known, redraw, conditional = mixture_to_inpaint(0)
    exact, truth = process.ExactDenoiser(mixture, PATHS[path]), conditional.sample(2000)
    errors = []
    for kind in (Conditioned, Replaced):
        solver = samplers.Automatic if kind is Conditioned else samplers.DPMPlusPlus
        drawn = solver(nfe=100).sample(kind(exact, known, redraw), torch.randn(2000, 4))
        errors.append(
            np.mean(
                [
                    wasserstein_distance(*pair)
                    for pair in zip(drawn[:, redraw].T, truth.T, strict=True)
                ]
            )
        )
    assert errors[0] < 0.2 and errors[0] < errors[1] / 2


@pytest.mark.parametrize("path", ["linear", "vp_linear", "edm"])
def test_a_strength_keeps_the_share_of_an_item_that_its_noise_leaves(path):
    gaussian = process.ExactDenoiser(process.GaussianMixture(torch.zeros(1, 1), 1.0), PATHS[path])
    denoiser, x1 = StartingAt(gaussian, 0.25), torch.tensor([[0.0], [1.0]])
    edited = samplers.Converged().sample(denoiser, noised(denoiser, torch.full((2, 1), 2.0), x1))
    torch.testing.assert_close(
        edited, (3 * 2 + x1) / 10**0.5, atol=0.01, rtol=0
    )  # sigma = alpha / 3


def test_pictures_from_the_command_keep_their_known_pixels(trained, capsys):
    picture, mask = RANDOM.integers(0, 256, (8, 8), np.uint8), np.arange(64).reshape(8, 8) < 24
    Image.fromarray(picture).save("a.png")
    Image.fromarray(mask).resize((16, 16), Image.Resampling.NEAREST).save("mask.png")
    options = [f"ckpt={trained(*DIGITS)}", "image=a.png", "num_samples=3"]
    sample(*options, "mask=mask.png", "sampler.nfe=8", "run_dir=run")
    drawn = samples("run")[..., 0]
    assert (drawn[:, ~mask] == picture[~mask]).all() and drawn[:, mask].std(0).mean() > 9
    assert summary("run")["nfe"] == 8
    sample(*options, "strength=0.02", "run_dir=near")
    assert 0 < np.abs(samples("near")[..., 0].astype(int) - picture).mean() < 9
    np.save("wrong.npy", np.ones((5, 5)))
    for more, cause in [
        ([], "mask="),
        (["mask=wrong.npy"], "mask has shape"),
        (["strength=0.5", "sampler=fitted"], "cannot edit"),
    ]:
        assert cause in refusal(sample, *options, *more, capsys=capsys)


def test_the_gaps_of_a_signal_are_filled_and_the_rest_is_exact():
    signals = 1e6 + RANDOM.normal(size=(9, 20, 2))
    model = driftlab.train(*QUIET, "model=tiny", "trainer.max_steps=1", data=signals)
    gapped = np.where(RANDOM.uniform(size=signals.shape) < 0.3, np.nan, signals)
    filled = model.sample(9, image=gapped, mask=np.isnan(gapped))
    assert np.isfinite(filled).all() and np.array_equal(
        filled[~np.isnan(gapped)], signals[~np.isnan(gapped)]
    )
    late = model.sample(2, image=signals[0], mask=np.arange(20) > 9)
    assert (late[:, :10] == signals[0, :10]).all() and (late[:, 10:] != signals[0, 10:]).all()


@pytest.mark.parametrize(
    "sampler", ["ddpm", "ddim", "heun", "unipc", "dopri5", "consistency", "arc"]
)
def test_any_model_and_sampler_edits(sampler, trained):
    options = SPIRAL
    if sampler == "consistency":
        options = (*QUIET, "method=consistency", f"init={trained(*SPIRAL)}")
    if sampler == "arc":
        sampler, options = (
            "euler",
            (*SPIRAL, "method.path._target_=oracles.Arc", "~method.path.sigma_min"),
        )
    model = driftlab.load(trained(*options), trust="oracles")
    drawn = model.sample(4, sampler, image=[0.3, 0.1], mask=[0, 1], strength=0.6)
    assert (drawn[:, 0] == 0.3).all() and len(set(drawn[:, 1])) == 4
