"""The objective: how far a row's texts lie from the human ones, text by text."""

import math
import re
from collections.abc import Mapping

import numpy as np

from typica.errors import InputError
from typica.evaluation.measures import Measure, Sample
from typica.metrics.repetition import repeats
from typica.metrics.texts import Floats, Statistic
from typica.metrics.uncertainty import Blocks
from typica.reports.results import Column

UNLIKELY = 7  # nats: a chance under one in a thousand
WEIGHTS = {"surprisal": 1.0, "rep": 1.0, "unlikely": 0.5, "overlap": 0.5, "length": 1.0}
SCREENED = ("surprisal", "rep", "unlikely")  # the first of them, which can be estimated without generating
_LEAST_SCALES = np.array([0.05, 0.01, 0.005, 0.01, 2])  # for a figure in which the human texts hardly differ
_WORD = re.compile(r"\w+")


def checked_weights(given: Mapping[str, float] | None, *, replies: bool) -> dict[str, float]:
    weights = WEIGHTS | ({} if replies else {"length": 0.0})
    if not isinstance(given, Mapping | None):
        raise InputError(f"weights maps figures to numbers, as in {{'rep': 2}}, unlike {given!r}.")
    for name, weight in (given or {}).items():
        if name not in weights:
            raise InputError(f"There is no figure {name!r} to weigh; choose from {', '.join(WEIGHTS)}.")
        if not isinstance(weight, int | float) or not 0 <= weight < math.inf:
            raise InputError(f"The weight of {name} must be a number of 0 or more, not {weight!r}.")
        weights[name] = float(weight)
    if not any(weights[name] for name in SCREENED):
        raise InputError(f"Settings are screened by {', '.join(SCREENED)}; give one of them a weight above 0.")
    return weights


def per_text(sample: Sample) -> Floats:
    """[texts, figures], in the order of `WEIGHTS`. An empty text has 0 for each."""
    rows = []
    for (text, _), scores, prompt, repeated in zip(
        sample.written, sample.scores, sample.prompts, repeats(sample.texts), strict=True
    ):
        said = prompt if isinstance(prompt, str) else " ".join(turn["content"] for turn in prompt)
        words, known = _WORD.findall(text.casefold()), set(_WORD.findall(said.casefold()))
        sums = np.array([scores.surprisals.sum(dtype=np.float64), repeated, (scores.surprisals > UNLIKELY).sum()])
        length = len(scores.token_ids)
        rows.append([*sums / max(length, 1), sum(word in known for word in words) / max(len(words), 1), length])
    return np.array(rows)


class Distance:
    """The weighted mean, over the figures, of the earth mover's distance between two sets of texts' values.

    Each figure's unit is the mean gap between two human texts.
    """

    def __init__(self, human: Sample, weights: Mapping[str, float]) -> None:
        self.human, count = per_text(human), len(human.scores)
        gaps = (2 * np.arange(count) - count + 1) @ np.sort(self.human, 0) / math.comb(count, 2)
        self.prices = np.array(list(weights.values())) / sum(weights.values()) / np.maximum(gaps, _LEAST_SCALES)

    def between(self, first: Floats, second: Floats) -> float:
        """The area between their quantile functions."""
        steps = np.union1d(*(np.arange(len(own) + 1) / len(own) for own in (first, second)))
        middles = (steps[1:] + steps[:-1]) / 2
        one, other = (np.sort(own, 0)[(middles * len(own)).astype(int)] for own in (first, second))
        return float(np.diff(steps) @ np.abs(one - other) @ self.prices)

    def statistic(self, sample: Sample) -> Statistic:
        """Against the human texts of the same passages, which are the first ones."""
        figures = per_text(sample)
        return lambda subset: self.between(figures[subset], self.human[: len(figures)][subset])

    def floor(self, blocks: Blocks) -> float:
        """Between two human samples of this size, from that between halves."""
        halves = map(blocks.mixed_halves, range(20))
        return float(np.mean([self.between(self.human[one], self.human[other]) for one, other in halves])) / math.sqrt(
            2
        )

    @property
    def measure(self) -> Measure:
        column = Column(
            "distance", "Distance", 2, "What the search minimises; 1 is the gap between two human texts", better="lower"
        )
        return Measure(column, lambda row, _: [self.statistic(row)], floor=lambda _, blocks: self.floor(blocks))
