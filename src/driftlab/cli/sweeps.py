"""A multirun's bookkeeping: each job's record, skipping what is done, and the closing report."""

import math
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf

from driftlab.cli.overrides import key_of
from driftlab.jobs.job import Job
from driftlab.runtime import signals
from driftlab.runtime.files import read_json, write_json
from driftlab.storage.directory import RunDirectory
from driftlab.storage.migrations import FORMAT_VERSION, migrated_overrides

RECORDS = ".jobs"  # one file for each job of the latest launch


def _value(override: str) -> str:
    parsed = OverridesParser.create().parse_override(override)
    return parsed.value() if isinstance(parsed.value(), str) else parsed.get_value_string()  # type: ignore[return-value]


def run_cell(job: Job, settings: Any, run: Callable[[Job], tuple[int, str]]) -> float:
    """Run one job of a sweep, and return what a sweeper should minimise."""
    sweep = Path(settings.sweep.dir).absolute()
    swept = read_json(sweep / "sweep.json")["swept"]
    differences = {key: _value(job.overrides[key]) for key in swept if key in job.overrides}
    job.sweep = sweep.name
    job.name = ", ".join(f"{key}={value}" for key, value in differences.items()) or None
    directory = RunDirectory(job.config.get("resume") or settings.runtime.output_dir)
    job.config["run_dir"] = None if job.config.get("resume") else str(directory.path)
    job.overrides.pop("run_dir", None)

    code, reason = _run_unless_another_job(job, directory, run)
    record = {
        "settings": differences,
        "directory": str(directory.path),
        "reason": reason if code else None,
    }
    write_json(sweep / RECORDS / f"{settings.job.num}.json", record)
    if signals.stop_requested():
        print(
            f"Stopped. To continue, repeat the command with run_dir={RunDirectory(sweep).quoted}",
            file=sys.stderr,
        )
        sys.exit(signals.exit_code())
    if code:
        print(f"Job {settings.job.num} failed: {reason}", file=sys.stderr)
        return math.inf
    summary = read_json(directory.summary)
    values = (summary.get(name) for name in [*summary["scores"][:1], "held_out_loss", "loss"])
    return next((value for value in values if value is not None), math.inf)


def _run_unless_another_job(
    job: Job, directory: RunDirectory, run: Callable[[Job], tuple[int, str]]
) -> tuple[int, str]:
    if job.config["trainer"].get("fast_dev_run"):
        return 1, "trainer.fast_dev_run leaves no result to rank: try one job without -m."
    if job.config.get("resume"):
        return run(job)
    marker = directory.path / ".overrides.json"
    identity = {**job.overrides, "model file": _model_stamp(job.config.get("ckpt"))}
    is_same = marker.exists() and migrated_overrides(read_json(marker)) == identity
    if not (is_same or directory.is_unused()):
        return 1, f"{directory.path} holds a job with other settings, or of an earlier model."
    write_json(marker, identity)
    return run(job)


def _model_stamp(ckpt: str | None) -> int | None:
    """Changes when the model that a job samples from is trained further."""
    files = [RunDirectory(ckpt).last_checkpoint, Path(ckpt)] if ckpt else []
    return next((file.stat().st_mtime_ns for file in files if file.is_file()), None)


class Sweep(Callback):
    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        parsed = OverridesParser.create().parse_overrides(list(config.hydra.overrides.task))
        swept = [
            key_of(str(override.input_line)) for override in parsed if override.is_sweep_override()
        ]
        swept += map(key_of, config.hydra.sweeper.get("params") or {})
        self.directory = Path(config.hydra.sweep.dir).absolute()
        shutil.rmtree(self.directory / RECORDS, ignore_errors=True)
        write_json(
            self.directory / "sweep.json", {"format_version": FORMAT_VERSION, "swept": swept}
        )

    def on_multirun_end(self, config: DictConfig, **_: Any) -> None:
        from driftlab.jobs.loggers import log_report  # slow to import
        from driftlab.reports.report import write_report  # slow to import
        from driftlab.reports.results import Result

        files = sorted((self.directory / RECORDS).glob("*.json"), key=lambda file: int(file.stem))
        records = [read_json(file) for file in files]
        try:
            logger: Any = OmegaConf.to_container(config.logger, resolve=True)
            results = [Result.read(**record) for record in records]
            log_report(logger, self.directory, write_report(self.directory, results))
        except Exception as error:  # Hydra would turn it into a warning, and exit with 0
            sys.exit(f"The sweep's report is not complete: {error}")
        if failures := sum(record["reason"] is not None for record in records):
            sys.exit(f"{failures} of {len(records)} jobs failed.")
