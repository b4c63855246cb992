"""Checkpoints and exported models. docs/formats.md describes both."""

import json
import pickle
import re
import zipfile
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from driftlab.runtime.errors import DriftlabError, require
from driftlab.runtime.files import atomic
from driftlab.storage.config_tree import MISSING, Config, assign
from driftlab.storage.directory import RunDirectory
from driftlab.storage.migrations import FORMAT_VERSION, migrated_header
from driftlab.storage.names import check_trusted
from driftlab.storage.pipelines import read_pipeline
from driftlab.storage.saved_model import Header, SavedModel

HEADER_KEY = "driftlab"
BASE_KEY = "base_points"
NETWORK_PREFIX = "network."
MODEL_SECTIONS = ("method", "model", "space", "sampler", "data", "metrics", "optim", "seed")


def _encode(header: Header) -> str:
    return json.dumps({"format_version": FORMAT_VERSION, **asdict(header)})


def _decode(text: str, path: Path) -> Header:
    return Header(**migrated_header(json.loads(text), path))


def _of_the_model(config: Config) -> Config:
    """Without the settings of logging, saving and devices."""
    kept = {name: config[name] for name in MODEL_SECTIONS if name in config}
    for section, keys in {"trainer": ("precision", "max_steps"), "run": ("name",)}.items():
        if section in config:
            kept[section] = {key: config[section][key] for key in keys}
    return kept


def checkpoint_extras(header: Header, base_points: Tensor | None, step: int) -> dict[str, Any]:
    """What we add to Lightning's checkpoint."""
    return {HEADER_KEY: _encode(replace(header, step=step)), BASE_KEY: base_points}


def write_export(path: Path, saved: SavedModel) -> None:
    tensors = {NETWORK_PREFIX + name: value for name, value in saved.weights.items()}
    if saved.base_points is not None:
        tensors[BASE_KEY] = saved.base_points
    header = replace(saved.header, config=_of_the_model(saved.header.config))
    plain = {
        name: value.cpu().clone(memory_format=torch.contiguous_format)
        for name, value in tensors.items()
    }
    with atomic(path) as temporary:
        save_file(plain, temporary, {HEADER_KEY: _encode(header)})


def _read_export(path: Path, weights: str) -> SavedModel:
    require(weights == "ema", f"{path} holds EMA weights only. Raw ones are in the checkpoints.")
    with safe_open(path, "pt") as file:
        header = _decode(file.metadata()[HEADER_KEY], path)
        tensors = {name.removeprefix(NETWORK_PREFIX): file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    base_points = tensors.pop(BASE_KEY, None)
    return SavedModel(header, tensors, base_points)


def _read_checkpoint(path: Path, weights: str) -> SavedModel:
    checkpoint = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    header = _decode(checkpoint[HEADER_KEY], path)
    raw = {
        name.removeprefix(NETWORK_PREFIX): value
        for name, value in checkpoint["state_dict"].items()
        if name.startswith(NETWORK_PREFIX)
    }
    tensors = checkpoint["callbacks"].get("EMA", raw) if weights == "ema" else raw
    return SavedModel(header, tensors, checkpoint[BASE_KEY], checkpoint.get("has_ended", False))


def read_model(
    ckpt: str, trust: Sequence[str] = (), weights: str = "ema", to_train: bool = False
) -> SavedModel:
    """Anything that `ckpt=` takes. Nothing in it is run, and its config is safe to build."""
    require(weights in ("ema", "raw"), f"weights is ema or raw, not {weights}.")
    path = Path(ckpt).expanduser()
    is_hub_id = re.fullmatch(r"\w[\w.-]*/[\w.-]+", ckpt) and not Path(ckpt).parent.exists()
    if (path / "model_index.json").exists() or (
        is_hub_id and path.suffix not in (".ckpt", ".safetensors")
    ):
        require(weights == "ema", "A diffusers pipeline has one set of weights: leave weights out.")
        saved = read_pipeline(str(path))
    else:
        saved = _read_file(_file_in(path), weights)
    header = saved.header
    header.config = _of_the_model(header.config)
    if not to_train:  # what is never built needs no trust
        assign(header.config, "method.objective", MISSING)
    check_trusted(asdict(header), trust, ckpt)
    return saved


def read_checkpoint(path: Path) -> SavedModel:
    """To resume from, so its checksums are verified. Its config is not yet known to be safe."""
    saved = _read_file(path, "raw")
    with zipfile.ZipFile(path) as archive:
        require(archive.testzip() is None, f"{path} is damaged.")
    return saved


def _file_in(path: Path) -> Path:
    require(path.exists(), f"There is no checkpoint or run directory at {path}.")
    if path.is_file():
        return path
    run = RunDirectory(path)
    for file in (run.last_checkpoint, run.export):
        if file.exists():
            return file
    raise DriftlabError(f"{path} holds neither checkpoints/last.ckpt nor model.safetensors.")


def _read_file(path: Path, weights: str) -> SavedModel:
    try:
        return (_read_export if path.suffix == ".safetensors" else _read_checkpoint)(path, weights)
    except (DriftlabError, PermissionError):
        raise
    except pickle.UnpicklingError as error:
        message = f"{path} is not a driftlab model, or holds more than weights: refused."
        raise DriftlabError(message) from error
    except (
        OSError,
        EOFError,
        RuntimeError,
        LookupError,
        TypeError,
        ValueError,
        SafetensorError,
    ) as error:
        raise DriftlabError(f"{path} is damaged, or is not a driftlab model.") from error
