"""Data that is not 8-bit pictures keeps its precision, its units and its layout."""

from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image
from running import QUIET, SMALL_UNET, refusal, sample, samples, summary, train

import driftlab
from driftlab import data
from driftlab.runtime.errors import DriftlabError

RANDOM = np.random.default_rng(0)


def read(values, **options):
    np.save("a.npy", values)
    return data.array("a.npy", **options)


@pytest.mark.parametrize(
    ("shape", "layout"),
    [
        ((4, 64), "ncl"),
        ((100, 3), "nlc"),
        ((12, 500), "ncl"),
        ((16, 16), "nhw"),
        ((33, 30), "nhw"),
        ((2, 15, 15), "nchw"),
        ((32, 32, 6), "nhwc"),
        ((1, 8, 8, 8), "ncdhw"),
        ((8, 9, 10, 2), "ndhwc"),
    ],
)
def test_a_plain_shape_tells_its_layout(shape, layout):
    assert read(RANDOM.uniform(size=(3, *shape))).layout == layout


@pytest.mark.parametrize(("shape", "choice"), [((16, 16, 16), "ndhw"), ((32, 128), "ncl")])
def test_any_other_asks_for_it(shape, choice):
    values = RANDOM.normal(size=(3, *shape))
    with pytest.raises(DriftlabError, match=f"data.layout=.*{choice}"):
        read(values)
    assert read(values, layout=choice).layout == choice


@pytest.mark.parametrize(
    "values",
    [
        RANDOM.uniform(0, 0.004, (9, 8, 8)),
        RANDOM.uniform(0, 1, (9, 8, 8)).astype("f2"),
        RANDOM.integers(200, 2000, (9, 8, 8)).astype(">u2"),
        RANDOM.poisson(150, (9, 8, 8)),
        RANDOM.integers(0, 256, (9, 1, 4, 4, 4), np.uint8),
    ],
)
def test_what_is_not_plainly_a_picture_survives_encoding(values):
    dataset, rows = read(values), np.arange(9)
    space = dataset.space(rows)
    again = space.decode(space.encode(dataset.take(rows))).numpy()
    assert not space.is_bounded
    np.testing.assert_allclose(again, values, atol=1e-6 * np.ptp(values), rtol=0)


def test_a_nan_is_named_by_item_and_channel():
    values = RANDOM.normal(size=(9, 40, 3))
    values[5, 7, 2] = values[8, 0, 0] = np.nan
    with pytest.raises(DriftlabError, match="item 5, channel 2"):
        read(values)


def test_a_large_file_of_any_type_is_mapped(monkeypatch):
    monkeypatch.setattr("driftlab.data.arrays.MAX_BYTES_COPIED", 0)
    for shape in ((9, 5), (9, 2, 40)):
        assert isinstance(read(RANDOM.normal(size=shape).astype("f2")).items, np.memmap)


def test_deep_files_keep_their_values():
    scans = RANDOM.integers(200, 2000, (2, 9, 7, 3)).astype(np.uint16)
    for folder in ("grey", "colour", "stacks"):
        Path(folder).mkdir()
    tifffile.imwrite("grey/a.tif", scans[0, ..., 0].astype(">f4") / 1e6, compression="lzw")
    Image.fromarray(scans[1, ..., 0]).save("grey/b.png")
    imagecodecs.imwrite("colour/a.png", scans[0])
    tifffile.imwrite("stacks/a.tiff", scans[0], photometric="minisblack")
    assert np.array_equal(
        data.folder("grey").items, [scans[0, ..., 0].astype("f4") / 1e6, scans[1, ..., 0]]
    )
    assert np.array_equal(data.folder("colour").items, scans[:1])
    assert np.array_equal(data.folder("stacks", layout="ndhw").items, scans[:1])
    assert data.folder("colour", (4, 4)).items.mean() == pytest.approx(scans[0].mean(), rel=0.1)


def test_scans_among_pictures_are_not_ruined_in_silence():
    Path("mixed").mkdir()
    Image.new("L", (8, 8), 9).save("mixed/thumbnail.png")
    for name, cause in {"a": "8 bits would ruin it", "b": r"thumbnail\.png.*data\.kind"}.items():
        tifffile.imwrite(f"mixed/{name}.tif", np.full((8, 8), 2000, np.uint16))
        with pytest.raises(DriftlabError, match=cause):
            data.folder("mixed")


@pytest.mark.parametrize(
    ("shape", "layout"),
    [((101, 2), "nlc"), ((30,), "nl"), ((15, 13), "nhw"), ((5, 7, 6), "nchw"), ((5, 6, 7), "ndhw")],
)
def test_any_size_trains_is_scored_and_comes_back_in_its_own_units(shape, layout, capsys):
    np.save("a.npy", 290 + 1e-3 * RANDOM.normal(size=(24, *shape)))
    options = ["data=array", "data.path=a.npy", f"data.layout={layout}", "model=tiny", *SMALL_UNET]
    options += ["logger=csv", "data.batch_size=4", "sampler.steps=1", "metrics.num_samples=20"]
    train(*options, "preview.num_samples=1", "trainer.max_steps=2", "run_dir=run")
    assert f"({layout})" in capsys.readouterr().out and summary("run")["mean_error"] < 0.5
    drawn = driftlab.load("run/model.safetensors").sample(3)
    assert drawn.shape == (3, *shape) and drawn.std() == pytest.approx(1e-3, rel=0.3)


def test_awkward_channels_are_learned():
    count = 4000
    columns = [np.full(count, 7.25), RANDOM.poisson(2, count), RANDOM.normal(1e9, 1e-2, count)]
    values = np.column_stack([*columns, RANDOM.standard_cauchy(count)])
    drawn = driftlab.train(
        *QUIET, "model=mlp", "model.width=32", "trainer.max_steps=300", data=values
    ).sample(count)
    assert (drawn[:, 0] == 7.25).all() and set(drawn[:, 1]) <= set(range(15))
    expected, found = (np.quantile(x[:, 1:], [0.25, 0.5, 0.75], axis=0) for x in (values, drawn))
    assert (np.abs(found - expected) <= 0.25 * (expected[2] - expected[0])).all()


def test_likelihood_is_in_the_datas_units():
    values = RANDOM.normal(size=(30, 2, 8)) * [[1e3], [1e-4]]
    options = [*QUIET, "model=tiny", *SMALL_UNET, "trainer.max_steps=1", "optim.lr=1e-12"]
    model = driftlab.train(*options, data=values)  # its flow is still the identity
    mean, std = (np.array(statistic)[:, None] for statistic in (model.space.mean, model.space.std))
    expected = -(((values - mean) / std) ** 2 / 2 + np.log(std * (2 * np.pi) ** 0.5)).sum((1, 2))
    np.testing.assert_allclose(model.log_likelihood(values), expected, atol=1e-3)


def test_pictures_metrics_and_files_are_refused_for_measurements(capsys):
    np.save("a.npy", RANDOM.normal(size=(9, 8, 8)))
    options = [*QUIET, "data=array", "data.path=a.npy", "trainer.max_steps=1"]
    assert "metrics=pixel" in refusal(train, *options, "metrics=fid", capsys=capsys)
    train(*options, "run_dir=run")
    assert "8-bit" in refusal(sample, "ckpt=run", "save.images=true", capsys=capsys)
    sample("ckpt=run", "num_samples=1", "sampler.steps=1", "run_dir=drawn")
    assert samples("drawn").dtype == np.float32
