import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from running import SPIRAL, refusal, rows, state, train
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import driftlab
from driftlab.runtime.errors import DriftlabError
from driftlab.storage.config_tree import assign

FORMATS = Path(__file__).with_name("formats")


@pytest.mark.parametrize("kind", ["v1/images", "v1/vectors", "v1/muon", "v2/images", "v2/fields"])
def test_files_of_every_version_open_whole(kind):
    """Never regenerate these files: a new format gets a folder beside them, and a migration."""
    stored, run = FORMATS / kind, Path(kind).name
    expected, given = np.load(stored / "expected.npy"), np.zeros(3) if run == "fields" else None
    for name in ("model.safetensors", "checkpoints/last.ckpt"):
        drawn = driftlab.load(stored / name, precision="32").sample(len(expected), condition=given)
        np.testing.assert_allclose(drawn, expected, atol=1 if run == "images" else 1e-4)
    shutil.copytree(stored, run)
    train(f"resume={run}", "trainer.max_steps=22")
    assert state(run)["step"] == 22 and rows(run)[-1]["step"] == "22"
    assert rows(run)[0]["train/loss"] == rows(stored)[0]["train/loss"]


def tampered(run, key, value):
    """Both formats, with one entry of the header changed."""

    def changed(text):
        header = json.loads(text)
        assign(header, key, value)
        return json.dumps(header)

    with safe_open(run / "model.safetensors", "pt") as file:
        metadata = {"driftlab": changed(file.metadata()["driftlab"])}
    save_file(load_file(run / "model.safetensors"), "model.safetensors", metadata)
    checkpoint = torch.load(run / "checkpoints/last.ckpt")
    torch.save(checkpoint | {"driftlab": changed(checkpoint["driftlab"])}, "last.ckpt")
    return ["model.safetensors", "last.ckpt"]


MAKE_FOLDER = {"_target_": "os.mkdir", "_args_": ["ran"]}


@pytest.mark.parametrize(
    ("key", "value", "trust"),
    [
        ("config.model", MAKE_FOLDER, ()),
        ("config.sampler.grid", [MAKE_FOLDER], ()),
        ("config.method.path._target_", "driftlab.runtime.files.os.mkdir", ()),
        ("config.method.path._target_", "driftlab.runtime.files.cache_directory", ()),
        (
            "config.method.path",
            MAKE_FOLDER | {"_target_": "running.subprocess.os.mkdir"},
            "running",
        ),
        ("space", MAKE_FOLDER, ()),
        ("config.method.name", "${oc.env:HOME}", ()),
    ],
)
def test_a_stored_config_may_name_only_listed_or_trusted_components(
    key, value, trust, trained, capsys
):
    for file in tampered(trained(*SPIRAL), key, value):
        with pytest.raises(DriftlabError, match=r"refused|trust="):
            driftlab.load(file, trust=trust)
    for option in ("resume=last.ckpt", "init=last.ckpt"):
        assert "last.ckpt" in refusal(train, option, capsys=capsys)
    assert not Path("ran").exists()


def test_a_pickle_that_would_run_code_is_refused(capsys):
    class MakeFolder:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    torch.save({"state_dict": MakeFolder()}, "last.ckpt")
    for options in (
        ["resume=last.ckpt"],
        ["init=last.ckpt"],
        ["metrics=fid", "metrics.weights=last.ckpt"],
    ):
        assert "last.ckpt" in refusal(train, *options, capsys=capsys)
    assert not Path("ran").exists()


def test_a_later_format_is_refused_by_its_version(trained):
    for file in tampered(trained(*SPIRAL), "format_version", 3):
        with pytest.raises(DriftlabError, match="version 3"):
            driftlab.load(file)
