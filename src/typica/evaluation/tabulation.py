"""From each row's texts to one column of the table: figures, intervals, the closest row and the floor."""

import math
from dataclasses import replace

import numpy as np

from typica.evaluation.measures import Measure, Sample
from typica.metrics.uncertainty import Blocks, Estimate, critical_value, is_farther, jackknife, share_interval
from typica.reports.results import HUMAN, Figure

_HALVINGS = 20


def tabulate(measure: Measure, samples: dict[str, Sample], blocks: Blocks, *, marks: bool = True) -> dict[str, Figure]:
    """Each row's figure, where it is defined."""
    human, count = samples[HUMAN], len(blocks.of_text)
    rows = {name: sample for name, sample in samples.items() if name != HUMAN or not measure.column.better}
    estimates = {name: jackknife(measure.statistics(sample, human), blocks) for name, sample in rows.items()}
    figures = {name: _figure(measure, own, count) for name, own in estimates.items() if math.isfinite(own.value)}
    if measure.scale == "share":  # where all texts agree the jackknife sees no doubt, yet one more could differ
        estimates = {name: replace(own, own_variance=1 / count**2) for name, own in estimates.items()}
    rivals = {name: estimates[name] for name in figures if name != HUMAN}
    if marks and len(rivals) > 1 and (measure.column.better or HUMAN in figures):
        figures |= _marked(measure, figures, rivals, estimates.get(HUMAN))
    return figures


def _figure(measure: Measure, estimate: Estimate, count: int) -> Figure:
    if measure.scale == "share":
        return Figure(estimate.value, *share_interval(estimate, count))
    margin = estimate.margin() if math.isfinite(estimate.variance) else math.inf
    values = np.array([estimate.value, estimate.value - margin, estimate.value + margin])
    values = np.exp(values.clip(max=700)) if measure.scale == "log" else values
    return Figure(*values.clip(measure.least, measure.most).tolist())


def _marked(
    measure: Measure, figures: dict[str, Figure], rivals: dict[str, Estimate], aim: Estimate | None
) -> dict[str, Figure]:
    """The closest is picked after the fact, so every pair counts as a test."""
    sign = -1 if measure.column.better == "higher" else 1
    best = min(
        rivals, key=lambda name: sign * rivals[name].value if aim is None else abs(rivals[name].value - aim.value)
    )
    marked = {best: replace(figures[best], mark="closest")}
    for name in rivals.keys() - {best}:
        farther, gap = is_farther(rivals[name], rivals[best], aim, math.comb(len(rivals), 2))
        if not farther:
            gap = figures[best].value * math.expm1(min(gap, 700)) if measure.scale == "log" else gap
            marked[name] = replace(figures[name], mark="tied", could_show=gap)
    return marked


def human_floor(measure: Measure, human: Sample, blocks: Blocks) -> float | None:
    """The gap that two human samples of the run's size stay within 19 times in 20, from the gaps between halves."""
    if measure.column.better:
        return measure.floor(human, blocks) if measure.floor else None
    (statistic,), squares = measure.statistics(human, human), []
    for first, second in map(blocks.halves, range(_HALVINGS)):
        squares.append((statistic(first) - statistic(second)) ** 2 * first.mean())
    gap = critical_value(blocks.count) * math.sqrt(np.mean(squares))
    gap *= math.exp(min(statistic(blocks.of_text >= 0), 700)) if measure.scale == "log" else 1
    return gap if math.isfinite(gap) else None
