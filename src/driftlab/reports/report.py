"""A comparison of runs: a table in the terminal, a page, and the files for a paper."""

import base64
import io
import shutil
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from jinja2 import Template
from PIL import Image
from rich import box
from rich.console import Console
from rich.table import Table

from driftlab.reports import charts, tables
from driftlab.reports.rankings import LEGEND, Ranking, rankings
from driftlab.reports.results import Result, flat_table
from driftlab.runtime.console import console

FILES = ("report.html", "results.csv", "table.csv", "table.md", "table.tex")
CHARTS = "chart-*.p[dn][fg]"
PICTURE_SIDE = 640


@dataclass
class Report:
    """What a logger is given."""

    tables: dict[str, tuple[list[str], list[list[Any]]]]
    charts: list[Path]
    pictures: list[tuple[str, Path]]  # each with its caption


def keep_earlier_report(directory: Path) -> None:
    earlier = directory / f"earlier-report-{datetime.now():%Y-%m-%d_%H-%M-%S-%f}"
    for file in [*(directory / name for name in FILES), *directory.glob(CHARTS)]:
        if file.exists():
            earlier.mkdir(exist_ok=True)
            shutil.move(file, earlier)


def write_report(directory: Path, results: list[Result]) -> Report:
    ranked, failures = rankings(results), [each for each in results if each.reason is not None]
    directory.mkdir(parents=True, exist_ok=True)
    keep_earlier_report(directory)
    report = Report({"results": flat_table(results), "table": tables.in_numbers(ranked)}, [], [])
    sections = [_section(each, directory, n, report) for n, each in enumerate(ranked, 1)]
    source = Path(__file__).with_name("report.html.jinja").read_text(encoding="utf-8")
    page = Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True).render(
        title=directory.name,
        count=len(results),
        legend=LEGEND,
        failures=failures,
        sections=sections,
    )
    texts = {
        "report.html": page,
        **{f"{name}.csv": tables.as_csv(*table) for name, table in report.tables.items()},
        "table.md": "\n".join(map(tables.as_markdown, ranked)),
        "table.tex": "\n".join(map(tables.as_latex, ranked)),
    }
    for name, text in texts.items():
        (directory / name).write_text(text, encoding="utf-8", newline="")
    _print(ranked, failures)
    console.print(f"Report: {directory / 'report.html'}")
    return report


def _section(ranking: Ranking, directory: Path, number: int, report: Report) -> dict[str, Any]:
    drawn = []
    for cost in charts.COSTS:
        if ranking.objective and cost in ranking.names:
            stem = directory / f"chart-{number}-{cost}"
            for kind, content in charts.quality_chart(ranking, cost).items():
                stem.with_suffix(f".{kind}").write_bytes(content)
            drawn.append(stem.with_suffix(".png"))
    files = [
        (cell.label(), cell.results[0].run.picture_to_share)
        for cell in ranking.cells
        if not cell.copies
    ]
    pictures = [(label, file) for label, file in files if file.exists()]
    report.charts += drawn
    report.pictures += pictures
    return {
        "ranking": ranking,
        "advice": ranking.advice(directory),
        "charts": list(map(_inline, drawn)),
        "pictures": [(label, _inline(file, PICTURE_SIDE)) for label, file in pictures],
    }


def _inline(file: Path, side: int = 2000) -> str:
    with Image.open(file) as image:
        image.thumbnail((side, side))
        image.save(png := io.BytesIO(), "PNG")
    return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"


def _print(ranked: list[Ranking], failures: list[Result]) -> None:
    # A log file has no width, and figures cut short to fit 80 columns would be no use.
    wide = console if console.is_terminal else Console(width=400, markup=False, emoji=False)
    for ranking in ranked:
        rows = ranking.rows()
        others = set(ranking.names[1:]) - {"copied_share", "nfe", "train_seconds"}
        columns = [name for name in rows[0] if name not in others]  # the files have them all
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
        for column in columns:
            table.add_column(column, overflow="fold")
        for row in rows:
            table.add_row(*map(row.get, columns))
        console.print(f"\nProtocol: {ranking.protocol or 'not scored'}")
        wide.print(table)
        console.print(ranking.advice(Path.cwd()))
    for failure in failures:
        settings = " ".join(f"{key}={value}" for key, value in failure.settings.items())
        console.print(f"Failed: {settings}: {failure.reason}")
