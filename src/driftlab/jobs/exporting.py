"""A model as a diffusers pipeline, which samples with no driftlab installed."""

import importlib.util
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from jinja2 import Template

from driftlab import process
from driftlab.inference.model import Model
from driftlab.jobs.building import restore_model
from driftlab.networks.as_diffusers import as_unet_2d
from driftlab.reports.results import is_copying
from driftlab.runtime.console import console
from driftlab.runtime.errors import DriftlabError, require
from driftlab.runtime.files import UNFINISHED
from driftlab.storage.directory import RunDirectory
from driftlab.storage.formats import read_model

PREDICTIONS = {process.Noise: "epsilon", process.Data: "sample", process.V: "v_prediction"}
FLOW_TIMESTEPS = 1000


def export_pipeline(ckpt: str, folder: Path, weights: str, trust: Sequence[str]) -> None:
    require(
        importlib.util.find_spec("diffusers"), "Exporting needs diffusers: pip install diffusers"
    )
    is_free = not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))
    require(is_free, f"{folder} is in use. Choose a new folder.")
    saved = read_model(ckpt, trust, weights)
    model = restore_model(saved, torch.device("cpu"), "32")
    try:
        pipeline = _pipeline(model)
    except DriftlabError as reason:
        raise DriftlabError(f"{ckpt} cannot be exported to diffusers: {reason}.") from None

    run = RunDirectory.holding(Path(ckpt))
    summary = run.summary_at(saved.header.step) if run and weights == "ema" else {}
    card = Template(Path(__file__).with_name("model_card.md.jinja").read_text(encoding="utf-8"))
    text = card.render(
        method=saved.header.config["method"]["name"],
        step=saved.header.step,
        shape=model.space.shape,
        scheduler=type(pipeline.scheduler).__name__,
        summary=summary,
        copies=is_copying(summary),
    )
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(UNFINISHED, dir=folder.parent) as scratch:
        pipeline.save_pretrained(whole := Path(scratch, "pipeline"))
        (whole / "README.md").write_text(f"{text}\n", encoding="utf-8")
        for file in whole.rglob("*.safetensors"):  # which that library makes private
            shutil.copymode(whole / "README.md", file)
        whole.replace(folder)
    console.print(f"Pipeline: {folder}. Its README.md shows how to sample from it.")
    if is_copying(summary):
        console.print("This model COPIES its training data, so sharing it shares that data.")


def _pipeline(model: Model) -> Any:
    import diffusers

    method, space = model.method, model.space
    for holds, reason in (
        (space.plain is space, "it works in latents"),
        (space.is_bounded, "its pipelines give pictures, and this model gives measurements"),
        (not (model.class_names or model.conditions.spaces), "it takes classes or conditions"),
        (isinstance(method.base, process.Gaussian), "its base is not Gaussian noise"),
        (
            not (method.jumps or method.span_every),
            "it learns jumps, as consistency and meanflow do",
        ),
    ):
        require(holds, reason)
    library: Any = diffusers
    if isinstance(method.path, process.VariancePreserving):
        return library.DDIMPipeline(*_diffusion(model, len(method.path.cubics), library))
    is_straight = isinstance(method.path, process.Linear | process.Bridge)
    require(
        is_straight and not getattr(method.path, "sigma_min", 0),
        f"none of its schedulers follows this {type(method.path).__name__} path",
    )
    require(
        isinstance(method.target, process.Velocity) and not method.target.preconditioned,
        "on a straight path its scheduler takes a plain velocity only",
    )
    timesteps = torch.arange(FLOW_TIMESTEPS + 1)
    unet = as_unet_2d(model.network, space.shape, timesteps, timesteps / FLOW_TIMESTEPS)
    return library.DDPMPipeline(unet, library.FlowMatchEulerDiscreteScheduler(FLOW_TIMESTEPS))


def _diffusion(model: Model, length: int, diffusers: Any) -> tuple[Any, Any]:
    denoiser, timesteps = model.denoiser, torch.arange(length)
    times = (timesteps + 1).double() / length
    unet = as_unet_2d(model.network, model.space.shape, timesteps, times)
    prediction = PREDICTIONS.get(type(denoiser.target))
    if denoiser.preconditioned:  # on this path, the network then gives v or -v for any target
        require(denoiser.data_std == 1, "it is preconditioned with a method.data_std other than 1")
        prediction = "v_prediction"
        for parameter in unet.conv_out.parameters():
            parameter.data *= float(denoiser.determinant(times[length // 2]).sign())
    require(prediction, f"its schedulers take no {type(denoiser.target).__name__} on DDPM's path")
    abar = denoiser.affine_path.schedule(torch.cat([times.new_zeros(1), times])).alpha ** 2
    return unet, diffusers.DDIMScheduler(
        num_train_timesteps=length,
        trained_betas=(1 - abar[1:] / abar[:-1]).tolist(),
        prediction_type=prediction,
        clip_sample=False,
        timestep_spacing="trailing",
    )
