"""Quality against cost, for one ranking."""

import io
from collections import defaultdict

import matplotlib
from matplotlib.figure import Figure

from driftlab.reports.results import Cell, Ranking

BUDGET_KEYS = ("sampler.steps", "sampler.nfe", "trainer.max_steps")  # they move along a line


@matplotlib.rc_context(
    {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}
)
def quality_chart(ranking: Ranking) -> bytes | None:
    """A PNG of the score against training time or network calls."""
    objective, first = ranking.objective, ranking.cells[0]
    by_calls = {"sampler.steps", "sampler.nfe"} & first.settings.keys()
    cost = (
        "train_seconds" if "train_seconds" in first.results[0].numbers and not by_calls else "nfe"
    )
    if objective is None or cost not in first.results[0].numbers:
        return None
    lines: dict[str, list[Cell]] = defaultdict(list)
    for cell in ranking.cells:
        others = [
            f"{key}={value}" for key, value in cell.settings.items() if key not in BUDGET_KEYS
        ]
        lines[", ".join(others)].append(cell)

    figure = Figure(figsize=(7, 4))
    axes = figure.subplots()
    for index, (label, cells) in enumerate(lines.items()):
        cells.sort(key=lambda cell: cell.mean(cost))
        axes.errorbar(
            [cell.mean(cost) for cell in cells],
            [cell.mean(objective) for cell in cells],
            [cell.spread(objective) or 0 for cell in cells],
            marker="os^Dv"[index // 10 % 5],
            label=label or objective,
        )
    for axis, name, set_scale in (
        (axes.xaxis, cost, axes.set_xscale),
        (axes.yaxis, objective, axes.set_yscale),
    ):
        values = [cell.mean(name) for cell in ranking.cells]
        if 0 < 8 * min(values) < max(values):
            set_scale("log")
            axis.set_major_locator(matplotlib.ticker.LogLocator(subs=(1, 2, 5)))
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter(matplotlib.ticker.NullFormatter())
    axes.set(
        xlabel="network calls" if cost == "nfe" else "training seconds",
        ylabel=f"{objective} (lower is better)",
    )
    axes.grid(alpha=0.3)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=110, bbox_inches="tight")
    return png.getvalue()
