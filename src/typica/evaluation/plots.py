"""What the charts of a comparison show."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from typica.evaluation.folder import Scores
from typica.evaluation.measures import TELLING_FOR_REPLIES, Sample
from typica.metrics.frequency import ranked_counts
from typica.reports.results import HUMAN, Chart, Figure, Line, Panel, Table
from typica.strategy import Strategy

MOST_LINES = 7  # beside the human one
_PER_TOKEN: dict[str, tuple[Callable[[Scores], np.ndarray], float, float]] = {
    "ε: surprisal less entropy": (lambda scores: scores.surprisals - scores.entropies, -6.125, 8.125),
    "Entropy": (lambda scores: scores.entropies, 0, 9),
    "Surprisal": (lambda scores: scores.surprisals, 0, 14),
}
_NOT_SWEPT = ("dist_1", "dist_3", "empty", "capped")


def shown_rows(names: Sequence[str]) -> list[str]:
    """The human row, and as many others as can be told apart, evenly spread."""
    others = [name for name in names if name != HUMAN]
    places = np.linspace(0, len(others) - 1, min(len(others), MOST_LINES)).round().astype(int)
    return [HUMAN, *(others[place] for place in places)]


def charts(table: Table, samples: dict[str, Sample], strategies: dict[str, Strategy], *, replies: bool) -> list[Chart]:
    shown = {name: samples[name] for name in shown_rows(list(samples))}
    return [
        _distributions(shown),
        *_sweeps(table, strategies, replies),
        _vocabulary(shown, replies),
        *_probabilities(samples, strategies),
        *_beam_widths(table, strategies),
    ]


def _density(name: str, values: np.ndarray, edges: np.ndarray) -> Line:
    counts = np.histogram(values, edges)[0] / max(len(values), 1) / np.diff(edges)
    return Line(name, ((edges[1:] + edges[:-1]) / 2).tolist(), counts.tolist())


def _distributions(samples: dict[str, Sample]) -> Chart:
    panels = []
    for title, (values, low, high) in _PER_TOKEN.items():
        edges = np.arange(low, high + 0.1, 0.25)
        lines = [_density(name, np.concatenate([*map(values, own.scores)]), edges) for name, own in samples.items()]
        panels.append(Panel(title, "nats", lines, top=1.6 * max(lines[0].y) or None))
    caption = (
        "Densities over all tokens. People choose words about as surprising as the model expects, so their ε "
        "gathers at zero, with a long tail of surprises. The tallest peaks run off the top."
    )
    return Chart("distributions", "How surprising the tokens are", caption, panels)


def _vocabulary(samples: dict[str, Sample], replies: bool) -> Chart:
    lines = []
    for name, sample in samples.items():
        counts = ranked_counts(sample.texts.tokens)
        ranks = np.unique(np.geomspace(1, len(counts), 200).round().astype(int)) if len(counts) else counts
        lines.append(Line(name, ranks.tolist(), (counts[ranks - 1] / counts.sum()).tolist()))
    panels = [Panel("Share of tokens", "rank", lines, log_x=True, log_y=True)]
    caption = "A curve that ends early, or falls steeply, belongs to a small vocabulary."
    if not replies:
        return Chart("vocabulary", "Rank and frequency", caption, panels)
    longest = max(int(sample.texts.lengths.max()) for sample in samples.values())
    step = longest // 20 + 1
    edges = np.arange(-0.5, longest + step, step)
    panels.append(
        Panel("Length", "tokens", [_density(name, own.texts.lengths, edges) for name, own in samples.items()])
    )
    return Chart("vocabulary", "Vocabulary and length", caption, panels)


def _through(label: str, points: dict[float, Figure]) -> Line:
    x = sorted(points)
    return Line(label, x, [points[at].value for at in x], [(points[at].low, points[at].high) for at in x])


def _families(strategies: dict[str, Strategy]) -> Iterator[tuple[str, str, dict[float, str]]]:
    """Rows that differ in one number: what the number is, the family's name, and the row at each value."""
    families: dict[tuple[str, str], dict[float, str]] = defaultdict(dict)
    for row, strategy in strategies.items():
        slots = [
            (step.name, key, value)
            for step in strategy.steps
            for key, value in {"": step.value, **step.options}.items()
        ]
        for place, (name, key, value) in enumerate(slots):
            parts = (
                (f",{own}=" if own else f"+{step}:") + ("x" if other == place else f"{number:g}")
                for other, (step, own, number) in enumerate(slots)
            )
            if value == value:  # a step without a number has NaN
                axis = key or ("mass" if name in ("top-p", "typical") else name)
                families[axis, "".join(parts)[1:].replace(":nan", "")][value] = row
    return ((*family, rows) for family, rows in families.items() if len(rows) >= 3)


def _sweeps(table: Table, strategies: dict[str, Strategy], replies: bool) -> Iterator[Chart]:
    axes = defaultdict(list)
    for axis, family, rows in _families(strategies):
        axes[axis].append((family, rows))
    hidden = _NOT_SWEPT if replies else (*_NOT_SWEPT, *TELLING_FOR_REPLIES)
    for axis, families in axes.items():
        panels = []
        for column in (column for column in table.columns if column.key not in hidden):
            figures = {name: row[column.key].scaled(column) for name, row in table.rows.items() if column.key in row}
            lines = [
                _through(family, {x: figures[row] for x, row in rows.items() if row in figures})
                for family, rows in families[:MOST_LINES]
            ]
            panels.append(Panel(column.label, axis, lines, figures.get(HUMAN), log_y=column.key == "perplexity"))
        caption = "Bands are 95 % intervals. Where a line crosses the human one, that setting matches people."
        yield Chart(f"sweep-{axis}", f"Each metric against {axis}", caption, panels)


def _beam_widths_of(strategies: dict[str, Strategy]) -> dict[float, str]:
    lasts = {name: strategy.steps[-1] for name, strategy in strategies.items()}
    return {
        1 if last.is_greedy else last.value: name
        for name, last in lasts.items()
        if last.is_greedy or last.name == "beam"
    }


def _probabilities(samples: dict[str, Sample], strategies: dict[str, Strategy]) -> Iterator[Chart]:
    if widths := _beam_widths_of(strategies):
        lines = []
        for name in (HUMAN, widths[max(widths)]):
            probs = np.exp(-samples[name].scores[0].surprisals[:100])
            lines.append(Line(name, list(range(1, len(probs) + 1)), probs.tolist()))
        caption = "The first passage. People keep choosing unlikely words, and a search for the likeliest text doesn't."
        yield Chart("probabilities", "Probability, token by token", caption, [Panel("Probability", "token", lines)])


def _beam_widths(table: Table, strategies: dict[str, Strategy]) -> Iterator[Chart]:
    figures = {name: row["dist_3"] for name, row in table.rows.items() if "dist_3" in row}
    points = {width: figures[name] for width, name in _beam_widths_of(strategies).items() if name in figures}
    if len(points) > 1:
        panel = Panel("Distinct trigrams over tokens", "beam width", [_through("beam", points)], figures.get(HUMAN))
        yield Chart("beam-widths", "Variety against beam width", "Width 1 is greedy decoding.", [panel])
