"""Train, sample and compare diffusion and flow-matching models."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from driftlab.model import Model

__version__ = "0.1.0"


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
    # Imported here so that `import driftlab`, and with it `--help`, does not wait for torch.
    from driftlab.hardware import choose_device
    from driftlab.runs.building import restore_model
    from driftlab.runs.formats import read_stored

    stored = read_stored(str(ckpt), [trust] if isinstance(trust, str) else trust, weights)
    return restore_model(stored, choose_device(device), precision)
