"""A run's curves: one row a step in metrics.csv, and the same values to the tracker."""

import csv
from pathlib import Path

from driftlab import ranks
from driftlab.files import atomic
from driftlab.runs.tracking import Tracker


def read_rows(path: Path) -> dict[int, dict[str, float]]:
    # What follows the last newline is a row that a kill cut short.
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return {
        int(row.pop("step")): {name: float(value) for name, value in row.items() if value}
        for row in csv.DictReader(lines)
    }


class Journal:
    """Rows past `first_step` are dropped: the run is about to write them again."""

    def __init__(self, path: Path, tracker: Tracker, first_step: int) -> None:
        self.path, self.tracker = path, tracker
        self.rows: dict[int, dict[str, float]] = {}
        if ranks.is_first():
            self.rows = {step: row for step, row in read_rows(path).items() if step <= first_step}
            self._rewrite()

    def record(self, step: int, values: dict[str, float]) -> None:
        if not ranks.is_first():
            return
        can_append = step not in self.rows and set(values) <= set(self.columns)
        self.rows.setdefault(step, {}).update(values)
        if can_append:
            with self.path.open("a", newline="") as file:
                csv.DictWriter(file, self.columns).writerow({"step": step, **values})
        else:
            self._rewrite()
        self.tracker.log(step, values)

    def record_picture(self, step: int, path: Path) -> None:
        self.tracker.log_picture(step, path)

    def _rewrite(self) -> None:
        self.columns = ["step", *dict.fromkeys(name for row in self.rows.values() for name in row)]
        with atomic(self.path) as temporary, temporary.open("w", newline="") as file:
            writer = csv.DictWriter(file, self.columns)
            writer.writeheader()
            writer.writerows({"step": step, **row} for step, row in self.rows.items())
