"""Vectors and aligned fields as conditions."""

from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from running import QUIET, SMALL_UNET, assert_identical, refusal, sample, samples, summary, train
from scipy import stats

import driftlab
from driftlab import data, process
from driftlab.data.module import DataModule
from driftlab.process.conditions import dropped

RANDOM = np.random.default_rng(0)


def linear_gaussian(count):
    """Given the condition c, x is normal with mean 0.8 (c - 500) / 100 and variance 0.2."""
    x = RANDOM.normal(size=(count, 1))
    return {"x": x, "condition": 500 + 100 * (x + 0.5 * RANDOM.normal(size=x.shape))}


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    """A file with a class, a vector and a coarser field, and the options that train on it."""
    x, file = RANDOM.normal(size=(24, 2, 8, 8)), tmp_path_factory.mktemp("data") / "all.npz"
    np.savez(
        file, x=x, y=np.arange(24) % 2, condition=x[:, 0, ::2, ::2], condition_b=x[:, 0, 0, :3]
    )
    options = ("data=array", f"data.path={file}", "data.conditional=true", "data.batch_size=5")
    return file, (*QUIET, *options, "model=tiny", *SMALL_UNET, "data.flip=true", "optim.horizon=20")


@pytest.mark.parametrize("method", ["cfm", "otcfm", "ddpm", "edm"])
def test_a_known_posterior_is_learned(method):
    options = ["model=mlp", "model.width=32", "model.depth=2", "trainer.max_steps=400"]
    model = driftlab.train(
        *QUIET, *options, f"method={method}", "optim.lr=0.01", data=linear_gaussian(9000)
    )
    for condition, mean in {400: -0.8, 650: 1.2}.items():
        drawn = model.sample(2000, condition=[condition])
        assert (drawn.mean(), drawn.std()) == pytest.approx((mean, 0.2**0.5), abs=0.08)
        nats = model.log_likelihood([[mean]], condition=[condition])
        assert nats == pytest.approx(stats.norm(0, 0.2**0.5).logpdf(0), abs=0.15)
    assert model.sample(2000, condition=[650], guidance=2).mean() > drawn.mean() + 0.1


def test_optimal_transport_leaves_the_noise_independent_of_the_condition():
    x0, x1 = torch.randn(2, 2000, 1)
    vector = torch.cat([x0 + 0.5 * torch.randn_like(x0), torch.ones_like(x0)], dim=1)
    is_dropped = torch.arange(2000) % 2 == 0
    condition = dropped(process.Conditions(vector=vector), is_dropped)
    _, paired, _ = process.OptimalTransport()(x0, x1, condition)
    given, free = (
        stats.pearsonr(x0[rows, 0], paired[rows, 0])[0] for rows in (~is_dropped, is_dropped)
    )
    assert abs(given) < 0.1 and free > 0.9


def test_a_flip_takes_the_aligned_condition_with_it():
    x = RANDOM.normal(size=(19, 8, 8))
    model = driftlab.train(
        *QUIET, "model=tiny", "trainer.max_steps=1", data={"x": x, "condition": x}
    )
    np.savez("a.npz", x=x, condition=x)
    module = DataModule(data.array("a.npz"), model, 0, 19, flip=True, label_dropout=0)
    module.setup()
    batch, module.flip = module.batch(0), False
    assert batch.condition.field[:, :1].equal(batch.x0) and not batch.x0.equal(module.batch(0).x0)


def test_several_together_resume_exactly_and_are_previewed_and_scored(everything, trained):
    file, options = everything
    train(*options, "trainer.max_steps=7", "run_dir=run")
    looks = ["preview.num_samples=4", "metrics=pixel", "metrics.num_samples=4", "sampler.steps=1"]
    train("resume=run", "trainer.max_steps=20", *looks)
    assert_identical("run", trained(*options))
    assert summary("run")["protocol"]["reference"] == "held_out"
    sample("ckpt=run", "metrics=pixel", "num_samples=4", "run_dir=again")
    assert summary("again")["rmse_to_truth"] == summary("run")["rmse_to_truth"]
    sample("ckpt=run", f"condition={file}", "label=1", "guidance=2", "run_dir=drawn")
    assert samples("drawn").shape == (24, 2, 8, 8)


@pytest.mark.parametrize(
    "method", [["method=reflow", "method.coupling.count=4"], ["method=consistency"]]
)
def test_tuning_keeps_the_conditions(method, everything, trained):
    model = driftlab.train(
        *QUIET, *method, f"init={trained(*everything[1])}", "trainer.max_steps=2"
    )
    first, second = (
        model.sample(
            1, label=0, condition={"condition": np.full((4, 4), value), "condition_b": [0, 0, 0]}
        )
        for value in (0, 3)
    )
    assert not np.array_equal(first, second)


def test_two_folders_with_matching_names(capsys):
    for name in "abc":
        picture = Image.fromarray(RANDOM.integers(0, 256, (12, 12, 3), np.uint8))
        for folder, saved in {
            "colour": picture,
            "grey": picture.convert("L").resize((6, 6)),
        }.items():
            Path(folder).mkdir(exist_ok=True)
            saved.save(f"{folder}/{name}.{'png' if folder == 'grey' else 'bmp'}")
    options = [*QUIET, *SMALL_UNET, "data=folder", "data.path=colour", "data.condition=grey"]
    train(*options, "data.size=8", "trainer.max_steps=1", "preview.num_samples=3", "run_dir=run")
    sample("ckpt=run", "condition=grey", "sampler.steps=1", "run_dir=drawn")
    assert samples("drawn").shape == (3, 8, 8, 3)
    Path("grey/b.png").unlink()
    assert "b.bmp" in refusal(train, *options, capsys=capsys)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"condition": np.zeros((29, 2))}, "condition has 29 rows"),
        ({"condition": np.zeros((30, 5, 5))}, "condition has shape"),
        ({"condition": np.full((30, 2), np.nan)}, "condition has NaN"),
        ({"y": RANDOM.normal(size=30)}, "name that array condition"),
        ({"y": RANDOM.normal(size=(30, 2))}, "name it condition"),
    ],
)
def test_a_wrong_condition_is_refused_by_name(arrays, cause):
    with pytest.raises(driftlab.DriftlabError, match=cause):
        driftlab.train(
            "data.conditional=true", data={"x": RANDOM.normal(size=(30, 8, 8)), **arrays}
        )


def test_and_so_in_sampling():
    model = driftlab.train(*QUIET, "trainer.max_steps=1", data=linear_gaussian(30))
    for condition, cause in [
        (None, "pass condition"),
        (np.ones((4, 2)), "shape"),
        (np.ones((3, 1)), "3 rows"),
    ]:
        with pytest.raises(driftlab.DriftlabError, match=cause):
            model.sample(4, condition=condition)
