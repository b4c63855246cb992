from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from running import DIGITS, SPIRAL, refusal, sample, samples, summary

import driftlab
from driftlab import samplers
from driftlab.runtime.errors import DriftlabError

CONDITIONAL = (*DIGITS, "data.conditional=true")


def test_the_command_line_and_python_draw_the_same_images(trained):
    run = trained(*CONDITIONAL)
    sample(f"ckpt={run}/model.safetensors", "num_samples=5")
    (folder,) = Path("outputs/sample").iterdir()
    assert samples(folder).dtype == np.uint8 and samples(folder).shape == (5, 8, 8, 1)
    assert np.array_equal(samples(folder), driftlab.load(run).sample(5))


@pytest.mark.parametrize(
    "sampler", [samplers.DDPM(steps=5), samplers.SDE(steps=5), samplers.Heun(steps=3)]
)
def test_a_sample_does_not_depend_on_the_batch_size(sampler, trained):
    model = driftlab.load(trained(*SPIRAL, "data.conditional=true"))
    whole = model.sample(64, sampler, batch_size=64)
    assert whole.dtype == np.float32
    for batch_size in (1, 7):
        np.testing.assert_allclose(
            model.sample(20, sampler, batch_size=batch_size), whole[:20], atol=1e-5
        )
    assert not np.allclose(model.sample(64, sampler, seed=1), whole)


def test_adaptive_samples_agree_as_the_tolerance_tightens(trained):
    model = driftlab.load(trained(*SPIRAL))
    alone, together = (
        model.sample(7, samplers.Dopri5(tolerance=1e-6), batch_size=size) for size in (1, 7)
    )
    np.testing.assert_allclose(alone, together, atol=5e-4)


@pytest.mark.parametrize(
    ("options", "calls"),
    [
        (["sampler=heun", "sampler.steps=3"], 6),
        (["sampler=euler", "sampler.steps=3", "guidance=2"], 6),
        (["sampler=heun", "sampler.nfe=9", "guidance=2"], 8),
        (["sampler=ddim", "sampler.grid=[1,0.3,0]"], 2),
        (["sampler.steps=2"], 4),
    ],
)
def test_network_calls_are_counted(options, calls, trained):
    sample(
        f"ckpt={trained(*CONDITIONAL)}", *options, "num_samples=3", "batch_size=2", "run_dir=run"
    )
    assert summary("run")["nfe"] == calls


def test_inverted_points_given_as_noise_come_back(trained):
    run, points = trained(*SPIRAL), np.array([[0.3, -0.2], [0.9, 0.1]])
    np.save("noise.npy", driftlab.load(run).invert(points))
    sample(f"ckpt={run}", "noise=noise.npy", "sampler=dopri5", "run_dir=run")
    np.testing.assert_allclose(samples("run"), points, atol=1e-3)


def test_everything_that_can_be_saved(trained):
    extras = [
        f"save.{name}=true"
        for name in ("images", "trajectories", "classes", "interpolation", "animation")
    ]
    sample(
        f"ckpt={trained(*CONDITIONAL)}",
        *extras,
        "sampler.steps=3",
        "num_samples=4",
        "label=[7,2]",
        "run_dir=run",
    )
    drawn, trajectories = samples("run"), np.load("run/trajectories.npz")["arr_0"]
    assert np.load("run/samples.npz")["labels"].tolist() == [7, 2, 7, 2]
    assert trajectories.shape == (4, 4, 8, 8, 1) and np.array_equal(trajectories[:, -1], drawn)
    assert np.array_equal(Image.open("run/images/000003.png"), drawn[3, ..., 0])
    assert Image.open("run/animation.gif").n_frames == 4
    classes, interpolation = Image.open("run/classes.png"), Image.open("run/interpolation.png")
    assert classes.height / classes.width == pytest.approx(10 / 4, abs=0.05)
    assert interpolation.height / interpolation.width == pytest.approx(3 / 10, abs=0.05)


def test_a_data_to_data_model_samples_without_either_dataset():
    from running import QUIET, train

    np.save("base.npy", np.random.default_rng(0).normal(size=(40, 2)))
    np.save("point.npy", np.tile([3.0, -7.0], (40, 1)))
    options = [
        "data=array",
        "data.path=point.npy",
        "method/base=array",
        "method.base.source.path=base.npy",
    ]
    train(*QUIET, *options, "trainer.max_steps=2", "run_dir=run")
    for name in ("base.npy", "point.npy"):
        Path(name).unlink()
    assert driftlab.load("run/model.safetensors").sample(2).tolist() == [[3, -7]] * 2


@pytest.mark.parametrize("sampler", [samplers.DDIM(steps=2), samplers.Dopri5()])
@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_non_finite_samples_are_an_error(sampler, value, trained):
    model = driftlab.load(trained(*CONDITIONAL))
    model.network.head[-1].bias.fill_(value)
    with pytest.raises(DriftlabError, match="not finite"):
        model.sample(2, sampler)


def test_a_folder_to_score_against_is_brought_to_the_models_size(trained):
    Path("photos").mkdir()
    for shade in (0, 99, 200):
        Image.new("L", (20, 30), shade).save(f"photos/{shade}.png")
    sample(
        f"ckpt={trained(*CONDITIONAL)}",
        "data=folder",
        "data.path=photos",
        "metrics=pixel",
        "num_samples=2",
        "run_dir=run",
    )
    assert summary("run")["protocol"]["num_reference"] == 3


def test_a_float32_model_stays_float32_where_bf16_is_fast(trained, monkeypatch):
    run = trained(*CONDITIONAL, "trainer.precision=32")
    monkeypatch.setattr("driftlab.runtime.hardware.has_native_bf16", lambda device: True)
    assert driftlab.load(run).dtype == torch.float32


def test_mistakes_name_their_cause(trained, capsys):
    np.save("noise.npy", np.zeros((2, 8, 8, 1)))
    Path("text.ckpt").write_text("not a model")
    Path("cut.ckpt").write_bytes((trained(*SPIRAL) / "checkpoints/last.ckpt").read_bytes()[:5000])
    Path("alone.safetensors").write_bytes((trained(*SPIRAL) / "model.safetensors").read_bytes())
    images, points = f"ckpt={trained(*CONDITIONAL)}", f"ckpt={trained(*SPIRAL)}"
    for options, cause in [
        ([], "ckpt="),
        (["ckpt=absent"], "absent"),
        (["ckpt=."], "neither"),
        (["ckpt=text.ckpt"], "not a driftlab model"),
        (["ckpt=cut.ckpt"], "damaged"),
        ([images, "label=1.5"], "label must be"),
        ([images, "data.size=16"], "metrics="),
        ([images, "label=10"], "classes"),
        ([images, "noise=noise.npy"], "(2, 1, 8, 8)"),
        ([images, "sampler.steps=5", "sampler.nfe=5"], "not both"),
        ([images, "sampler=heun", "sampler.nfe=1"], "less than one step"),
        ([images, "sampler=dopri5", "sampler.steps=5"], "its own steps"),
        ([images, "model=large"], "training only"),
        (["ckpt=alone.safetensors", "guidance=2"], "guide="),
        ([f"{points}/model.safetensors", "weights=raw"], "EMA weights only"),
    ]:
        assert cause in refusal(sample, *options, capsys=capsys)
    assert not Path("outputs").exists()
