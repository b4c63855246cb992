"""The loggers of a run or of a sweep's report."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from lightning.pytorch.loggers import Logger

from driftlab.jobs.instantiation import build
from driftlab.jobs.starting import Start
from driftlab.loggers import Csv, shielded
from driftlab.runtime.errors import require
from driftlab.storage.config_tree import Config

if TYPE_CHECKING:  # slow to import, and training does without it
    from driftlab.reports.report import Report


def loggers_of(start: Start) -> list[Any]:
    """The chosen logger first, and the one of metrics.csv last."""
    place: dict[str, Any] = {"save_dir": str(start.run.path), "first_step": start.step}
    identity = {key: start.config["run"][key] for key in ("id", "name", "group")}
    chosen = build(start.config["logger"], "logger", place | identity)
    require(isinstance(chosen, Logger), "logger._target_ must be a Lightning logger.")
    return list(map(shielded, [chosen] if isinstance(chosen, Csv) else [chosen, Csv(**place)]))


def log_report(node: Config, folder: Path, report: "Report") -> None:
    offered = {
        "save_dir": str(folder),
        "name": "results",
        "group": folder.name,
        "job_type": "report",
    }
    logger: Any = shielded(build(node, "logger", offered))
    if hasattr(logger, "log_table"):
        for name, table in report.tables.items():
            logger.log_table(f"eval/{name}", *table)
        if report.charts:
            logger.log_image("eval/charts", list(map(str, report.charts)))
        if report.pictures:
            captions, files = zip(*report.pictures, strict=True)
            logger.log_image("samples/compared", list(map(str, files)), caption=list(captions))
        logger.finalize("success")
