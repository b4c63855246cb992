"""An unconditional pixel-space diffusers pipeline, read as one of our own models."""

from pathlib import Path
from typing import Any

from driftlab.runtime.errors import DriftlabError, require
from driftlab.runtime.files import read_json
from driftlab.storage.saved_model import Header, SavedModel

# The schedulers that describe a variance-preserving path by a table of betas.
SCHEDULERS = [f"{name}Scheduler" for name in ("DDPM", "DDIM", "PNDM", "DPMSolverMultistep",
    "UniPCMultistep", "DPMSolverSinglestep", "DEISMultistep", "EulerDiscrete",
    "EulerAncestralDiscrete", "HeunDiscrete", "LMSDiscrete")]  # fmt: skip
TARGETS = {"epsilon": "Noise", "sample": "Data", "v_prediction": "V"}
# The rates that suit new weights wreck trained ones within a few steps.
FINE_TUNING = {"lr": 2e-5, "muon": False, "warmup_steps": 100, "decay_fraction": 0.2}
UNSUPPORTED_SETTINGS = {
    "rescale_betas_zero_snr": (True,),
    "use_flow_sigmas": (True,),
    "timestep_type": ("continuous",),
    "variance_type": ("learned", "learned_range"),
}


def _config_folder(name: str) -> Path:
    from huggingface_hub import snapshot_download

    if Path(name).is_dir():
        return Path(name)
    try:
        return Path(snapshot_download(name, allow_patterns="*.json"))
    except Exception as error:  # the Hub's client raises many kinds
        raise DriftlabError(
            f"{name} is not a checkpoint or run directory here, and it could not be fetched from "
            f"Hugging Face ({type(error).__name__})."
        ) from error


def _json(path: Path) -> dict[str, Any]:
    require(path.exists(), f"{path.parent} is not a diffusers pipeline: it has no {path.name}.")
    return read_json(path)


def _method(scheduler: dict[str, Any]) -> dict[str, Any]:
    from diffusers import DDPMScheduler

    name = scheduler.get("_class_name")
    require(name in SCHEDULERS, f"driftlab cannot represent the path of {name}.")
    for setting, refused in UNSUPPORTED_SETTINGS.items():
        value = scheduler.get(setting)
        require(value not in refused, f"driftlab cannot represent {name} with {setting}={value}.")
    prediction = scheduler.get(
        "prediction_type", "epsilon" if scheduler.get("predict_epsilon", True) else "sample"
    )
    require(prediction in TARGETS, f"driftlab cannot represent prediction_type={prediction}.")
    table = ("num_train_timesteps", "beta_start", "beta_end", "beta_schedule", "trained_betas")
    try:
        built: Any = DDPMScheduler(**{key: scheduler[key] for key in table if key in scheduler})
    except NotImplementedError as error:
        raise DriftlabError(
            f"driftlab cannot represent beta_schedule={scheduler['beta_schedule']}."
        ) from error
    return {
        "name": "pretrained",
        "objective": {"_target_": "driftlab.objectives.Diffusion"},
        "path": {"_target_": "driftlab.process.VariancePreserving", "betas": built.betas.tolist()},
        "target": {"_target_": f"driftlab.process.{TARGETS[prediction]}"},
    }


def read_pipeline(name: str) -> SavedModel:
    folder = _config_folder(name)
    index = _json(folder / "model_index.json")
    parts = {key: value for key, value in index.items() if not key.startswith("_")}
    require(
        set(parts) == {"unet", "scheduler"} and parts["unet"][1] == "UNet2DModel",
        f"{name} is a {index.get('_class_name')} with {', '.join(parts)}. driftlab takes a "
        "UNet2DModel and a scheduler, with nothing else.",
    )
    try:
        from diffusers import UNet2DModel
    except ImportError as error:
        raise DriftlabError(f"{name} needs diffusers: pip install diffusers") from error

    # Early pipelines keep their parts at the top, and later ones in a folder each.
    nested = (folder / "scheduler").is_dir()
    method = _method(_json((folder / "scheduler" if nested else folder) / "scheduler_config.json"))
    unet = UNet2DModel.from_pretrained(
        name, subfolder="unet" if nested else None, low_cpu_mem_usage=False
    )
    config = {key: value for key, value in unet.config.items() if not key.startswith("_")}
    require(unet.class_embedding is None, f"{name} is class-conditional, which is not supported.")
    require(
        config["in_channels"] == config["out_channels"],
        f"{name} has unequal input and output channels.",
    )
    size = config["sample_size"]
    require(size, f"{name} does not state its sample_size.")
    network = {
        "_target_": "driftlab.networks.pretrained.DiffusersUNet",
        "config": config,
        "timesteps": len(method["path"]["betas"]),
    }
    sampler = {"_target_": "driftlab.samplers.Automatic"}
    shape = [config["in_channels"], *([size, size] if isinstance(size, int) else size)]
    header = Header(
        {"method": method, "model": network, "sampler": sampler, "optim": dict(FINE_TUNING)},
        {"_target_": "driftlab.spaces.ImageSpace", "shape": shape},
    )
    return SavedModel(header, {f"unet.{key}": value for key, value in unet.state_dict().items()})
