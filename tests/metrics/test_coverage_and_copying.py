from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from running import DIGITS, SPIRAL, refusal, sample, summary, train
from torch_fidelity.metric_isc import isc_features_to_metric
from torch_fidelity.metric_prc import calculate_precision_recall_full

import driftlab
from driftlab.data import Dataset, digits
from driftlab.data.held_out import in_mixed_order
from driftlab.metrics import PixelQuality, Score, neighbours
from driftlab.metrics.tallies import InceptionScore

RANDOM = np.random.default_rng(0)


@given(st.integers(0, 999), st.integers(4, 40))
def test_precision_and_recall_equal_torch_fidelitys(seed, count):
    generator = torch.Generator().manual_seed(seed)
    real, drawn = (torch.randn(n, 3, generator=generator).double() for n in (30, count))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(neighbours, "ROWS", 7)
        patch.setattr(neighbours, "COLUMNS", 9)
        ours = neighbours.covered_share(drawn, by=real), neighbours.covered_share(real, by=drawn)
    assert ours == pytest.approx(calculate_precision_recall_full(drawn, real))


def test_the_inception_score_equals_torch_fidelitys():
    features, weights = torch.randn(103, 6), torch.randn(20, 6)
    tally, score = InceptionScore("is", weights, 103), Score({}, {})
    for rows in (range(40), range(40, 103)):
        tally.add(rows, None, features[rows])
    tally.report(score)
    theirs = isc_features_to_metric(features @ weights.T)["inception_score_mean"]
    assert score.values["is_103"] == pytest.approx(theirs)


def scored(name, samples, *data):
    np.save(f"{name}.npy", samples)
    sample(f"samples={name}.npy", *data, f"run_dir={name}")
    return summary(name)


def test_planted_copies_are_counted_with_their_mirror_images_and_fresh_items_are_not(capsys):
    images = digits().items
    np.save("real.npy", images[:1200])
    data = ["data=array", "data.path=real.npy", "metrics=pixel", "metrics.num_reference=50"]
    assert scored("fresh", images[1200:], *data)["copied_share"] < 0.01
    assert "COPIES" not in capsys.readouterr().out
    copies = images[Dataset(images[:1200]).split[0][-60:]] + RANDOM.normal(0, 3, (60, 8, 8, 1))
    copies = copies.clip(0, 255).astype(np.uint8)
    planted = np.concatenate([images[1200:1340], copies[:30], copies[30:, :, ::-1]])
    assert scored("planted", planted, *data)["copied_share"] == pytest.approx(0.3, abs=0.01)
    assert "COPIES" in capsys.readouterr().out.splitlines()[-1]
    assert Path("planted/closest.png").exists()


@pytest.mark.parametrize(("repeated", "noise"), [(4, 3), (20, 0), (40, 1)])
def test_duplicates_in_the_training_set_hide_no_copy(repeated, noise, capsys):
    images = RANDOM.integers(20, 230, (40, 8, 8, 3), dtype=np.uint8)
    again = (images[:repeated] + RANDOM.normal(0, noise, images[:repeated].shape)).astype(np.uint8)
    np.save("real.npy", np.concatenate([images, again]))
    assert scored("copies", images, "data=array", "data.path=real.npy")["copied_share"] > 0.85
    assert "COPIES" in capsys.readouterr().out


def test_dropped_modes_lower_recall_and_fresh_points_are_no_copies(capsys):
    real, fresh = RANDOM.normal(size=(2, 1000, 2))
    np.save("real.npy", real)
    half = scored(
        "half", np.abs(fresh) * [1, 0] + fresh * [0, 1], "data=array", "data.path=real.npy"
    )
    assert half["precision_pixel_1000"] > 0.9 and 0.4 < half["recall_pixel_1000"] < 0.6
    assert half["copied_share"] < 0.04 and "COPIES" not in capsys.readouterr().out


def test_a_model_overfitted_to_20_images_is_told_so(capsys):
    np.save("few.npy", RANDOM.integers(0, 256, (20, 4, 4), dtype=np.uint8))
    options = ["model=transformer", "model.width=64", "model.depth=1", "model.patch=4"]
    options += ["optim.lr=0.02", "trainer.max_steps=300", "metrics.num_samples=50", "score_every=0"]
    train("data=array", "data.path=few.npy", "logger=csv", *options, "run_dir=run")
    assert summary("run")["copied_share"] > 0.5
    assert "COPIES" in capsys.readouterr().out.splitlines()[-1]


@pytest.mark.parametrize(
    ("options", "data"), [(DIGITS, ["data=digits"]), (SPIRAL, ["data=spiral", "+data.count=2000"])]
)
def test_saved_samples_score_as_they_did_from_their_model(options, data, trained):
    sample(f"ckpt={trained(*options)}", "metrics=pixel", "num_samples=12", "run_dir=drawn")
    sample("samples=drawn/samples.npz", *data, "run_dir=scored")
    drawn, again = summary("drawn"), summary("scored")
    assert drawn["protocol"] == again["protocol"] and drawn["scores"] == again["scores"]
    assert [again[name] for name in drawn["scores"]] == [drawn[name] for name in drawn["scores"]]


def test_a_folder_of_samples_is_read_as_training_data_is(capsys):
    Path("photos").mkdir()
    for number, image in enumerate(RANDOM.integers(0, 256, (12, 20, 30, 3), dtype=np.uint8)):
        Image.fromarray(image).save(f"photos/{number}.png")
    data = ["data=folder", "data.path=photos", "data.size=8"]
    sample("samples=photos", *data, "run_dir=run")
    assert summary("run")["fd_pixel_12"] == pytest.approx(0, abs=1e-6)
    assert summary("run")["copied_share"] == 1
    assert "(20, 30) were cropped and resized" in capsys.readouterr().out
    for options, cause in {
        (): "data=",
        ("data=digits",): "shape (8, 8, 3)",
        (*data, "sampler=ddim"): "option of a model",
        (*data, "metrics=nll"): "needs a model",
        (*data, "num_samples=13"): "12 samples",
    }.items():
        assert cause in refusal(sample, "samples=photos", *options, capsys=capsys)


def test_a_reference_that_is_cut_short_still_has_every_class():
    dataset = Dataset(np.zeros((300, 1)), np.arange(300) // 100, num_train=300)
    assert set(dataset.labels[in_mixed_order(dataset, dataset.split[0])[:30]]) == {0, 1, 2}


def test_a_reference_that_was_mixed_says_so_in_its_protocol():
    rows = RANDOM.normal(size=(40, 2)).astype(np.float32)
    model = driftlab.train(*SPIRAL, "metrics=none")
    for labels, order in ((np.arange(40) // 20, "mixed"), (np.arange(40) % 2, None)):
        metric = PixelQuality(num_samples=2, periodic_samples=2, num_reference=10)
        metric.prepare(model, Dataset(rows, labels, num_train=30))
        assert metric.protocol.get("order") == order
