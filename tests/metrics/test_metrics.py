import math
from pathlib import Path

import numpy as np
import pytest
import scipy.linalg
import torch
import torch_fidelity
from hypothesis import given
from hypothesis import strategies as st
from oracles import gaussian, perfect_denoiser
from running import SMALL_UNET, SPIRAL, refusal, sample, summary, train
from torch_fidelity import feature_extractor_inceptionv3 as inception
from torchmetrics.image.kid import poly_mmd

from driftlab import process, samplers
from driftlab.data import Dataset
from driftlab.inference.model import Model
from driftlab.metrics import distances, sample_quality
from driftlab.metrics.nll import NLL
from driftlab.spaces import space_of

RANDOM = np.random.default_rng(0)


def model_of(dataset, network=None):
    space = space_of(dataset.items, dataset.split[0])
    return Model(network, process.Method(process.Linear()), space, samplers.Euler())


def score(metric, real, fake, batch_size=1000):
    dataset = Dataset(real, num_train=len(real))
    metric.prepare(model_of(dataset), dataset)
    return metric.score(None, torch.tensor(fake).split(batch_size), len(fake))


def pictures(count, brightest=256):
    return RANDOM.integers(0, brightest, (count, 8, 8, 3), dtype=np.uint8)


def pixel():
    return sample_quality.PixelQuality(num_samples=2, periodic_samples=2)


def test_fid_and_kid_equal_torch_fidelitys(inception_weights):
    class Images(torch.utils.data.TensorDataset):
        def __getitem__(self, index):
            return self.tensors[0][index].permute(2, 0, 1)

    real, fake = pictures(8), pictures(8, brightest=150)
    theirs = torch_fidelity.calculate_metrics(
        input1=Images(torch.tensor(fake)),
        input2=Images(torch.tensor(real)),
        fid=True,
        kid=True,
        kid_subsets=1,
        kid_subset_size=8,
        feature_extractor_weights_path=str(inception_weights),
        cuda=False,
        cache=False,
        verbose=False,
        save_cpu_ram=True,
    )
    ours = score(
        sample_quality.FidQuality(
            weights=str(inception_weights), num_samples=8, periodic_samples=8
        ),
        real,
        fake,
    ).values
    assert ours["fid_unofficial_8"] == pytest.approx(theirs["frechet_inception_distance"], rel=1e-4)
    assert ours["kid_unofficial_8"] == pytest.approx(
        theirs["kernel_inception_distance_mean"], rel=1e-3
    )


def test_the_main_job_shortened(inception_weights, small_cifar10, capsys):
    shortened = [
        "trainer.max_steps=4",
        "data.batch_size=1",
        "metrics.num_samples=3",
        "sampler.steps=1",
        "preview.num_samples=1",
    ]
    train(
        "method=cfm",
        "data=cifar10",
        f"metrics.weights={inception_weights}",
        *shortened,
        "checkpoint.keep=0",
        "run_dir=run",
    )
    printed = capsys.readouterr().out
    assert (
        "35.7M parameters" in printed
        and "4 steps" in printed
        and "Expected training time" in printed
    )
    assert (
        summary("run")["fid_unofficial_3"] > 0 and summary("run")["protocol"]["num_reference"] == 5
    )


def test_missing_weights_stop_the_run_and_name_the_ways_out(monkeypatch, capsys):
    monkeypatch.setattr(inception, "URL_INCEPTION_V3", Path("absent.pth").absolute().as_uri())
    for options in (["metrics=fid"], ["metrics=dinov2", "metrics.weights=absent.safetensors"]):
        message = refusal(train, *SMALL_UNET, *options, capsys=capsys)
        assert "metrics.weights=" in message and "pixel" in message
    assert not Path("outputs").exists()


def test_dinov2_is_timms_model_on_pillows_resize():
    import timm
    from PIL import Image
    from safetensors.torch import save_file
    from torchvision import transforms

    network = timm.create_model(
        "vit_small_patch14_dinov2.lvd142m", img_size=224, init_values=1.0
    ).eval()
    save_file(network.state_dict(), "model.safetensors")
    extractor, images = (
        sample_quality.Dinov2Quality(
            weights="model.safetensors", num_samples=2, periodic_samples=2
        ).make_extractor(),
        pictures(2),
    )
    extractor.load(space_of(images, None), torch.device("cpu"))
    prepare = transforms.Compose(
        [
            transforms.Resize(224, transforms.InterpolationMode.BICUBIC),
            transforms.ToTensor(),
            transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
        ]
    )
    expected = network(torch.stack([prepare(Image.fromarray(image)) for image in images]))
    torch.testing.assert_close(extractor(torch.tensor(images)), expected, atol=1e-4, rtol=1e-4)


@given(st.integers(0, 999), st.integers(1, 8))
def test_frechet_distance_against_scipy(seed, size):
    random = np.random.default_rng(seed)
    (a, b), (m1, m2) = random.normal(size=(2, size, size + 2)), random.normal(size=(2, size))
    c1, c2 = a @ a.T, b @ b.T
    expected = ((m1 - m2) ** 2).sum() + np.trace(c1 + c2 - 2 * scipy.linalg.sqrtm(c1 @ c2).real)
    factor = distances.covariance_factor(torch.tensor(c2))
    assert distances.frechet_distance(*map(torch.tensor, (m1, c1, m2)), factor) == pytest.approx(
        expected
    )


def test_kernel_distance_against_torchmetrics():
    x, y = torch.randn(700, 5).double(), 0.3 + torch.randn(700, 5).double()
    assert distances.kernel_distance(x, y) == pytest.approx(poly_mmd(x, y).item())


def test_wasserstein_distance_of_a_shift_is_its_length():
    x = torch.randn(100, 2).double()
    assert distances.wasserstein_distance(x, x.flip(0) + torch.tensor([3, 4])) == pytest.approx(5)


def test_identical_sets_give_zero_and_batching_changes_nothing():
    real, fake = pictures(50), pictures(30, brightest=200)
    assert score(pixel(), real, real).values["fd_pixel_50"] == pytest.approx(0, abs=1e-6)
    assert score(pixel(), real, fake, 7).values == pytest.approx(score(pixel(), real, fake).values)


def test_cached_statistics_follow_the_data():
    real, fake = pictures(20), pictures(20)
    first = score(pixel(), real, fake)
    real[0] = 0
    changed = score(pixel(), real, fake)
    assert changed.objective != first.objective and changed.protocol != first.protocol
    assert score(pixel(), real[:, :4], real[:, :4]).objective == pytest.approx(0, abs=1e-6)


def test_a_score_is_that_of_the_saved_samples(trained):
    sample(f"ckpt={trained(*SPIRAL)}", "metrics=pixel", "num_samples=60", "run_dir=run")
    from driftlab.data import spiral

    dataset, metric = spiral(2000), pixel()
    metric.prepare(model_of(dataset), dataset)
    saved = torch.tensor(np.load("run/samples.npz")["arr_0"])
    for name, value in metric.score(None, [saved], 60).values.items():
        assert summary("run")[name] == pytest.approx(value)


def nll(dataset, std):
    network = perfect_denoiser(
        gaussian(std, dataset.items[0].size), process.Linear(), process.Velocity()
    ).network
    model, metric = model_of(dataset, network), NLL(num_samples=2, periodic_samples=2)
    metric.prepare(model, dataset)
    return metric.score(model, [], 300).values["nll"]


def test_nll_of_vectors_is_in_their_own_units():
    dataset = Dataset(RANDOM.normal([500, -2], [30, 0.01], (3000, 2)))
    train_rows, held_out = dataset.split
    fitted = scipy.stats.norm(dataset.items[train_rows].mean(0), dataset.items[train_rows].std(0))
    assert nll(dataset, 1.0) == pytest.approx(
        -fitted.logpdf(dataset.items[held_out]).sum(1).mean(), abs=5e-3
    )


def test_nll_of_images_is_in_bits_a_dimension():
    dataset = Dataset(
        np.rint(RANDOM.normal(127.5, 25.5, (3000, 4, 4, 3))).clip(0, 255).astype(np.uint8)
    )
    assert nll(dataset, 0.2) == pytest.approx(
        math.log2(25.5 * (2 * math.pi * math.e) ** 0.5), abs=0.03
    )


def test_nll_is_in_the_summary(trained):
    sample(f"ckpt={trained(*SPIRAL)}", "metrics=nll", "num_samples=20", "run_dir=run")
    assert 0 < summary("run")["nll"] < 3 and summary("run")["protocol"]["unit"] == "nats per point"
