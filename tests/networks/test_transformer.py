import numpy as np
import pytest
import torch
import yaml
from hypothesis import given
from hypothesis import strategies as st
from oracles import PATHS, TARGETS
from running import QUIET, ROOT, assert_identical, refusal, summary, train

import driftlab
from driftlab import process, samplers
from driftlab.networks import Transformer
from driftlab.networks.patches import from_tokens, to_tokens

SIDES = st.lists(st.integers(1, 9), min_size=1, max_size=3)
SMALL = ["model=transformer", "model.width=16", "model.depth=1", "model.patch=4"]


@given(SIDES, st.sampled_from([1, 2, 4]))
def test_tokens_are_a_strided_convolutions_and_come_back_by_a_transposed_one(sides, patch):
    x, dimensions = torch.randn(2, 3, *sides), len(sides)
    padded = torch.nn.functional.pad(x, [n for side in sides[::-1] for n in (0, -side % patch)])
    kernel = torch.randn(5, 3, *[patch] * dimensions)
    convolved = getattr(torch, f"conv{dimensions}d")(padded, kernel, stride=patch)
    tokens = to_tokens(x, patch) @ kernel.flatten(1).T
    torch.testing.assert_close(tokens, convolved.flatten(2).mT, atol=1e-4, rtol=1e-4)

    window = torch.randn(5, 3, *[2 * patch] * dimensions)
    painted = getattr(torch, f"conv_transpose{dimensions}d")(convolved, window, stride=patch)
    expected = painted[(..., *(slice(patch // 2, patch // 2 + side) for side in sides))]
    halves = window.view(5, 3, *[2, patch] * dimensions)
    halves = halves.movedim([*range(2, halves.ndim, 2)], [*range(1, dimensions + 1)])
    found = from_tokens(tokens @ halves.flatten(1), x.shape[1:], patch)
    torch.testing.assert_close(found, expected, atol=1e-3, rtol=1e-3)


@given(SIDES)
def test_any_size_takes_every_condition_and_no_sample_sees_another(sides):
    network = Transformer((2, *sides), 3, 16, 2, 8, max_tokens=9, vector_size=4, field_channels=3)
    for parameter in network.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    x, time = torch.randn(3, 2, *sides), torch.rand(3)
    given = process.Conditions(torch.arange(3), torch.randn(3, 4), torch.randn(3, 3, *sides))
    output = network(x, time, given)
    torch.testing.assert_close(
        output[1:2], network(x[1:2], time[1:2], given[1:2]), atol=1e-4, rtol=1e-3
    )
    for name, part in vars(given).items():
        assert not torch.allclose(
            network(x, time, process.Conditions(**{name: part})), network(x, time)
        )


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("target", ["noise", "x0", "v", "velocity"])
def test_a_network_that_predicts_data_does_so_for_any_target_under_a_velocitys_weight(path, target):
    def network(x, time, condition):
        return torch.full_like(x, 0.3)

    network.predicts_data = True
    denoiser = process.NetworkDenoiser(network, PATHS[path], TARGETS[target])
    t = PATHS[path].time_at(torch.tensor([0.25, 1, 9]))
    batch = process.Batch(*torch.randn(2, 3, 1).double(), t)
    x, _ = denoiser.path.interpolate(batch.x0, batch.x1, t)
    torch.testing.assert_close(denoiser.endpoints(x, t)[0], torch.full_like(x, 0.3))
    error = (denoiser.predict(x, t) - denoiser.target.value(denoiser.path, batch))[:, 0] ** 2
    expected = ((batch.x0[:, 0] - 0.3) / torch.tensor([0.2, 0.5, 0.9])) ** 2
    torch.testing.assert_close(
        error * process.VelocityWeighting()(denoiser, t), expected, rtol=1e-4, atol=1e-6
    )


@pytest.mark.parametrize("path", PATHS)
def test_a_shift_multiplies_the_noise_ratio_and_keeps_the_grid_whole(path):
    denoiser = process.Denoiser(PATHS[path])
    denoiser.shift = 3
    shifted = denoiser.shifted(denoiser.path.time_at(torch.tensor(0.5)))
    assert denoiser.path.noise_ratio(float(shifted)) == pytest.approx(1.5, rel=0.02)
    assert (np.diff(samplers.time_grid(denoiser, 50)) < 0).all()


@pytest.mark.parametrize(
    "method", ["cfm", "otcfm", "ddpm", "ddpm_x0", "ddpm_prev", "edm", "cfm_vp"]
)
def test_it_learns_two_pictures_by_any_method(method):
    pictures = np.random.default_rng(0).integers(0, 256, (2, 8, 8, 1), np.uint8)
    options = [*QUIET, *SMALL, "model.width=30", "optim.lr=0.01", "data.batch_size=16"]
    options += ["method.target.dt=0.1"] * (method == "ddpm_prev")
    data = {"x": pictures, "y": np.arange(2)}
    model = driftlab.train(
        *options, f"method={method}", "data.conditional=true", "trainer.max_steps=100", data=data
    )
    assert np.abs(model.sample(2, label=[0, 1]).astype(int) - pictures).mean() < 20


def test_large_pictures_get_it_by_default_and_its_choices_are_stored_and_resumed():
    np.save("a.npy", np.random.default_rng(0).integers(0, 256, (4, 100, 72, 3), np.uint8))
    options = [*QUIET, "data=array", "data.path=a.npy", "data.batch_size=2", "optim.horizon=2"]
    train(*options, "trainer.max_steps=2", "run_dir=unbroken")
    train(*options, "trainer.max_steps=1", "run_dir=run")
    train("resume=run", "trainer.max_steps=2")
    assert_identical("run", "unbroken")
    with open("run/config.yaml") as file:
        config = yaml.safe_load(file)
    assert [config["model"][key] for key in ("patch", "predicts_data", "shift")] == [16, True, 2.18]
    assert "Velocity" in config["method"]["weighting"]["_target_"]


def test_the_base_size_is_dit_bs():
    sizes = yaml.safe_load((ROOT / "configs/model/transformer_b.yaml").read_text())
    with torch.device("meta"):
        network = Transformer((4, 32, 32), 1000, sizes["width"], sizes["depth"], max_tokens=256)
    assert network.patch == 2 and not network.predicts_data
    assert 85e6 < sum(parameter.numel() for parameter in network.parameters()) < 100e6


def test_a_micro_batch_is_chosen_to_fit_and_changes_nothing(monkeypatch, capsys):
    options = [*QUIET, *SMALL, "trainer.precision=32", "trainer.max_steps=3"]
    train(*options, "run_dir=whole")
    assert "in micro-batches" not in capsys.readouterr().out
    monkeypatch.setattr("driftlab.jobs.memory.MAX_CPU_BYTES", 100_000)
    train(*options, "run_dir=split")
    assert "in micro-batches of" in capsys.readouterr().out
    assert summary("split")["loss"] == pytest.approx(summary("whole")["loss"], rel=1e-4)


@pytest.mark.parametrize("shift", [1, 3])
def test_more_steps_do_not_multiply_the_error_of_a_network_that_predicts_data(shift):
    def too_bright(x, time, condition):
        return 1.1 * x

    too_bright.predicts_data, too_bright.shift = True, shift
    denoiser = process.Method(process.Linear()).denoiser(too_bright)
    few, many = (samplers.DDIM(steps=n).sample(denoiser, torch.ones(1, 1)) for n in (200, 2000))
    assert denoiser.t_min > 0.04 and many == pytest.approx(few, rel=0.02)
    assert samplers.Dopri5().sample(denoiser, torch.ones(1, 1)) == pytest.approx(many, rel=0.005)


def test_a_shift_towards_the_data_is_refused_since_its_grids_would_collapse(capsys):
    assert "at least 1" in refusal(train, *QUIET, *SMALL, "model.shift=0.15", capsys=capsys)
