"""A chart as SVG."""

import io
import math
import warnings
from itertools import cycle
from typing import Any

import matplotlib
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from typica.reports.cells import printable
from typica.reports.placing import make_room
from typica.reports.results import HUMAN, Chart, Panel

INK, PAPER = "#22252b", "#fffffe"  # a page swaps these for its own
COLOURS = ("#d55e00", "#2f86d0", "#009e73", "#cc79a7", "#d9a000", "#56c4e0", "#8f6fe0")
_STYLE: dict[Any, Any] = {
    "axes.edgecolor": INK, "axes.labelcolor": INK, "text.color": INK, "xtick.color": INK, "ytick.color": INK,
    "axes.facecolor": "none", "figure.facecolor": PAPER, "axes.spines.top": False, "axes.spines.right": False,
    "axes.linewidth": 0.6, "axes.titlelocation": "left", "axes.titlesize": 10, "axes.titleweight": "bold",
    "axes.grid": True, "grid.color": INK, "grid.alpha": 0.08, "font.size": 9, "font.family": "sans-serif",
    "svg.fonttype": "none", "text.parse_math": False, "text.usetex": False,
}  # fmt: skip


def drawn(chart: Chart) -> str:
    count = len(chart.panels)
    across = count if count <= 4 else 4 if count % 4 == 0 or count > 9 else 3
    down, file = math.ceil(count / across), io.StringIO()
    labels = list(dict.fromkeys(line.label for panel in chart.panels for line in panel.lines if line.label != HUMAN))
    colours = {HUMAN: INK, **dict(zip(labels, cycle(COLOURS), strict=False))}
    # The browser supplies the glyphs, so those that Matplotlib's font lacks don't matter.
    with matplotlib.rc_context({**_STYLE, "svg.hashsalt": chart.name}), warnings.catch_warnings(action="ignore"):
        figure = Figure((11, 0.5 + (2.3 * down if down > 1 else 3)), layout="constrained")
        for place, panel in enumerate(chart.panels):
            _draw(figure.add_subplot(down, across, place + 1), panel, colours)
        entries = {line.get_gid(): line for axes in figure.axes for line in axes.lines if line.get_gid()}
        for line in (line for axes in figure.axes for line in axes.lines):
            line.set_gid(None)
        names = sorted(map(str, entries), key=lambda name: name != HUMAN)
        columns = max(1, 130 // (8 + max(map(len, names))))
        handles = [entries[name] for name in names]
        figure.legend(handles, [*map(printable, names)], loc="outside upper center", ncols=columns, frameon=False)
        if noted := [axes for axes in figure.axes if axes.texts]:
            figure.draw_without_rendering()
            for axes in noted:
                make_room(axes)
        figure.savefig(file, format="svg", metadata={"Date": None, "Creator": None, "Format": None, "Type": None})
    return file.getvalue()


def _draw(axes: Axes, panel: Panel, colours: dict[str, str]) -> None:
    for line in panel.lines:
        colour, is_human = colours[line.label], line.label == HUMAN
        width, marker = 2 if is_human else 1.3, "o" if line.dots else "o-" if line.band else "-"
        axes.plot(
            line.x,
            line.y,
            marker,
            color=colour,
            linewidth=width,
            markersize=6 if line.dots else 3.5,
            gid=line.label,
            zorder=1 + width,
        )
        for note, x, y in zip(line.notes or (), line.x, line.y, strict=False):
            axes.annotate(
                printable(note), (x, y), (0, 0), textcoords="offset points", color=colour, size=7, in_layout=False
            )
        if line.band:
            lows, highs = zip(*line.band, strict=True)
            axes.fill_between(line.x, lows, highs, color=colour, alpha=0.15, linewidth=0)
    if panel.human:
        axes.axhline(panel.human.value, color=INK, linewidth=1.3, linestyle="--", gid=HUMAN)
        axes.axhspan(panel.human.low, panel.human.high, color=INK, alpha=0.1, linewidth=0)
    axes.set(title=panel.title, xlabel=panel.x_label)
    for axis, is_log, name in ((axes.xaxis, panel.log_x, "xscale"), (axes.yaxis, panel.log_y, "yscale")):
        if is_log and any(line.x for line in panel.lines):
            axes.set(**{name: "log"})
            low, high = axis.get_view_interval()
            axis.set_major_locator(
                ticker.LogLocator(subs=(1,) if high > 200 * low else (1, 2, 5) if high > 4 * low else "all")
            )
            axis.set_major_formatter("{x:g}")
            axis.set_minor_locator(ticker.NullLocator())
    if not panel.log_x and all(float(x).is_integer() for line in panel.lines for x in line.x):
        axes.xaxis.set_major_locator(ticker.MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    elif not panel.log_x:
        axes.xaxis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10]))
    if panel.top:
        axes.set_ylim(0, panel.top)
