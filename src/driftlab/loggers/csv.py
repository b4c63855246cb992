"""metrics.csv: one row for each logged step. Every training run has it."""

import csv
import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lightning.pytorch.loggers import Logger
from lightning.pytorch.utilities import rank_zero_only

from driftlab.runtime.errors import DriftlabError
from driftlab.runtime.files import atomic
from driftlab.storage.directory import RunDirectory

Rows = dict[int, dict[str, float]]


def read_rows(path: Path) -> Rows:
    try:
        # What follows the last newline is a row that a kill cut short.
        lines = path.read_text("utf-8-sig").split("\n")[:-1] if path.exists() else []
        return {
            int(row.pop("step")): {name: float(value) for name, value in row.items() if value}
            for row in csv.DictReader(lines)
        }
    except (ValueError, TypeError, KeyError, csv.Error) as error:
        raise DriftlabError(f"{path} is damaged. Mend it or move it away, and resume.") from error


class Csv(Logger):
    """Lightning's CSVLogger starts a new file on a resume, and gives one step several rows."""

    name, version = "", ""

    def __init__(self, save_dir: str = ".", first_step: int = 0) -> None:
        super().__init__()
        self.path = RunDirectory(save_dir).metrics
        # The run is about to write the later rows again.
        earlier = read_rows(self.path) if first_step else {}
        self.rows = {step: row for step, row in earlier.items() if step <= first_step}
        self.columns: list[str] = []
        self.last_row_at = 0  # in bytes

    @property
    def save_dir(self) -> str:
        return str(self.path.parent)

    def log_hyperparams(self, *_: Any, **__: Any) -> None:
        """config.yaml has them."""

    @rank_zero_only
    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        latest = next(reversed(self.rows), 0)
        step = latest if step is None else step + 1
        row = self.rows.setdefault(step, {})
        row.update(metrics)
        columns, self.columns = self.columns, []  # a write that fails is followed by a whole one
        if step < latest or not row.keys() <= set(columns):
            self.rows = dict(sorted(self.rows.items()))
            columns = ["step", *dict.fromkeys(name for row in self.rows.values() for name in row)]
            lines = [_line(columns), *(self._row(number, columns) for number in self.rows)]
            with atomic(self.path) as temporary:
                temporary.write_bytes(b"".join(lines))
            self.last_row_at = sum(map(len, lines[:-1]))
        else:
            with self.path.open("rb+") as file:
                self.last_row_at = (
                    file.seek(self.last_row_at) if step == latest else file.seek(0, 2)
                )
                file.write(self._row(step, columns))
                file.truncate()
        self.columns = columns

    def _row(self, step: int, columns: list[str]) -> bytes:
        return _line([step, *map(self.rows[step].get, columns[1:])])


def _line(cells: list[Any]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerow(cells)
    return text.getvalue().encode()
