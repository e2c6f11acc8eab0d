"""What a study's report is made of, and the means in it."""

import math
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from typica.metrics.uncertainty import Blocks, Estimate, jackknife

Answers = dict[int, list[list[int]]]  # by task, then by question: the levels that count


class Findings(NamedTuple):
    figures: dict[str, Any]  # unrounded
    grid: list[list[str]]  # as it is read, with its header
    legend: list[str]


class Mean(NamedTuple):
    """With its 95 % interval, which one group doesn't give."""

    value: float
    low: float | None
    high: float | None

    def shown(self, digits: int = 2, scale: int = 1) -> str:
        value, low, high = (None if own is None else f"{own * scale:z.{digits}f}" for own in self)
        return f"{value} ({low}–{high})" if low else str(value)


def estimate(values: ArrayLike, groups: Sequence[Hashable]) -> Estimate | None:
    own, blocks = np.asarray(values, float), Blocks(groups)
    return jackknife([lambda subset: float(own[subset].mean())], blocks) if blocks.count > 1 else None


def mean_of(values: ArrayLike, groups: Sequence[Hashable], least: float, most: float, widening: float = 1) -> Mean:
    value, found = float(np.mean(np.asarray(values))), estimate(values, groups)
    if found is None:
        return Mean(value, None, None)
    margin = widening * found.margin()
    return Mean(value, max(value - margin, least), min(value + margin, most))


def defined(value: float) -> float | None:
    return None if math.isnan(value) else value


def rounded(value: float) -> str:
    return "–" if math.isnan(value) else f"{value:z.2f}"
