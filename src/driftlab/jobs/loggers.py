"""The loggers of a run or of a sweep's report."""

from pathlib import Path
from typing import Any

from lightning.pytorch.loggers import Logger

from driftlab.jobs.instantiation import build
from driftlab.jobs.starting import Start
from driftlab.loggers import Csv, shielded
from driftlab.runtime.errors import require
from driftlab.storage.config_tree import Config


def loggers_of(start: Start) -> list[Any]:
    """The chosen logger first, and the one of metrics.csv last."""
    place: dict[str, Any] = {"save_dir": str(start.run.path), "first_step": start.step}
    identity = {key: start.config["run"][key] for key in ("id", "name", "group")}
    chosen = build(start.config["logger"], "logger", place | identity)
    require(isinstance(chosen, Logger), "logger._target_ must be a Lightning logger.")
    return list(map(shielded, [chosen] if isinstance(chosen, Csv) else [chosen, Csv(**place)]))


def log_sweep_table(node: Config, sweep: Path, columns: list[str], rows: list[list[Any]]) -> None:
    offered = {"save_dir": str(sweep), "name": "results", "group": sweep.name, "job_type": "report"}
    logger = shielded(build(node, "logger", offered))
    if hasattr(logger, "log_table"):
        logger.log_table("eval/results", columns, rows)
        logger.finalize("success")
