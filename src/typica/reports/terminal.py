"""Results in a terminal."""

import io
import json
from collections.abc import Iterator
from dataclasses import dataclass

from rich import box
from rich.cells import cell_len
from rich.color import Color
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.style import Style
from rich.table import Table as Grid
from rich.text import Text

from typica.reports import cells
from typica.reports.cells import MARKS, Cell, printable
from typica.reports.results import HUMAN, Inspection, Table, Verdict
from typica.reports.tints import LABELS, tint, visible

_STYLES = {"closest": "bold green", "tied": "green", None: ""}
_LONGEST_NAME, _GAP = 30, 3
_WARM, _COOL = (255, 140, 60), (90, 160, 255)


def as_plain_text(view: RenderableType) -> str:
    file = io.StringIO()
    Console(file=file, width=120, force_jupyter=False, force_terminal=False).print(view, crop=False)
    return file.getvalue()


def _grid() -> Grid:
    return Grid(box=box.HORIZONTALS, show_edge=False, pad_edge=False, border_style="dim")


@dataclass(frozen=True)
class GridView:
    """Cells that are worded already. The first row is the header."""

    headline: str
    rows: list[list[str]]
    legend: list[str]
    notes: list[str]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        if self.headline:
            yield from (Text(printable(self.headline), "bold"), "")
        if self.rows:
            grid, (header, *body) = _grid(), ([Text(printable(cell)) for cell in row] for row in self.rows)
            for place, cell in enumerate(header):
                grid.add_column(cell, justify="right" if place else "left", overflow="fold")
            for row in body:
                grid.add_row(*row)
            yield grid
        if self.legend:
            yield from ("", Text(printable(" ".join(self.legend)), "dim"))
        yield from (Text(printable(note), "yellow") for note in self.notes)


@dataclass(frozen=True)
class TableView:
    """Columns that don't fit go to a second grid below."""

    table: Table

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        body, footer = cells.body(self.table), cells.footer(self.table)
        names = min(max(map(cell_len, [*body, *footer])), _LONGEST_NAME)
        yield Text(printable(self.table.headline), "bold")
        for places in self._fitting([*body.values(), *footer.values()], options.max_width - names):
            grid = _grid()
            grid.add_column(width=names, overflow="fold")
            for place in places:
                grid.add_column(Text(self.table.columns[place].label), justify="right", no_wrap=True)
            for name, row in body.items():
                grid.add_row(Text(name, "bold" if name == HUMAN else ""), *(_text(row[place]) for place in places))
            grid.add_section()
            for name, row in footer.items():
                grid.add_row(Text(name), *(_text(row[place]) for place in places))
            yield from ("", grid)
        yield ""
        yield Text(" ".join(cells.legend(self.table)), "dim")
        yield from (Text(printable(note), "yellow") for note in self.table.notes)
        yield Text(printable(self.table.signed), "dim", no_wrap=True, overflow="ignore")

    def _fitting(self, rows: list[list[Cell]], room: int) -> Iterator[list[int]]:
        places: list[int] = []
        left = room
        for place, column in enumerate(self.table.columns):
            width = _GAP + max(
                len(column.label), *(max(len(row[place].value) + 2, len(row[place].interval)) for row in rows)
            )
            if places and width > left:
                yield places
                places, left = [], room
            places.append(place)
            left -= width
        yield places


@dataclass(frozen=True)
class VerdictView:
    """The advice comes last, where a terminal leaves the reader."""

    verdict: Verdict
    held_out: Table

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        grid = _grid()
        for place, label in enumerate(cells.FAMILY_COLUMNS):
            grid.add_column(label, justify="left" if place < 2 else "right", overflow="fold")
        for row in cells.families(self.verdict):
            grid.add_row(*map(Text, row))
        yield from (Text(self.verdict.effort, "bold"), "", grid, "", Text(cells.FAMILY_LEGEND, "dim"), "")
        yield from (Text("On passages that the search never saw", "bold"), TableView(self.held_out), "")
        yield from map(Text, cells.findings(self.verdict))
        yield from ("", Text(self.verdict.advice, "bold green"))
        for engine, settings in self.verdict.exports.items():
            yield from ("", Text(f"For {engine}:", "dim"), Text(json.dumps(settings), no_wrap=True, overflow="ignore"))
        for refusal in self.verdict.refusals:
            yield from ("", Text(refusal, "dim"))


def _text(cell: Cell) -> Text:
    value = f"{MARKS[cell.mark]} {cell.value}".strip()
    return Text.assemble((value, _STYLES[cell.mark]), (f"\n{cell.interval}" if cell.interval else "", "dim"))


def _tinted(strength: float) -> Style:
    """Dark ink on a colour reads on a light terminal and on a dark one."""
    colour = (255 + (channel - 255) * abs(strength) for channel in (_WARM if strength > 0 else _COOL))
    return Style(color="#000000", bgcolor=Color.from_rgb(*colour))


def tinted_text(inspection: Inspection, figure: str) -> Text:
    text = Text(printable(inspection.prompt) + "\n" * bool(inspection.prompt), Style(), overflow="fold")
    for token in inspection.characters():
        marked = Style(underline=True, bold=True) if token.dropped_by else Style()
        text.append(printable(token.text).replace("\n", "↵\n"), _tinted(tint(token, figure)) + marked)
    text.append("\n\n")
    if figure == "epsilon":
        text.append(" safer than expected ", _tinted(-0.7))
    text.append(" more surprising " if figure == "epsilon" else f" high {LABELS[figure]} ", _tinted(0.7))
    if inspection.strategies:
        text.append(" ").append("out of a strategy's reach", "bold underline")
    return text


def token_lines(inspection: Inspection) -> Iterator[str]:
    yield f"{'token':<20} surprisal  entropy       ε" + "  dropped by" * bool(inspection.strategies)
    for token in inspection.tokens:
        piece = printable(visible(token.text))
        figures = f"{token.surprisal:z9.2f} {token.entropy:z8.2f} {token.epsilon:+z7.2f}"
        yield f"{piece}{' ' * (20 - cell_len(piece))} {figures}  {' '.join(token.dropped_by)}".rstrip()


def summary_lines(inspection: Inspection) -> Iterator[str]:
    count = len(inspection.tokens)
    means = " · ".join(f"mean {label} {inspection.mean(figure):z.2f}" for figure, label in LABELS.items())
    yield f"{count:,} tokens · perplexity {inspection.perplexity:,.1f} · {means} (nats)"
    for strategy in inspection.strategies:
        dropped = inspection.dropped(strategy)
        yield f"{strategy} could never have written {dropped:,} of them ({100 * dropped / count:.1f} %)."
