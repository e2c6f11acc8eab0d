"""What raters' answers show: whether they agree, and whether they prefer one of two."""

import math
from collections.abc import Iterable, Sequence

import numpy as np


def agreement(items: Iterable[Sequence[int]], levels: int) -> float:
    """Krippendorff's α for ordered levels from 1; NaN unless some item was rated twice, and two levels were used."""
    counts = np.array([np.bincount(own, minlength=levels + 1)[1:] for own in items if len(own) > 1], float)
    totals = counts.sum(0)
    if np.count_nonzero(totals) < 2:
        return math.nan
    ranks = totals.cumsum() - totals / 2
    apart = (ranks[:, None] - ranks) ** 2
    observed = np.einsum("ic,ck,ik->i", counts, apart, counts) @ (1 / (counts.sum(1) - 1))
    return float(1 - observed * (totals.sum() - 1) / (totals @ apart @ totals))


def chi_square(wins: int, votes: int) -> tuple[float, float]:
    """The statistic against an even split, with no continuity correction, and its p-value."""
    statistic = (2 * wins - votes) ** 2 / votes if votes else math.nan
    return statistic, math.erfc(math.sqrt(statistic / 2))
