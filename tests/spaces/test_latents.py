import shutil
from pathlib import Path

import diffusers
import numpy as np
import pytest
import torch
from running import QUIET, assert_identical, refusal, sample, samples, summary, train

import driftlab
from driftlab import data
from driftlab.data.encoded import encoded
from driftlab.data.module import DataModule
from driftlab.spaces import latents

PICTURES = np.random.default_rng(0).integers(0, 256, (40, 8, 8, 3), np.uint8)


def save_autoencoder(folder):
    blocks = {
        "down_block_types": ("DownEncoderBlock2D",) * 2,
        "up_block_types": ("UpDecoderBlock2D",) * 2,
    }
    diffusers.AutoencoderKL(block_out_channels=(4, 4), norm_num_groups=2, **blocks).save_pretrained(
        folder
    )


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    folder = tmp_path_factory.mktemp("latents")
    save_autoencoder(folder / "vae")
    np.savez(folder / "a.npz", x=PICTURES, condition=PICTURES[..., :1])
    np.save(folder / "a.npy", PICTURES)
    return (*QUIET, "space=latent", f"space.autoencoder={folder}/vae", "data=array",
        "data.flip=true",
        f"data.path={folder}/a.npy", "data.batch_size=4", "model=transformer", "model.width=16",
        "model.depth=1", "optim.horizon=20")  # fmt: skip


def test_everything_outside_speaks_in_pixels(options, trained, capsys):
    train(*options, "trainer.max_steps=5", "run_dir=run")
    looks = ["metrics=pixel", "metrics.num_samples=4", "preview.num_samples=2"]
    train("resume=run", "trainer.max_steps=20", *looks)
    assert_identical("run", trained(*options))
    assert summary("run")["fd_pixel_4"] > 0

    mask = np.arange(64).reshape(8, 8) < 20
    np.save("mask.npy", mask), np.save("image.npy", PICTURES[:2])
    sample(
        "ckpt=run/model.safetensors",
        "image=image.npy",
        "mask=mask.npy",
        "sampler.nfe=4",
        "run_dir=out",
    )
    assert (
        samples("out").dtype == np.uint8 and (samples("out")[:, ~mask] == PICTURES[:2, ~mask]).all()
    )
    assert "no likelihood" in refusal(sample, "ckpt=run", "metrics=nll", capsys=capsys)
    tuned = driftlab.train(*QUIET, "init=run", "trainer.max_steps=1", data=PICTURES[:9, :6])
    assert tuned.space == driftlab.load("run").space


def test_a_flip_is_the_mirror_images_own_latent(options, trained):
    model, items = driftlab.load(trained(*options)), torch.tensor(PICTURES[:1])
    module = DataModule(data.Dataset(PICTURES[:1]), model, 0, 9, flip=True)
    module.setup()
    both = model.space.encode(torch.cat([items, items.flip(2)]))
    distances = torch.cdist(module.batch(0).x0.flatten(1), both.flatten(1)) / both[0].norm()
    assert distances.min(1).values.max() < 0.05 and len(distances.argmin(1).unique()) == 2


def test_an_aligned_condition_keeps_its_resolution(options):
    with_condition = [option.replace("a.npy", "a.npz") for option in options]
    model = driftlab.train(*with_condition, "trainer.max_steps=1", "preview.num_samples=4")
    assert model.sample(2, condition=PICTURES[:2, ..., 0]).shape == (2, 8, 8, 3)
    assert model.network.condition_stem.in_features == 4 + 1


def test_encoding_goes_on_after_a_kill(options, trained, monkeypatch):
    space, cpu, dataset = (
        driftlab.load(trained(*options)).space,
        torch.device("cpu"),
        data.Dataset(255 - PICTURES),
    )
    encode, sizes = latents.LatentSpace.encode, []

    def interrupted(self, items):
        sizes.append(len(items))
        if len(sizes) == 2:
            raise KeyboardInterrupt
        return encode(self, items)

    monkeypatch.setattr(latents.LatentSpace, "encode", interrupted)
    with pytest.raises(KeyboardInterrupt):
        encoded(dataset, space, cpu, False)
    for _ in range(2):
        values = encoded(dataset, space, cpu, False)
    assert sizes == [16, 16, 16, 8]
    np.testing.assert_allclose(values, encode(space, torch.tensor(dataset.items)), atol=0.1)


def test_a_missing_or_changed_autoencoder_is_named(options, capsys):
    assert "nobody/nothing" in refusal(
        train, *options, "space.autoencoder=nobody/nothing", capsys=capsys
    )
    assert not Path("outputs").exists()
    save_autoencoder("vae")
    train(*options, "space.autoencoder=vae", "trainer.max_steps=1", "run_dir=run")
    shutil.rmtree("vae")
    save_autoencoder("vae")
    latents._load.cache_clear()
    assert "are not those" in refusal(sample, "ckpt=run", capsys=capsys)
