"""Intervals and paired tests, from a jackknife that leaves out whole groups.

A bootstrap would put copies of a text in one sample, and Self-BLEU and dist-k would count them as repetition.
"""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv, stdtrit

from typica.metrics.texts import Floats, Statistic, Subset

ALPHA = 0.05
MOST_BLOCKS = 40


class Blocks:
    """Texts in blocks of like size. A group's texts, which are not independent, stay in one block."""

    def __init__(self, groups: Sequence[Hashable]) -> None:
        sizes = Counter(groups)
        filled, homes = np.zeros(min(len(sizes), MOST_BLOCKS)), {}
        for group, size in sizes.most_common():
            homes[group] = int(filled.argmin())
            filled[homes[group]] += size
        self.count, self.of_text = len(filled), np.array([homes[group] for group in groups])

    def halves(self, seed: int) -> tuple[Subset, Subset]:
        """Two random samples of equal size that share no block."""
        order = np.random.default_rng(seed).permutation(self.count)
        first = np.isin(self.of_text, order[: self.count // 2])
        size = min(first.sum(), (~first).sum())
        return first & (first.cumsum() <= size), ~first & ((~first).cumsum() <= size)

    def mixed_halves(self, seed: int) -> tuple[Subset, Subset]:
        """Two random samples of equal size that share every block, as a strategy's texts share the human prompts."""
        order = np.lexsort((np.random.default_rng(seed).random(len(self.of_text)), self.of_text))
        pairs = order[: len(order) // 2 * 2].reshape(-1, 2)
        return np.isin(np.arange(len(order)), pairs[:, 0]), np.isin(np.arange(len(order)), pairs[:, 1])


@dataclass(frozen=True)
class Estimate:
    """A figure, with what it would be without each block. Sums and differences of estimates stay paired."""

    value: float
    without: Floats  # [blocks]
    own_variance: float = 0.0  # that leaving texts out doesn't show, such as a clustering's

    def __add__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value + other.value, self.without + other.without, self.own_variance + other.own_variance)

    def __sub__(self, other: "Estimate") -> "Estimate":
        return self + Estimate(-other.value, -other.without, other.own_variance)

    @property
    def variance(self) -> float:
        return float((len(self.without) - 1) * self.without.var()) + self.own_variance

    def margin(self, tests: int = 1) -> float:
        """Half the width of an interval that holds for so many tests at once."""
        return critical_value(len(self.without), tests) * math.sqrt(self.variance)


def critical_value(blocks: int, tests: int = 1) -> float:
    return float(stdtrit(blocks - 1, 1 - ALPHA / 2 / tests))


def jackknife(statistics: Sequence[Statistic], blocks: Blocks) -> Estimate:
    """The mean of one statistic, or of several that differ only by a seed."""
    subsets = [blocks.of_text != block for block in range(-1, blocks.count)]
    values = np.array([[statistic(subset) for subset in subsets] for statistic in statistics])
    between_seeds = float(values[:, 0].var(ddof=1)) if len(values) > 1 else 0.0
    return Estimate(float(values[:, 0].mean()), values[:, 1:].mean(0), between_seeds)


def share_interval(share: Estimate, texts: int) -> tuple[float, float]:
    """Clopper and Pearson's, at the number of independent texts that the sample is worth (Korn and Graubard)."""
    p = share.value
    worth = min(p * (1 - p) / share.variance, texts) if 0 < p < 1 and share.variance else texts
    worth *= (critical_value(texts) / critical_value(len(share.without))) ** 2
    low = betaincinv(p * worth, (1 - p) * worth + 1, ALPHA / 2) if p > 0 else 0
    high = betaincinv(p * worth + 1, (1 - p) * worth, 1 - ALPHA / 2) if p < 1 else 1
    return float(low), float(high)


def is_farther(other: Estimate, best: Estimate, aim: Estimate | None, tests: int) -> tuple[bool, float]:
    """Whether `other` surely lies farther from `aim` than `best` does, and if not, the gap that would show.

    With no `aim`, whether the two differ at all.
    """
    # |other - aim| > |best - aim| exactly when these two have the same sign.
    contrasts = [other - best] if aim is None else [other - best, other + best - aim - aim]
    doubts = [margin for contrast in contrasts if not abs(contrast.value) > (margin := contrast.margin(tests))]
    return not doubts, max(doubts, default=0.0)
