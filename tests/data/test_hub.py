from pathlib import Path

import datasets
import numpy as np
import pytest
from PIL import Image
from running import QUIET, refusal, train

import driftlab
from driftlab import data

PICTURES = np.random.default_rng(0).integers(0, 256, (6, 8, 8, 3), np.uint8)


@pytest.fixture(autouse=True)
def parquet(monkeypatch, tmp_path):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "datasets")
    features = datasets.Features(
        picture=datasets.Image(), kind=datasets.ClassLabel(names=["b", "a"])
    )
    Path("set").mkdir()
    for split, rows in {"test": [4, 5], "train": [0, 1, 2, 3]}.items():
        columns = {
            "picture": [Image.fromarray(PICTURES[r]) for r in rows],
            "kind": [r % 2 for r in rows],
        }
        datasets.Dataset.from_dict(columns, features).to_parquet(f"set/{split}.parquet")


def test_local_parquet_gives_its_pictures_labels_and_splits():
    dataset = data.hub("set", (8, 8))
    assert np.array_equal(dataset.items, PICTURES) and dataset.split[1].tolist() == [4, 5]
    assert (dataset.class_names, dataset.labels.tolist()) == (["b", "a"], [0, 1] * 3)
    assert len(data.hub("set/train.parquet", (4, 4)).items) == 4


def test_it_trains_and_its_mistakes_are_named(capsys):
    options = [*QUIET, "data=hub", "data.path=set", "data.size=8", "trainer.max_steps=1"]
    assert driftlab.train(*options, "data.conditional=true").class_names == ["b", "a"]
    assert "picture, kind" in refusal(train, *options, "data.image_column=image", capsys=capsys)
    assert "nobody/nothing could not" in refusal(
        train, *options, "data.path=nobody/nothing", capsys=capsys
    )
