"""A ranking as CSV, Markdown and LaTeX. In each, a user's text stays text."""

import csv
import io
import re
from collections.abc import Sequence
from typing import Any

from driftlab.reports.rankings import LEGEND, Ranking
from driftlab.storage.config_tree import without

LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*`"},  # after \\, TeX would read them
}


def _for_a_spreadsheet(value: Any) -> Any:
    """It would run text that starts like a formula."""
    if not isinstance(value, str) or not value.startswith(("=", "+", "-", "@", "\t", "\r")):
        return value
    try:
        float(value)
    except ValueError:
        return f"'{value}"
    return value


def as_csv(columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([list(map(_for_a_spreadsheet, row)) for row in [columns, *rows]])
    return text.getvalue()


def in_numbers(ranked: list[Ranking]) -> tuple[list[str], list[list[Any]]]:
    """All the rankings in one table, with each margin in a column of its own."""
    rows: list[dict[str, Any]] = []
    for ranking in ranked:
        for cell in ranking.cells:
            rows.append({"protocol": ranking.protocol, **ranking.facts(cell)})
            for name in ranking.names:
                rows[-1] |= {name: cell.mean(name), f"{name}_margin": cell.margin(name)}
    columns = [*dict.fromkeys(name for row in rows for name in row)]
    return columns, [list(map(row.get, columns)) for row in rows]


def _for_a_paper(ranking: Ranking) -> tuple[list[dict[str, str]], str]:
    """The rows and their caption, to which the facts that every row shares are moved."""
    rows = ranking.rows()
    facts = rows[0].keys() & {"seeds", "solver", "copies"}
    shared = sorted(name for name in facts if len({row[name] for row in rows}) == 1)
    stated = "".join(f" {name.title()}: {rows[0][name]}." for name in shared if rows[0][name])
    caption = f"{LEGEND}{stated} Protocol: {ranking.protocol or 'not scored'}."
    return [without(row, *shared) for row in rows], caption


def _markdown(text: str) -> str:
    special = r"[\\`*\[\]<>|&~$@]|:(?=\S)|(?<![^\W_])_|_(?![^\W_])"  # within a word, _ is plain
    return re.sub(special, r"\\\g<0>", " ".join(text.split()))


def as_markdown(ranking: Ranking) -> str:
    rows, caption = _for_a_paper(ranking)
    lines = [rows[0].keys(), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    table = "".join(f"| {' | '.join(map(_markdown, line))} |\n" for line in lines)
    return f"{table}\n{_markdown(caption)}\n"


def _latex(text: str) -> str:
    return re.sub("-(?=-)", "-{}", " ".join(text.split()).translate(str.maketrans(LATEX)))


def as_latex(ranking: Ranking) -> str:
    """It needs the packages booktabs and graphicx."""
    rows, caption = _for_a_paper(ranking)
    head, *body = (
        " & ".join(map(_latex, line)) + r" \\" for line in [rows[0], *(r.values() for r in rows)]
    )
    sides = "".join("r" if name in ranking.names else "l" for name in rows[0])
    lines = [
        rf"\begin{{table}}\centering\caption{{{_latex(caption)}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{sides}}}",
        *(r"\toprule", head, r"\midrule", *body, r"\bottomrule"),
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
