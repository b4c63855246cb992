"""Train, sample and compare diffusion and flow-matching models."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from driftlab.runtime.errors import DriftlabError
from driftlab.runtime.version import __version__

if TYPE_CHECKING:
    from driftlab.inference.model import Model


def load(
    ckpt: str | os.PathLike[str],
    weights: str = "ema",
    device: str = "auto",
    precision: str = "auto",
    trust: str | Sequence[str] = (),
) -> "Model":
    """Open a run directory, a checkpoint, an exported model or a diffusers pipeline.

    `device` is "auto", "cpu" or "gpu". `trust` names the modules of your own that it may use.
    """
    from driftlab.jobs.building import load_model  # slow to import, and --help should not wait

    return load_model(
        str(ckpt), weights, device, precision, [trust] if isinstance(trust, str) else trust
    )


def train(*overrides: str, data: Any = None) -> "Model":
    """Run `python train.py OVERRIDES` from Python, and return the trained model.

    `data` is a dataset's name, an array, a dict with the keys of a .npz file, or a torch Dataset.
    """
    from driftlab.cli.from_python import train_and_load  # slow to import

    return train_and_load(overrides, data)
