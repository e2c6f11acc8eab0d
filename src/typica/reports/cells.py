"""A table's words, the same in every format."""

import re
from typing import NamedTuple

from typica.reports.results import Column, Figure, Table, Verdict

MARKS = {"closest": "●", "tied": "○", None: ""}
FLOOR, RESOLUTION = "human vs human", "could show"
LEGEND = {
    FLOOR: "± is the gap that two human samples of this size stay within 19 times in 20, and a bare figure is theirs",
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
        return Cell(("" if column.better else "±") + column.shown(table.floor[column.key]))

    def resolution(column: Column) -> Cell:
        gaps = [own.could_show for row in table.rows.values() if (own := row.get(column.key)) and own.could_show]
        return Cell(column.shown(max(gaps)) if gaps else "")

    rows = {FLOOR: [*map(floor, table.columns)], RESOLUTION: [*map(resolution, table.columns)]}
    return {name: cells for name, cells in rows.items() if any(cell.value for cell in cells)}


FAMILY_COLUMNS = ("Family", "Its best", "Passages", "Distance", "Reach %")
FAMILY_LEGEND = (
    "Weaker settings left the search after fewer passages, on which any distance reads higher. "
    "Reach is the share of the human tokens that a setting could have written."
)


def families(verdict: Verdict) -> list[list[str]]:
    return [
        [own.family, own.strategy, f"{own.passages:,}", f"{own.distance:.2f}", f"{100 * own.reach:.0f}"]
        for own in verdict.families
    ]


def findings(verdict: Verdict) -> list[str]:
    listed = ", ".join(f"{name} ({gap:.2f})" for name, gap in verdict.ties.items())
    sentences = [f"{verdict.best} won the search.", *verdict.findings]
    if listed:
        sentences.append(f"The search could not tell it from these, with the gap that would have shown: {listed}.")
    return sentences


def legend(table: Table, closest: str = MARKS["closest"], tied: str = MARKS["tied"]) -> list[str]:
    """With the two marks as a format writes them."""
    marks = f" {closest} is closest to the human text, and {tied} is not distinguishable from the closest."
    is_marked = any(figure.mark for row in table.rows.values() for figure in row.values())
    first = "Each figure has its 95 % interval." + marks * is_marked
    return [first, *(f"{name.capitalize()}: {LEGEND[name]}." for name in footer(table))]
