"""Self-contained HTML pages, with no script and nothing to fetch."""

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from typica.reports import cells, terminal, tints
from typica.reports.charts import INK, PAPER, drawn
from typica.reports.results import HUMAN, Chart, Inspection, Line, Panel, Report

SAMPLES = 6
_CHARTED_TOKENS = 400

_pages = Environment(
    loader=PackageLoader("typica.reports"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=lambda value: cells.printable(value) if type(value) is str else value,
)


def _inline(drawing: str) -> Markup:
    """Matplotlib has escaped its text."""
    return Markup(drawing[drawing.index("<svg") :].replace(INK, "currentColor").replace(PAPER, "none"))


def comparison_page(report: Report) -> tuple[str, dict[str, str]]:
    """The page, and each of its charts as a file of its own."""
    table, drawings = report.table, {chart.name: drawn(chart) for chart in report.charts}
    page = _pages.get_template("comparison.html").render(
        report=report,
        table=table,
        human=HUMAN,
        body=cells.body(table),
        footer=cells.footer(table),
        legend=cells.legend(table),
        marks=cells.MARKS,
        words=cells,
        charts=[(chart, _inline(drawings[chart.name])) for chart in report.charts],
        samples=range(min(SAMPLES, len(report.prompts))),
    )
    return page, drawings


def inspection_page(inspection: Inspection, figure: str) -> str:
    first = inspection.tokens[:_CHARTED_TOKENS]
    places = [float(place) for place in range(1, len(first) + 1)]
    lines = [Line(name, places, [getattr(token, name) for token in first]) for name in ("surprisal", "entropy")]
    caption = (
        f"The first {len(first)} tokens. " * (len(first) < len(inspection.tokens)) + "The gap between the lines is ε."
    )
    chart = Chart("tokens", "Token by token", caption, [Panel("Nats", "token", lines)])
    return _pages.get_template("inspection.html").render(
        inspection=inspection,
        summary=list(terminal.summary_lines(inspection)),
        chosen=figure,
        labels=tints.LABELS,
        tint=tints.tint,
        charts=[(chart, _inline(drawn(chart)))],
    )
