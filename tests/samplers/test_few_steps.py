"""The fitted solver, pretrained pipelines, reflow and consistency tuning."""

import json
import shutil
from pathlib import Path

import diffusers
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from oracles import PATHS, Arc, standardised_mixture
from PIL import Image
from running import (
    DIGITS,
    QUIET,
    SPIRAL,
    assert_identical,
    refusal,
    rows,
    sample,
    samples,
    summary,
    train,
)

import driftlab
from driftlab import process, samplers
from driftlab.objectives.consistency import consistency_loss
from driftlab.samplers.bands import Bands
from driftlab.samplers.trajectories import accurate_trajectories


@given(st.sampled_from([(5,), (1, 8, 8), (3, 4, 12), (2, 32, 32)]))
def test_the_band_transform_is_orthonormal_and_leaves_no_band_empty(shape):
    x = torch.randn(2, *shape)
    bands = Bands(x)
    torch.testing.assert_close(bands.merge(bands.split(x)), x)
    assert bands.split(x).norm().item() == pytest.approx(x.norm().item())
    assert bands.index.bincount().min() > 0


def errors(denoiser, shape, rival, steps):
    fitted = samplers.Fitted(steps=steps).fit(
        denoiser, accurate_trajectories(denoiser, torch.randn(300, *shape))
    )
    x1 = torch.randn(300, *shape)
    truth = samplers.Dopri5(tolerance=1e-6).sample(denoiser, x1)
    return [
        (sampler.sample(denoiser, x1) - truth).square().mean().sqrt()
        for sampler in (fitted, rival(nfe=steps))
    ]


@pytest.mark.parametrize("path", PATHS)
def test_the_fitted_solver_beats_unipc_on_new_noise(path):
    mixture = process.GaussianMixture(0.2 * torch.randn(4, 3, 4, 4), 0.4)
    fitted, unipc = errors(
        process.ExactDenoiser(mixture, PATHS[path]), (3, 4, 4), samplers.UniPC, 5
    )
    assert fitted < unipc / 2


def test_the_fitted_solver_needs_only_a_velocity():
    denoiser = process.NetworkDenoiser(
        lambda x, t, _: x * t[:, None] + x.sin(), Arc(), process.Velocity()
    )
    fitted, midpoint = errors(denoiser, (2,), samplers.Midpoint, 4)
    assert fitted < midpoint / 2


def test_the_free_first_step_solves_a_linear_flow_wherever_the_data_lies():
    gaussian = process.GaussianMixture(torch.randn(1, 3, 4, 4), 0.4)
    denoiser, x1 = process.ExactDenoiser(gaussian, process.Linear()), torch.randn(20, 3, 4, 4)
    fitted = samplers.Fitted(steps=1).fit(denoiser, accurate_trajectories(denoiser, x1[10:]))
    states = list(fitted.trajectory(denoiser, x1))
    assert len(states) == len(fitted.times(denoiser)) == 2 and states[0].equal(x1)
    torch.testing.assert_close(
        states[1], gaussian.means.view(3, 4, 4).float() + 0.4 * x1, atol=0.01, rtol=0
    )


def test_a_fit_is_cached_by_weights_steps_and_guidance_and_costed_apart(trained):
    def calls(*options):
        folder = f"run{len(list(Path().iterdir()))}"
        ckpt = trained(*SPIRAL, "data.conditional=true")
        sample(
            f"ckpt={ckpt}",
            "sampler=fitted",
            "sampler.steps=3",
            "num_samples=4",
            *options,
            f"run_dir={folder}",
        )
        return summary(folder)["nfe"], summary(folder)["fit_network_calls"] / 2048

    assert calls() == (3, 63)
    assert calls("seed=1", "label=0") == (3, 0)
    assert calls("sampler.steps=4") == (4, 4)
    assert calls("guidance=2") == (6, 126)
    assert calls("weights=raw") == (3, 63)


def test_the_default_sampler_is_the_same_at_any_count(trained):
    model = driftlab.load(trained(*SPIRAL))
    np.testing.assert_allclose(model.sample(100_000)[:64], model.sample(64), atol=1e-5)


@pytest.mark.parametrize("path", PATHS)
def test_the_converged_sampler_reaches_the_flows_own_end(path):
    mixture = process.GaussianMixture(0.5 * torch.randn(4, 3, 4, 4), 0.3)
    denoiser, x1 = process.ExactDenoiser(mixture, PATHS[path]), torch.randn(50, 3, 4, 4)
    truth = samplers.Dopri5(tolerance=1e-6).sample(denoiser, x1)
    assert samplers.Converged().evaluations(denoiser) in (99, 100)
    error = (samplers.Converged().sample(denoiser, x1) - truth).square().mean().sqrt()
    assert error < 0.5 / 127.5  # half a grey level


def test_training_scores_with_the_fitted_solver_and_sample_agrees():
    train(
        *SPIRAL,
        "sampler=fitted",
        "sampler.steps=3",
        "metrics=pixel",
        "metrics.num_samples=50",
        "trainer.max_steps=9",
        "run_dir=run",
    )
    sample("ckpt=run", "metrics=pixel", "num_samples=50", "run_dir=again")
    assert summary("run")["nfe"] == 3 and summary("again")["fit_network_calls"] == 0
    assert summary("again")["w1_50"] == summary("run")["w1_50"]


def pipeline(**scheduler):
    unet = diffusers.UNet2DModel(
        sample_size=8,
        block_out_channels=(8, 8),
        down_block_types=("DownBlock2D",) * 2,
        up_block_types=("UpBlock2D",) * 2,
        layers_per_block=1,
        norm_num_groups=2,
    )
    built = diffusers.DDIMPipeline(
        unet.eval(), diffusers.DDIMScheduler(timestep_spacing="trailing", **scheduler)
    )
    built.save_pretrained("pipeline")
    return built


@pytest.mark.parametrize(
    "scheduler",
    [
        {},
        {
            "prediction_type": "v_prediction",
            "beta_schedule": "scaled_linear",
            "num_train_timesteps": 200,
        },
    ],
)
def test_our_ddim_reproduces_a_diffusers_pipeline(scheduler):
    theirs = pipeline(**scheduler)(
        3,
        torch.Generator().manual_seed(1),
        num_inference_steps=5,
        use_clipped_model_output=True,
        output_type="np",
    )
    np.save("noise.npy", torch.randn(3, 3, 8, 8, generator=torch.Generator().manual_seed(1)))
    options = ["sampler=ddim", "sampler.steps=5", "sampler.grid=uniform", "trainer.precision=32"]
    sample("ckpt=pipeline", "noise=noise.npy", *options, "run_dir=run")
    np.testing.assert_allclose(samples("run"), 255 * theirs.images, atol=0.6)


def test_a_pipeline_can_be_scored_and_fine_tuned(capsys):
    pipeline()
    np.save("images.npy", np.random.default_rng(0).integers(0, 256, (20, 8, 8, 3), dtype=np.uint8))
    data = ["data=array", "data.path=images.npy"]
    assert "data=" in refusal(sample, "ckpt=pipeline", "metrics=pixel", capsys=capsys)
    sample(
        "ckpt=pipeline",
        *data,
        "metrics=pixel",
        "num_samples=4",
        "sampler.steps=2",
        "run_dir=scored",
    )
    assert summary("scored")["fd_pixel_4"] > 0
    train(
        *QUIET, "init=pipeline", *data, "data.batch_size=2", "trainer.max_steps=2", "run_dir=tuned"
    )
    Path("photos").mkdir()
    Image.new("L", (30, 20)).save("photos/grey.png")
    folder = ["data=folder", "data.path=photos", "data.batch_size=2", "trainer.max_steps=1"]
    assert driftlab.train(*QUIET, "init=pipeline", *folder, "run_dir=own").space.shape == (3, 8, 8)
    assert float(rows("own")[0]["train/lr"]) == 2e-5
    shutil.rmtree("pipeline")
    assert driftlab.load("tuned/model.safetensors").sample(1, samplers.DDIM(steps=2)).shape == (
        1,
        8,
        8,
        3,
    )


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("_class_name", "ScoreSdeVeScheduler"),
        ("variance_type", "learned"),
        ("rescale_betas_zero_snr", True),
    ],
)
def test_a_scheduler_that_we_cannot_represent_is_refused_by_name(key, value, capsys):
    pipeline()
    file = Path("pipeline/scheduler/scheduler_config.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | {key: value}))
    assert str(value) in refusal(sample, "ckpt=pipeline", capsys=capsys)


def test_the_consistency_loss_vanishes_for_the_true_jump_of_a_point():
    point = torch.tensor([[0.7]])
    denoiser = process.NetworkDenoiser(
        lambda x, t, _: (x - point) / t.clamp(min=1e-9)[:, None],
        process.Linear(),
        process.Velocity(),
    )
    batch = process.Batch(point.expand(9, 1), torch.randn(9, 1), torch.linspace(0.1, 1, 9).double())
    assert consistency_loss(denoiser, batch, 0.1).max() < 1e-4


@pytest.mark.parametrize("method", ["reflow", "consistency"])
def test_tuning_makes_one_call_enough(method):
    np.save("points.npy", standardised_mixture().sample(4000))
    options = [
        "data=array",
        "data.path=points.npy",
        "model=mlp",
        "model.width=32",
        "model.depth=2",
        "optim.lr=0.01",
    ]
    train(*QUIET, *options, "trainer.max_steps=400", "run_dir=base")
    pairs = ["method.coupling.count=4000"] if method == "reflow" else []
    train(*QUIET, f"method={method}", "init=base", *pairs, "run_dir=tuned")
    for run in ("base", "tuned"):
        solver = ["sampler=euler"] if run == "base" else []
        sample(
            f"ckpt={run}",
            *solver,
            "sampler.steps=1",
            "metrics=pixel",
            "num_samples=1000",
            f"run_dir={run}-drawn",
        )
    assert summary("tuned-drawn")["nfe"] == 1
    assert summary("tuned-drawn")["w1_1000"] < summary("base-drawn")["w1_1000"] / 4


@pytest.mark.parametrize(
    "method",
    [["method=reflow", "method.coupling.count=9", "method.coupling.nfe=2"], ["method=consistency"]],
)
def test_tuning_resumes_exactly(method, trained):
    options = [
        *QUIET,
        *method,
        f"init={trained(*DIGITS, 'data.conditional=true')}",
        "model.dropout=0.1",
        "optim.horizon=4",
    ]
    train(*options, "trainer.max_steps=4", "run_dir=unbroken")
    train(*options, "trainer.max_steps=2", "run_dir=run")
    train("resume=run", "trainer.max_steps=4")
    assert_identical("run", "unbroken")
