"""Suggestions for a gap, in a terminal."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich.console import Console, ConsoleOptions, RenderResult
from rich.table import Table as Grid
from rich.text import Text

from typica.reports.cells import printable

_SHOWN = 48  # characters of each context
_WIDEST = 100


@dataclass(frozen=True)
class FillsView:
    left: str
    right: str
    fills: Sequence[tuple[str, Sequence[str]]]  # each text, with its words

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        grid = Grid.grid(padding=(0, 2))
        grid.add_column(justify="right", style="bold cyan")
        grid.add_column(max_width=_WIDEST, overflow="fold")
        for number, (text, words) in enumerate(self.fills, 1):
            grid.add_row(str(number), Text.assemble(*self._in_place(text, marked=console.color_system is None)))
            if words:
                grid.add_row("", Text(printable(f"words: {', '.join(words)}"), "cyan"))
            if number < len(self.fills):
                grid.add_row()
        for line in console.render_lines(grid, options, pad=False):
            row = Text.assemble(*((part.text, part.style or "") for part in line))
            row.rstrip()
            yield row

    def _in_place(self, text: str, *, marked: bool) -> Iterator[tuple[str, str]]:
        """Where there is no colour, brackets show the fill."""
        before, after = self.left[-_SHOWN:], self.right[:_SHOWN]
        before = "…" + before.partition(" ")[2] if len(self.left) > _SHOWN and " " in before else before
        after = after.rpartition(" ")[0] + "…" if len(self.right) > _SHOWN and " " in after else after
        for part, style in ((before, "dim"), (f"[{text}]" if marked else text, "bold"), (after, "dim")):
            yield re.sub(r"\n+", " ¶ ", printable(part)), style
