"""A table's words, the same in every format."""

import re
from typing import NamedTuple

from typica.reports.results import Column, Figure, Table

MARKS = {"closest": "●", "tied": "○", None: ""}
FLOOR, RESOLUTION = "human vs human", "could show"
LEGEND = {
    FLOOR: "the gap that two human samples of this size stay within 19 times in 20; for MAUVE, that of two halves",
    RESOLUTION: "the difference from the closest that this sample would have shown, where it showed none",
}
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


class Cell(NamedTuple):
    value: str
    low: str = ""
    high: str = ""
    mark: str | None = None

    @property
    def interval(self) -> str:
        return f"{self.low}, {self.high}" if self.low else ""


def printable(text: str) -> str:
    """A model's or a user's text is no command to a terminal."""
    return _CONTROLS.sub("\N{REPLACEMENT CHARACTER}", text.replace("\r", ""))


def body(table: Table) -> dict[str, list[Cell]]:
    def cell(column: Column, figure: Figure | None) -> Cell:
        if figure is None:
            return Cell("–")
        return Cell(column.shown(figure.value), column.shown(figure.low), column.shown(figure.high), figure.mark)

    return {
        " ".join(printable(name).split()): [cell(column, row.get(column.key)) for column in table.columns]
        for name, row in table.rows.items()
    }


def footer(table: Table) -> dict[str, list[Cell]]:
    def floor(column: Column) -> Cell:
        if column.key not in table.floor:
            return Cell("")
        return Cell(("" if column.key == "mauve" else "±") + column.shown(table.floor[column.key]))

    def resolution(column: Column) -> Cell:
        gaps = [own.could_show for row in table.rows.values() if (own := row.get(column.key)) and own.could_show]
        return Cell(column.shown(max(gaps)) if gaps else "")

    rows = {FLOOR: [*map(floor, table.columns)], RESOLUTION: [*map(resolution, table.columns)]}
    return {name: cells for name, cells in rows.items() if any(cell.value for cell in cells)}


def legend(table: Table, closest: str = MARKS["closest"], tied: str = MARKS["tied"]) -> list[str]:
    """With the two marks as a format writes them."""
    marks = f" {closest} is closest to the human text, and {tied} is not distinguishable from the closest."
    is_marked = any(figure.mark for row in table.rows.values() for figure in row.values())
    first = "Each figure has its 95 % interval." + marks * is_marked
    return [first, *(f"{name.capitalize()}: {LEGEND[name]}." for name in footer(table))]
