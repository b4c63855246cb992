"""Quality against cost, for one ranking."""

import io
import logging
import textwrap
from collections import defaultdict
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from driftlab.reports.rankings import Cell, Ranking

# Each cost's axis label, and the settings that move along it.
COSTS = {
    "nfe": ("network calls", ("sampler.steps", "sampler.nfe")),
    "train_seconds": ("training seconds", ("trainer.max_steps", "trainer.max_time")),
}
LINES_NAMED = 10  # the best ones. The rest are grey.
STYLE: Any = {
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "pdf.fonttype": 42,  # journals refuse the default, Type 3
}


@matplotlib.rc_context(STYLE)
def quality_chart(ranking: Ranking, cost: str) -> dict[str, bytes]:
    """The first score against a cost, as png and as pdf."""
    objective, (axis_label, moving) = str(ranking.objective), COSTS[cost]
    lines: dict[str, list[Cell]] = defaultdict(list)
    for cell in ranking.cells:
        lines[cell.label(without=moving) or objective].append(cell)

    figure = Figure(figsize=(5.5, 3.6))
    axes, named = figure.subplots(), {}
    for rank, (label, cells) in enumerate(lines.items()):
        cells.sort(key=lambda cell: cell.mean(cost))
        is_named = rank < LINES_NAMED
        look: Any = (
            {"color": f"C{rank}", "marker": "os^Dv"[rank % 5]} if is_named else {"zorder": 1}
        )
        x, y = ([cell.mean(name) for cell in cells] for name in (cost, objective))
        (line,) = axes.plot(x, y, **{"color": "0.8", "marker": "."} | look)
        for cell in cells:  # with few seeds, they say more than an interval would
            seeds = cell.values(objective)
            axes.plot([cell.mean(cost)] * len(seeds), seeds, "_-", color=line.get_color(), lw=0.7)
        if is_named:
            named[line] = textwrap.fill(label, 70)
    for axis, name, set_scale in (
        (axes.xaxis, cost, axes.set_xscale),
        (axes.yaxis, objective, axes.set_yscale),
    ):
        values = [value for cell in ranking.cells for value in cell.values(name)]
        if 0 < 8 * min(values) < max(values):
            set_scale("log")
            axis.set_major_locator(matplotlib.ticker.LogLocator(subs=(1, 2, 5)))
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter(matplotlib.ticker.NullFormatter())
    if axes.get_xscale() == "linear":
        axes.set_xlim(0, 1.05 * axes.get_xlim()[1])
    axes.set(xlabel=axis_label, ylabel=f"{objective} (lower is better)")
    axes.grid(alpha=0.3)
    place: Any = {"loc": "upper left", "bbox_to_anchor": (0, -0.17)}
    title = "Points are means, and ticks are single seeds."
    place |= {"title": title, "title_fontsize": "small", "alignment": "left"}
    axes.legend(named, named.values(), frameon=False, fontsize="small", **place)
    logging.getLogger("fontTools").setLevel(logging.WARNING)  # Hydra shows its every step
    files = {kind: io.BytesIO() for kind in ("png", "pdf")}
    for kind, file in files.items():
        figure.savefig(file, format=kind, dpi=130, bbox_inches="tight")
    return {kind: file.getvalue() for kind, file in files.items()}
