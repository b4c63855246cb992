import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from diffusers import DDPMPipeline, DDPMScheduler, DiffusionPipeline, UNet2DModel
from running import QUIET, SPIRAL, export, refusal, train

import driftlab
from driftlab import samplers

UNET = [
    *QUIET,
    "data.batch_size=4",
    "model.channels=16",
    "model.multipliers=[1,2]",
    "optim.lr=0.02",
]


def assert_same_samples(run):
    export(run, "pipeline")
    pipeline = DiffusionPipeline.from_pretrained("pipeline")
    options = {"batch_size": 3, "num_inference_steps": 5, "output_type": "np"}
    theirs = 255 * pipeline(generator=torch.Generator().manual_seed(1), **options).images
    noise = torch.randn(3, 1, 8, 8, generator=torch.Generator().manual_seed(1)).numpy()
    sampler = samplers.DDIM(steps=5, grid="uniform", clip=False)
    if isinstance(pipeline, DDPMPipeline):
        sampler = samplers.Euler(grid=pipeline.scheduler.sigmas.tolist(), clip=False)
    ours = driftlab.load(run, precision="32").sample(3, sampler, noise=noise)
    assert ours.std() > 10
    np.testing.assert_allclose(theirs, ours, atol=0.7)


@pytest.mark.parametrize(
    "options",
    [
        ["method=ddpm"],
        ["method=ddpm_x0", "+method.target.preconditioned=true"],
        ["method=cfm", "model.attention_levels=[1]", "model.blocks=2"],
    ],
)
def test_diffusers_draws_our_samples_from_the_same_noise(options, trained):
    assert_same_samples(trained(*UNET, *options))


@pytest.mark.parametrize("options", [[], ["method=cfm"]])
def test_a_fine_tuned_pipeline_goes_back_to_diffusers(options):
    blocks = {"down_block_types": ["DownBlock2D"], "up_block_types": ["UpBlock2D"]}
    unet = UNet2DModel(8, 1, 1, block_out_channels=[8], norm_num_groups=4, **blocks)
    DDPMPipeline(unet, DDPMScheduler(prediction_type="v_prediction")).save_pretrained("hub")
    train("init=hub", "data=digits", *QUIET, *options, "trainer.max_steps=2", "run_dir=run")
    assert_same_samples("run")


def test_the_model_cards_example_runs_with_no_driftlab(trained):
    export(trained(*UNET, "method=ddpm"), "PATH_OR_HUB_ID")
    example = Path("PATH_OR_HUB_ID/README.md").read_text().split("```")[1].removeprefix("python")
    subprocess.run(
        [sys.executable, "-c", f"import sys; sys.modules['driftlab'] = None{example}"], check=True
    )
    assert Path("sample.png").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (SPIRAL, "measurements"),
        ([*UNET, "method=edm"], "VarianceExploding path"),
        ([*UNET, "method=cfm_vp"], "Velocity on DDPM's path"),
        ([*UNET, "method=meanflow"], "meanflow"),
        ([*UNET, "data.conditional=true"], "classes"),
        ([*UNET, "model.equal_groups=false"], "equal_groups"),
        ([*UNET, "model.time_scale=40"], "time_scale"),
        ([*QUIET, "model=transformer", "model.depth=1"], "Transformer"),
    ],
)
def test_what_diffusers_cannot_express_is_refused_by_name(options, cause, trained, capsys):
    assert cause in refusal(export, trained(*options, "trainer.max_steps=1"), "out", capsys=capsys)
    assert not Path("out").exists()


def test_a_folder_in_use_is_left_alone(capsys):
    Path("notes.txt").write_text("mine")
    assert "in use" in refusal(export, "any", ".", capsys=capsys)
