"""A table as JSON, CSV, Markdown and LaTeX."""

import csv
import io
import math
import re
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from typica.reports import cells
from typica.reports.cells import Cell
from typica.reports.results import Inspection, Table, Verdict

_LATEX = {
    **{character: "\\" + character for character in "#$%&_{}"},
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "*": "{*}", "ε": r"$\varepsilon$", "±": r"$\pm$",
    "–": "--", "\n": " ",
}  # fmt: skip


def as_dict(table: Table) -> dict[str, Any]:
    def finite(fields: dict[str, Any]) -> dict[str, Any]:
        return {key: None if isinstance(own, float) and not math.isfinite(own) else own for key, own in fields.items()}

    return {
        "rows": {name: {key: finite(asdict(own)) for key, own in row.items()} for name, row in table.rows.items()},
        "floor": table.floor,
        "notes": table.notes,
        "signature": table.signed,
        "plugins": table.plugins,
    }


def inspection_as_dict(inspection: Inspection) -> dict[str, Any]:
    return {
        **inspection._asdict(),
        "perplexity": inspection.perplexity,
        "tokens": [{**token._asdict(), "epsilon": token.epsilon} for token in inspection.tokens],
    }


def verdict_as_dict(verdict: Verdict) -> dict[str, Any]:
    names = ("best", "advised", "findings", "exports", "refusals", "search_tokens")
    fields = {name: getattr(verdict, name) for name in names}
    return fields | {"ties": list(verdict.ties), "families": [family._asdict() for family in verdict.families]}


def as_sheet(rows: Iterable[Iterable[object]]) -> str:
    """CSV. A text that a spreadsheet would run as a formula gets an apostrophe before it."""

    def inert(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[-=+@]", cell) else cell

    file = io.StringIO()
    csv.writer(file, lineterminator="\n").writerows(map(inert, row) for row in rows)
    return file.getvalue()


def as_csv(table: Table) -> str:
    """One line for each figure, unrounded."""
    lines = (
        [name, key, *own.values(), table.floor.get(key), table.signed]
        for name, row in as_dict(table)["rows"].items()
        for key, own in row.items()
    )
    return as_sheet([["row", "metric", "value", "low", "high", "mark", "could_show", "floor", "signature"], *lines])


def as_markdown(table: Table) -> str:
    def plain(text: str) -> str:
        return re.sub(r"[\\`*_|<>\[\]&$~#]", lambda found: "\\" + found[0], " ".join(text.split()))

    def written(cell: Cell) -> str:
        value = {"closest": f"**{cell.value}**", "tied": f"*{cell.value}*"}.get(cell.mark or "", cell.value)
        return f"{value} ({cell.interval})" if cell.interval else value

    lines = [["", *(column.label for column in table.columns)], ["---", *["---:"] * len(table.columns)]]
    lines += [
        [plain(name), *map(written, row)] for part in (cells.body, cells.footer) for name, row in part(table).items()
    ]
    grid = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    legend = " ".join(cells.legend(table, "**Bold**", "*italic*"))
    return "\n\n".join([plain(table.headline), grid, legend, *map(plain, table.notes), plain(table.signed)]) + "\n"


def as_latex(table: Table) -> str:
    def plain(text: str) -> str:
        return "".join(_LATEX.get(character, character) for character in cells.printable(text))

    def number(text: str) -> str:
        return "$-$".join(map(plain, text.split("-")))

    def line(name: str, written: list[str]) -> str:
        return " & ".join([plain(name), *written]) + r" \\"

    def value(cell: Cell) -> str:
        command = {"closest": "textbf", "tied": "underline"}.get(cell.mark or "")
        return rf"\{command}{{{number(cell.value)}}}" if command else number(cell.value)

    rows = []
    for name, row in cells.body(table).items():
        rows += [
            line(name, [*map(value, row)]),
            line("", [rf"{{\scriptsize {number(cell.interval)}}}" for cell in row]),
        ]
    caption = " ".join([f"{table.headline}.", *cells.legend(table, "Bold", "underlined"), *table.notes])
    return "\n".join([
        r"% Needs \usepackage{booktabs,graphicx}",
        f"% {' '.join(cells.printable(table.signed).split())}",
        r"\begin{table*}", r"\centering", r"\resizebox{\textwidth}{!}{%",
        rf"\begin{{tabular}}{{l{'r' * len(table.columns)}}}", r"\toprule",
        line("", [plain(column.label) for column in table.columns]), r"\midrule", *rows, r"\midrule",
        *(line(name, [*map(value, row)]) for name, row in cells.footer(table).items()),
        r"\bottomrule", r"\end{tabular}}", rf"\caption{{{plain(caption)}}}", r"\end{table*}", "",
    ])  # fmt: skip
