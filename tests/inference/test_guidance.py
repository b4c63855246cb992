import numpy as np
import pytest
import torch
from oracles import gaussian
from running import SPIRAL, refusal, sample, samples, summary

import driftlab
from driftlab import process


def test_guidance_extrapolates_within_its_interval_alone():
    strong, weak = (process.ExactDenoiser(gaussian(std), process.Linear()) for std in (0.5, 1.0))
    guided, x = process.Guided(strong, weak, 3, (0.2, 0.6)), torch.randn(5, 1)
    torch.testing.assert_close(
        guided.velocity(x, 0.4), 3 * strong.velocity(x, 0.4) - 2 * weak.velocity(x, 0.4)
    )
    assert guided.velocity(x, 0.7).equal(strong.velocity(x, 0.7))


def test_a_run_with_no_classes_is_guided_by_its_early_self_whose_calls_count(trained, capsys):
    run, options = (
        trained(*SPIRAL),
        ["sampler=euler", "sampler.steps=10", "num_samples=4", "guidance=2"],
    )
    sample(f"ckpt={run}", *options, "guidance_interval=[0.25,0.65]", "run_dir=run")
    assert summary("run")["nfe"] == 14
    model, guide = driftlab.load(run), driftlab.load(run / "guide.safetensors")
    euler = driftlab.samplers.Euler(steps=10)
    drawn = model.sample(4, euler, guidance=2, guide=guide, guidance_interval=(0.25, 0.65))
    assert np.array_equal(samples("run"), drawn) and not np.allclose(drawn, model.sample(4, euler))
    assert model.sample(4, euler, guidance=2, guide=model) == pytest.approx(model.sample(4, euler))
    other = trained(*SPIRAL, "data.conditional=true")
    assert "guide must have" in refusal(
        sample, f"ckpt={run}", *options, f"guide={other}", capsys=capsys
    )
