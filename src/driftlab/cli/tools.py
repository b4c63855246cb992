"""driftlab-report and driftlab-export. They take finished runs, and so have no config."""

import argparse
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from driftlab.runtime.errors import DriftlabError
from driftlab.storage.directory import RunDirectory


@contextmanager
def _short_errors() -> Iterator[None]:
    try:
        yield
    except (DriftlabError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)


def report() -> None:
    parser = argparse.ArgumentParser(description="Compare finished runs, as a sweep's report does.")
    parser.add_argument("runs", nargs="+", type=Path, help="runs, or folders with runs in them")
    parser.add_argument("--out", type=Path, help="by default, a new folder under outputs/")
    parser.add_argument("--wandb", metavar="PROJECT", help="send the report to W&B too")
    options = parser.parse_args()
    from driftlab.reports.report import write_report  # slow to import
    from driftlab.reports.results import results_under

    with _short_errors():
        folder = options.out or RunDirectory.new("report", "report").path
        written = write_report(folder, results_under(options.runs))
        if options.wandb:
            from driftlab.jobs.instantiation import choice
            from driftlab.jobs.loggers import log_report  # slow to import

            log_report(choice("logger", "wandb") | {"project": options.wandb}, folder, written)


def export() -> None:
    parser = argparse.ArgumentParser(description="Write a model as a diffusers pipeline.")
    parser.add_argument("ckpt", help="a run directory, a checkpoint or an exported model")
    parser.add_argument("folder", type=Path, help="a new folder for the pipeline")
    parser.add_argument("--weights", choices=["ema", "raw"], default="ema")
    parser.add_argument("--trust", action="append", default=[], metavar="MODULE")
    options = parser.parse_args()
    from driftlab.jobs.exporting import export_pipeline  # slow to import

    sys.path.append(os.getcwd())  # where a user's own components are found
    with _short_errors():
        export_pipeline(**vars(options))
