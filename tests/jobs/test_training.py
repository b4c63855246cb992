import json
import socket
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from PIL import Image
from running import (
    DIGITS,
    QUIET,
    ROOT,
    SMALL_UNET,
    SPIRAL,
    assert_identical,
    finish,
    refusal,
    rows,
    sample,
    samples,
    start,
    state,
    summary,
    train,
    wandb_history,
    wandb_runs,
)
from safetensors.torch import load_file

import driftlab
from driftlab.metrics.distances import wasserstein_distance

METHODS = ["ddpm", "ddpm_x0", "ddpm_prev", "edm", "cfm", "otcfm", "cfm_vp"]


def choices(group):
    return sorted(file.stem for file in (ROOT / "configs" / group).glob("*.yaml"))


def test_a_default_run_leaves_its_files_and_a_readable_wandb_run(capsys):
    train(*SMALL_UNET, "trainer.max_steps=4", "metrics.num_samples=32", "sampler.steps=2")
    (run,) = Path("outputs/train").iterdir()
    for name in ("checkpoints/last.ckpt", "model.safetensors", "samples.png", "config.yaml"):
        assert (run / name).exists()
    printed = capsys.readouterr().out
    assert "wandb sync" in printed and str(run / "samples.png") in printed

    facts = summary(run)
    assert (facts["seed"], facts["global_batch_size"], facts["nfe"]) == (0, 64, 4)
    assert facts["protocol"]["num_samples"] == 32 and facts["protocol"]["num_reference"] == 1618
    assert facts["versions"]["torch"] == torch.__version__.split("+")[0]

    (record,) = wandb_runs(run)
    config = {item.key: json.loads(item.value_json) for item in record.config.update}
    assert (config["method"]["name"], config["trainer"]["max_steps"]) == ("cfm", 4)
    logged = {key: value for row in wandb_history(run) for key, value in row.items()}
    assert logged["train/loss"] == facts["loss"] == float(rows(run)[-1]["train/loss"])
    assert logged["eval/fd_pixel_32"] == facts["fd_pixel_32"]
    assert logged["trainer/global_step"] == 4
    uploaded = [file for file in run.glob("wandb/offline-run-*/files/**/*") if file.is_file()]
    assert [file.read_bytes() for file in uploaded if file.suffix == ".png"] == [
        (run / "samples.png").read_bytes()
    ]
    assert not [file for file in uploaded if file.suffix in (".ckpt", ".safetensors")]


def test_without_a_login_wandb_goes_offline(monkeypatch, tmp_path):
    for name in ("WANDB_MODE", "WANDB_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    with socket.create_server(("127.0.0.1", 0)) as stand_in:
        monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{stand_in.getsockname()[1]}")
        assert "wandb sync" in finish(
            start("train.py", *SPIRAL, "logger=wandb", "trainer.max_steps=2")
        )


def test_tensorboard_gets_the_loss():
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    train(
        *SPIRAL, "logger=tensorboard", "trainer.max_steps=3", "preview.num_samples=9", "run_dir=run"
    )
    events = EventAccumulator("run/tensorboard").Reload()
    assert events.Scalars("train/loss")[-1].value == pytest.approx(summary("run")["loss"])
    assert events.Tags()["images"] == ["samples/preview"]


@pytest.mark.parametrize("method", METHODS)
def test_every_method_learns_a_conditional_mixture(method):
    centres = np.array([[1e4, -3e-3], [1.2e4, 1e-3]])
    y = np.arange(2000) % 2
    np.savez(
        "data.npz",
        x=centres[y] + np.random.default_rng(0).normal(size=(2000, 2)) * [100, 2e-4],
        y=y,
    )
    options = [
        "data=array",
        "data.path=data.npz",
        "data.conditional=true",
        "model=mlp",
        "model.width=32",
    ]
    options += ["method.target.dt=0.03"] if method == "ddpm_prev" else []  # a less noisy target
    train(
        *QUIET,
        *options,
        f"method={method}",
        "trainer.max_steps=250",
        "optim.lr=0.01",
        "run_dir=run",
    )
    model = driftlab.load("run")
    for label in (0, 1):
        for guidance in (1.0, 1.5):
            median = np.median(model.sample(200, label=label, guidance=guidance), axis=0)
            assert np.all(np.abs(median - centres[label]) < 0.3 * np.abs(centres[1] - centres[0]))


@pytest.mark.parametrize(
    "option",
    [
        f"method/{group}={name}"
        for group in ("path", "target", "times", "weighting")
        for name in choices(f"method/{group}")
    ]
    + [f"method/base={name}" for name in ("annulus", "moons", "gaussians")]
    + ["data=moons", "data=gaussians", "optim=adam"],
)
def test_every_choice_trains_and_samples(option):
    train(*SPIRAL, option, "trainer.max_steps=3", "run_dir=run")
    drawn = driftlab.load("run/model.safetensors").sample(5)
    assert drawn.shape == (5, 2) and np.isfinite(drawn).all()


def test_a_users_curved_path_carries_an_annulus_to_the_spiral(capsys):
    curved = ["method.path._target_=oracles.Arc", "~method.path.sigma_min", "method/base=annulus"]
    train(
        *SPIRAL, *curved, "model.width=64", "trainer.max_steps=500", "optim.lr=0.01", "run_dir=run"
    )
    assert "trust=oracles" in refusal(sample, "ckpt=run", capsys=capsys)
    sample("ckpt=run", "trust=oracles", "num_samples=500", "run_dir=drawn")
    real = driftlab.data.spiral(500, seed=1).items
    assert wasserstein_distance(torch.tensor(samples("drawn")), torch.tensor(real)) < 0.13
    assert "not of the form" in refusal(
        sample, "ckpt=run", "trust=oracles", "sampler=ddim", capsys=capsys
    )


def test_evaluation_does_not_change_the_weights():
    common = [*DIGITS, "model.dropout=0.2", "trainer.max_steps=6", "sampler.steps=2"]
    looks = [
        "preview.num_samples=4",
        "preview.every=2",
        "held_out.num_items=12",
        "held_out.every=2",
    ]
    scores = [
        "metrics=pixel",
        "score_every=3",
        "metrics.num_samples=8",
        "metrics.periodic_samples=8",
    ]
    train(*common, "run_dir=plain")
    train(*common, *looks, *scores, "trainer.micro_batch_size=null", "run_dir=watched")
    assert_identical("plain", "watched")
    assert [int(row["step"]) for row in rows("watched") if row["eval/fd_pixel_8"]] == [3, 6]


def test_ema_is_the_power_weighted_mean_under_accumulation_and_bf16():
    options = [
        "trainer.micro_batch_size=5",
        "trainer.precision=bf16",
        "checkpoint.every_steps=1",
        "checkpoint.keep=9",
    ]
    train(*DIGITS, *options, "ema.power=2", "trainer.max_steps=5", "run_dir=run")
    history = [state("run", f"step-{step:07d}.ckpt")["weights"] for step in range(1, 6)]
    for name, value in load_file("run/model.safetensors").items():
        expected = sum(
            (i**3 - (i - 1) ** 3) / 5**3 * weights[name] for i, weights in enumerate(history, 1)
        )
        assert value.dtype == torch.float32
        torch.testing.assert_close(value, expected)


def test_after_a_short_run_the_ema_is_as_good_as_the_raw_weights(trained):
    run = trained(*SPIRAL, "trainer.max_steps=100")
    for weights in ("ema", "raw"):
        sample(
            f"ckpt={run}",
            f"weights={weights}",
            "metrics=pixel",
            "num_samples=400",
            f"run_dir={weights}",
        )
    assert 0 < summary("ema")["w1_400"] < 1.1 * summary("raw")["w1_400"]
    assert not np.array_equal(samples("ema"), samples("raw"))


def test_rescoring_best_gives_its_recorded_score():
    scores = [
        "metrics=pixel",
        "score_every=5",
        "metrics.periodic_samples=100",
        "metrics.num_samples=50",
    ]
    train(*SPIRAL, *scores, "trainer.max_steps=20", "run_dir=run")
    best = json.loads(Path("run/checkpoints/best.json").read_text())
    assert best["objective"] == min(float(row["eval/w1_100"]) for row in rows("run"))
    assert state("run")["step"] == 20 and state("run", "best.ckpt")["step"] == best["step"]
    sample("ckpt=run/checkpoints/best.ckpt", "metrics=pixel", "num_samples=100", "run_dir=again")
    assert {name: summary("again")[name] for name in best["values"]} == pytest.approx(
        best["values"]
    )


def test_periodic_evaluation_takes_a_small_share_by_default():
    train(
        *SPIRAL,
        "metrics=pixel",
        "metrics.num_samples=9",
        "metrics.periodic_samples=100",
        "trainer.max_steps=400",
        "run_dir=run",
    )
    evaluations = sum(bool(row["eval/w1_100"]) for row in rows("run"))
    assert 0 < evaluations * 100 * 20 < 0.04 * (400 * 256 * 3)


def test_a_non_finite_loss_names_the_step_and_keeps_the_last_good_checkpoint(capsys, monkeypatch):
    from driftlab.objectives import FlowMatching

    loss = FlowMatching.loss
    monkeypatch.setattr(
        FlowMatching,
        "loss",
        lambda self, *a: loss(self, *a) * (torch.nan if self.global_step == 6 else 1),
    )
    assert "at step 7" in refusal(
        train, *SPIRAL, "checkpoint.every_steps=5", "run_dir=run", capsys=capsys
    )
    assert state("run")["step"] == 5
    assert all(value.isfinite().all() for value in state("run")["weights"].values())


def test_init_starts_from_the_weights_and_method_of_a_run_on_other_data(trained):
    source = trained(*DIGITS, "method=ddpm")
    np.savez("other.npz", x=np.zeros((9, 8, 8), np.uint8), y=np.arange(9) % 3)
    other = ["data=array", "data.path=other.npz", "data.conditional=true"]
    train(*QUIET, f"init={source}", *other, "optim.lr=1e-12", "trainer.max_steps=1", "run_dir=run")
    assert yaml.safe_load(Path("run/config.yaml").read_text())["method"]["name"] == "ddpm"
    tuned = state("run")["ema"]
    assert tuned.pop("conditioning.classes.weight").shape[0] == 4
    torch.testing.assert_close(tuned, dict(state(source)["ema"]))


def test_init_takes_a_chosen_group_as_it_is_or_refuses_it(trained, capsys):
    train(*QUIET, f"init={trained(*SPIRAL)}", "optim=adam", "trainer.max_steps=1", "run_dir=run")
    assert float(rows("run")[0]["train/lr"]) == 2e-4
    assert "method=" in refusal(train, "init=run", "method/target=noise", capsys=capsys)


@pytest.mark.parametrize(
    "experiment",
    [name for name in choices("experiment") if "latent" not in name and "256" not in name],
)
def test_a_recipe_runs_with_any_sampler(experiment):
    train(
        f"experiment={experiment}",
        "data=digits",
        *QUIET,
        "model.channels=8",
        "sampler=ddim",
        "trainer.max_steps=1",
        "run_dir=run",
    )
    assert summary("run")["step"] == 1
    assert summary("run")["precision"] == "32" or experiment in ("cifar10_fast", "quick")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["trainer.max_step=3"], "max_step"),
        (["method=cmf"], "cmf"),
        (["+trainer.gradient_clip_val=1"], "optim.clip_norm"),
        (["+trainer.profile=simple"], "not an option"),
        (["+trainer.strategy=fsdp"], "whole weights"),
        (["+logger.tgas=[a]"], "tgas"),
        (["~callbacks.checkpoint"], "resuming"),
        (["checkpoint.keep=-1"], "keep must be"),
        (["+sed=1"], "not an option"),
        (["+model.chanels=8"], "chanels"),
        (["data.batch_size=0"], "data.batch_size must be"),
        (["optim.betas=0.9"], "optim.betas must be"),
        (["optim.lr=fast"], "optim.lr must be"),
        (["trainer.precision=16"], "trainer.precision must be"),
        (["model=mlp"], "takes vectors"),
        (["data=spiral", "model=tiny"], "model=mlp"),
        (["data=spiral", "metrics=fid"], "images only"),
        (["data=folder"], "data.path"),
        (["data=array", "data.path=absent.npy"], "absent.npy"),
        (["data.path=photos"], "data=folder"),
        (["method=otcfm", "sampler=ddpm"], "coupling"),
        (["method/base=annulus", "metrics=nll"], "density"),
        (["method/base=moons"], "vectors"),
        (["method=reflow"], "init="),
        (["sampler.grid=even"], "karras"),
        (["resume=absent"], "absent"),
        (["init=absent"], "absent"),
        (["metrics=fid", "metrics.weights=absent.pth"], "absent.pth"),
    ],
)
def test_a_mistake_gets_a_short_message_and_leaves_nothing(options, cause, capsys):
    message = refusal(train, *options, capsys=capsys)
    assert cause in message and len(message) < 1500
    assert not Path("outputs").exists()


def test_a_new_run_never_overwrites_an_old_one(capsys):
    for _ in range(2):
        train(*SPIRAL, "trainer.max_steps=1")
    first, _ = Path("outputs/train").iterdir()
    before = (first / "checkpoints/last.ckpt").read_bytes()
    assert "resume=" in refusal(train, *SPIRAL, f"run_dir={first}", capsys=capsys)
    assert "already holds" in refusal(sample, f"ckpt={first}", f"run_dir={first}", capsys=capsys)
    assert (first / "checkpoints/last.ckpt").read_bytes() == before


@pytest.mark.parametrize("command", [train, sample])
def test_the_quick_help_is_hydras_own(command, capsys):
    command("--help")
    quick = capsys.readouterr().out
    with pytest.raises(SystemExit):
        command("--help", "seed=0")
    assert "method/path: " in quick and quick == capsys.readouterr().out


def test_help_and_config_errors_do_not_import_torch():
    for argument in ("--help", "seed=x"):
        output = start("train.py", argument, launcher=["-X", "importtime"]).communicate()[0]
        assert "hydra" in output and " torch\n" not in output


@pytest.mark.parametrize("experiment", ["photos256", "imagenet_latents"])
def test_a_preset_for_large_pictures_runs_at_a_small_size(experiment):
    Path("photos/class").mkdir(parents=True)
    Path("photos/other").mkdir()
    for name in ("class", "other"):
        Image.new("RGB", (9, 9), "red").save(f"photos/{name}/a.png")
    small = ["data=folder", "data.path=photos", "data.size=8", "space=data", "model.width=16"]
    train(
        f"experiment={experiment}",
        *small,
        *QUIET,
        "data.batch_size=2",
        "trainer.max_steps=1",
        "run_dir=run",
    )
    assert summary("run")["step"] == 1
