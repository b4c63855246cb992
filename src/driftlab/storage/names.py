"""The one table of the names that stored files may use, and the check that they use no other."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from hydra.utils import get_object

from driftlab.runtime.errors import DriftlabError, require
from driftlab.storage.config_tree import Config, leaves

# A wheel holds the configs inside the package, and a checkout at its top.
_PACKAGE = Path(__file__).parents[1]
CONFIGS = (
    _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parents[1] / "configs"
)
# When a component moves, add its old name here.
RENAMED = {
    "driftlab.runs.tracking.Tracker": "driftlab.loggers.Csv",
    "driftlab.runs.tracking.Wandb": "driftlab.loggers.Wandb",
    "driftlab.runs.tracking.TensorBoard": "driftlab.loggers.TensorBoard",
    "driftlab.metrics.sample_quality.fid": "driftlab.metrics.FidQuality",
    "driftlab.metrics.sample_quality.dinov2": "driftlab.metrics.Dinov2Quality",
    "driftlab.metrics.sample_quality.pixel": "driftlab.metrics.PixelQuality",
    "driftlab.metrics.nll.NLL": "driftlab.metrics.NLL",
}
IN_NO_CONFIG = (
    "driftlab.networks.pretrained.DiffusersUNet",
    "driftlab.process.VariancePreserving",
    "driftlab.spaces.ImageSpace",
    "driftlab.spaces.VectorSpace",
    "driftlab.spaces.FieldSpace",
    "driftlab.spaces.LatentSpace",
)


@cache
def stored_names() -> dict[str, str]:
    """From each name to where that component is now. What our configs name is listed."""
    texts = (file.read_text() for file in CONFIGS.glob("*/**/*.yaml"))
    listed = [name for text in texts for name in re.findall(r"_target_: ([\w.]+)", text)]
    return {name: name for name in [*listed, *IN_NO_CONFIG]} | RENAMED


def renamed(node: Any) -> Any:
    """A copy in which every component has today's name."""
    if isinstance(node, list):
        return list(map(renamed, node))
    if not isinstance(node, dict):
        return node
    return {
        key: stored_names().get(str(value), value) if key == "_target_" else renamed(value)
        for key, value in node.items()
    }


def check_trusted(config: Config, trust: Sequence[str], origin: object) -> None:
    """`trust` holds modules, or single components."""

    def is_trusted(name: object) -> bool:
        return any(f"{name}.".startswith(f"{module}.") for module in trust)

    for key, value in leaves(config):
        # An interpolation could read the environment, or put a target together from pieces.
        require("${" not in str(value), f"{origin} holds the interpolation {value}: refused.")
        if key != "_target_" or value in stored_names() or value in trust:
            continue
        require(
            is_trusted(value),
            f"{origin} asks to run {value}, which is not one of driftlab's components. If you "
            f"trust that code, pass trust={str(value).rpartition('.')[0]}",
        )
        try:
            home = getattr(get_object(value), "__module__", None)
        except (ImportError, ValueError) as error:
            raise DriftlabError(f"{origin} needs {value}, which cannot be imported.") from error
        require(
            is_trusted(home), f"{origin} asks to run {value}, which comes from {home}: refused."
        )
