"""The CUDA route, on a pretend GPU."""

import lightning
import numpy as np
import pretend_cuda
import pytest
import torch
from running import DIGITS, SMALL_UNET, SPIRAL, sample, samples, state, summary, train

import driftlab
from driftlab.objectives import FlowMatching


@pytest.fixture(autouse=True)
def on_pretend_gpu():
    with pretend_cuda.pretend_cuda():
        yield


class Waits(lightning.Callback):
    """Of the training thread, from step 2 to step 6."""

    def on_train_batch_start(self, trainer, *_):
        if trainer.global_step == 2:
            pretend_cuda.waits.clear()
        if trainer.global_step == 6:
            Waits.counted = dict(pretend_cuda.waits)


WATCHED = ["+callbacks.waits._target_=test_pretend_cuda.Waits", "trainer.max_steps=7"]


def test_the_main_jobs_whole_route(inception_weights, small_cifar10):
    options = [*SMALL_UNET, "data.batch_size=2", "sampler.steps=1", "preview.num_samples=1"]
    scores = [f"metrics.weights={inception_weights}", "metrics.num_samples=2", "score_every=2"]
    options += ["metrics.periodic_samples=2", "metrics.num_reference=2", "logger=csv"]
    train("method=cfm", "data=cifar10", *options, *scores, "trainer.max_steps=2", "run_dir=run")
    train("resume=run", "trainer.max_steps=3", "metrics=pixel", "held_out.every=1")
    assert state("run")["step"] == 3 and summary("run")["hardware"]["device"] == "Pretend GPU"
    sample("ckpt=run/model.safetensors", "num_samples=2", "metrics=pixel", "run_dir=drawn")
    assert samples("drawn").shape == (2, 32, 32, 3)


@pytest.mark.parametrize(
    "method", ["ddpm", "ddpm_prev", "edm", "cfm", "otcfm", "consistency", "meanflow", "sbcfm"]
)
def test_a_step_never_waits_for_the_gpu(method):
    options = [*DIGITS, "data.conditional=true", "data.flip=true", "model.dropout=0.1"]
    if method == "consistency":
        train(*options, "trainer.max_steps=1", "run_dir=base")
        options.append("init=base")
    train(*options, f"method={method}", *WATCHED)
    assert Waits.counted == {}


def test_a_planted_read_and_a_tensor_left_on_the_host_are_both_caught(monkeypatch, capsys):
    loss = FlowMatching.loss
    monkeypatch.setattr(FlowMatching, "loss", lambda *a: (v := loss(*a)) + v.mean().item())
    train(*SPIRAL, *WATCHED)
    assert Waits.counted == {"item": 4}
    monkeypatch.setattr(FlowMatching, "loss", lambda *a: loss(*a) + torch.ones(256))
    with pytest.raises(SystemExit):
        train(*SPIRAL, *WATCHED)
    assert "mixes the GPU and the host" in capsys.readouterr().err


def test_every_sampler_and_likelihood_and_reflow():
    train(*DIGITS, "data.conditional=true", "data.size=4", "trainer.max_steps=1", "run_dir=run")
    model = driftlab.load("run")
    for name in ("ddpm", "ddim", "euler", "heun", "dopri5", "sde", "dpmpp", "unipc", "fitted"):
        steps = [] if name == "dopri5" else ["sampler.steps=2"]
        if name == "fitted":
            train(*SPIRAL, "data.conditional=true", "trainer.max_steps=1", "run_dir=points")
        ckpt = "ckpt=points" if name == "fitted" else "ckpt=run"
        sample(ckpt, f"sampler={name}", *steps, "guidance=2", "num_samples=2", f"run_dir={name}")
        assert len(samples(name)) == 2
    items = model.sample(1, "euler")
    assert np.isfinite(model.log_likelihood(items, tolerance=1e-2)).all()
    assert model.invert(items, tolerance=1e-2).shape == (1, 1, 4, 4)
    train("method=reflow", "init=points", "method.coupling.count=9", "logger=csv", *WATCHED)
    assert Waits.counted == {}
