"""Checkpoints and exported models. docs/formats.md describes both."""

import json
import pickle
import re
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from driftlab.errors import DriftlabError, require
from driftlab.files import atomic
from driftlab.runs.components import Config, check_trusted
from driftlab.runs.directory import RunDirectory
from driftlab.runs.pipelines import read_pipeline
from driftlab.runs.stored import Header, Stored

FORMAT_VERSION = 1
HEADER_KEY = "driftlab"
BASE_KEY = "base_points"
NETWORK_PREFIX = "network."
EXPORTED_SECTIONS = ("method", "model", "sampler", "data", "metrics", "optim", "trainer", "seed")


def _encode(header: Header) -> str:
    return json.dumps({"format_version": FORMAT_VERSION, **asdict(header)})


def _decode(text: str, path: Path) -> Header:
    fields = json.loads(text)
    version = fields.pop("format_version")
    require(
        version == FORMAT_VERSION,
        f"{path} has format version {version}, which needs a later driftlab.",
    )
    return Header(**fields)


def checkpoint_extras(header: Header, base_points: Tensor | None, step: int) -> dict[str, Any]:
    """What we add to Lightning's checkpoint."""
    return {HEADER_KEY: _encode(replace(header, step=step)), BASE_KEY: base_points}


def write_export(path: Path, stored: Stored) -> None:
    tensors = {NETWORK_PREFIX + name: value for name, value in stored.weights.items()}
    if stored.base_points is not None:
        tensors[BASE_KEY] = stored.base_points
    config: Config = {name: stored.header.config[name] for name in EXPORTED_SECTIONS}
    config["run"] = {"name": stored.header.config["run"]["name"]}
    plain = {
        name: value.cpu().clone(memory_format=torch.contiguous_format)
        for name, value in tensors.items()
    }
    with atomic(path) as temporary:
        save_file(plain, temporary, {HEADER_KEY: _encode(replace(stored.header, config=config))})


def _read_export(path: Path, weights: str) -> Stored:
    require(weights == "ema", f"{path} holds EMA weights only. Raw ones are in the checkpoints.")
    with safe_open(path, "pt") as file:
        header = _decode(file.metadata()[HEADER_KEY], path)
        tensors = {name.removeprefix(NETWORK_PREFIX): file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    base_points = tensors.pop(BASE_KEY, None)
    return Stored(header, tensors, base_points)


def _read_checkpoint(path: Path, weights: str) -> Stored:
    checkpoint = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    header = _decode(checkpoint[HEADER_KEY], path)
    raw = {
        name.removeprefix(NETWORK_PREFIX): value for name, value in checkpoint["state_dict"].items()
    }
    tensors = checkpoint["callbacks"]["EMA"] if weights == "ema" else raw
    return Stored(header, tensors, checkpoint[BASE_KEY])


def read_stored(ckpt: str, trust: Sequence[str] = (), weights: str = "ema") -> Stored:
    """Anything that `ckpt=` takes. Nothing in it is run, and its config is safe to build."""
    require(weights in ("ema", "raw"), f"weights is ema or raw, not {weights}.")
    path = Path(ckpt).expanduser()
    is_hub_id = re.fullmatch(r"\w[\w.-]*/[\w.-]+", ckpt) and not Path(ckpt).parent.exists()
    if (path / "model_index.json").exists() or (
        is_hub_id and path.suffix not in (".ckpt", ".safetensors")
    ):
        require(weights == "ema", "A diffusers pipeline has one set of weights: leave weights out.")
        stored = read_pipeline(str(path))
    else:
        stored = _read_file(_file_in(path), weights)
    check_trusted(stored.header.config, trust, ckpt)
    return stored


def _file_in(path: Path) -> Path:
    require(path.exists(), f"There is no checkpoint or run directory at {path}.")
    if path.is_file():
        return path
    run = RunDirectory(path)
    for file in (run.last_checkpoint, run.export):
        if file.exists():
            return file
    raise DriftlabError(f"{path} holds neither checkpoints/last.ckpt nor model.safetensors.")


def _read_file(path: Path, weights: str) -> Stored:
    try:
        return (_read_export if path.suffix == ".safetensors" else _read_checkpoint)(path, weights)
    except (DriftlabError, PermissionError):
        raise
    except pickle.UnpicklingError as error:
        message = f"{path} is not a driftlab model, or holds more than weights: refused."
        raise DriftlabError(message) from error
    except (OSError, RuntimeError, LookupError, TypeError, ValueError, SafetensorError) as error:
        raise DriftlabError(f"{path} is damaged, or is not a driftlab model.") from error
