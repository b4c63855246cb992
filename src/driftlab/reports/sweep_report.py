"""The end of a sweep: a table in the terminal, results.csv and report.html."""

import base64
import csv
from pathlib import Path
from typing import Any

from jinja2 import Template
from rich import box
from rich.console import Console
from rich.table import Table

from driftlab.reports.charts import quality_chart
from driftlab.reports.results import Ranking, Result, flat_table, rankings
from driftlab.runtime.console import console


def _as_text(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    if not isinstance(value, str) or not value.startswith(("=", "+", "-", "@", "\t", "\r")):
        return value
    try:
        float(value)
    except ValueError:
        return f"'{value}"
    return value


def _write_csv(path: Path, columns: list[str], rows: list[list[Any]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([list(map(_as_text, row)) for row in [columns, *rows]])


def _section(ranking: Ranking) -> dict[str, Any]:
    columns, rows = ranking.table()
    chart = quality_chart(ranking)
    files = [(cell.label, cell.results[0].run.picture) for cell in ranking.cells]
    pictures = [
        (label, base64.b64encode(f.read_bytes()).decode()) for label, f in files if f.exists()
    ]
    return {
        "ranking": ranking,
        "columns": columns,
        "rows": rows,
        "chart": chart and base64.b64encode(chart).decode(),
        "pictures": pictures,
    }


def _print(ranked: list[Ranking], failures: list[Result]) -> None:
    # A log file has no width, and figures cut short to fit 80 columns would be no use.
    wide = console if console.is_terminal else Console(width=400, markup=False, emoji=False)
    for ranking in ranked:
        columns, rows = ranking.table()
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
        for column in columns:
            table.add_column(column, overflow="fold")
        for row in rows:
            table.add_row(*row)
        console.print(f"\nProtocol: {ranking.protocol or 'not scored'}")
        wide.print(table)
    for failure in failures:
        settings = " ".join(f"{key}={value}" for key, value in failure.settings.items())
        console.print(f"Failed: {settings}: {failure.reason}")


def report(directory: Path, records: list[dict[str, Any]]) -> tuple[list[str], list[list[Any]]]:
    """Returns the columns and the rows of results.csv."""
    results = [Result.read(record) for record in records]
    ranked, failures = rankings(results), [r for r in results if r.reason is not None]
    columns, rows = flat_table(results)
    _write_csv(directory / "results.csv", columns, rows)
    source = Path(__file__).with_name("report.html.jinja").read_text(encoding="utf-8")
    page = Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True).render(
        title=directory.name, count=len(results), failures=failures, sections=map(_section, ranked)
    )
    (directory / "report.html").write_text(page, encoding="utf-8")
    _print(ranked, failures)
    console.print(f"Report: {directory / 'report.html'}")
    return columns, rows
