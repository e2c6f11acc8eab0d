"""How texts use the vocabulary."""

import math

import numpy as np

from typica.errors import whole_number
from typica.metrics.texts import Ints, Sequences, Statistic, Subset, Texts

COMMONEST = 5000


def zipf(seqs: Sequences) -> float:
    """Minus the least-squares slope of ln count on ln rank, over the 5,000 commonest tokens of all texts."""
    texts = Texts(seqs)
    return zipf_of(texts)(texts.everything)


def distinct(seqs: Sequences, k: int) -> float:
    """Distinct k-grams over tokens, all texts pooled. No k-gram spans two texts."""
    texts = Texts(seqs)
    return distinct_of(texts, whole_number("k", k, least=1))(texts.everything)


def ranked_counts(tokens: Ints) -> Ints:
    counts = np.bincount(tokens)
    return -np.sort(-counts[counts > 0])


def zipf_of(texts: Texts) -> Statistic:
    def statistic(subset: Subset) -> float:
        counts = ranked_counts(texts.tokens[subset[texts.owners]])[:COMMONEST]
        if len(counts) < 2:
            return math.nan
        ranks = np.log(np.arange(1, len(counts) + 1))
        ranks -= ranks.mean()
        return float((ranks * np.log(counts[0] / counts)).sum() / (ranks * ranks).sum())

    return statistic


def distinct_of(texts: Texts, order: int) -> Statistic:
    grams = texts.grams(order)

    def statistic(subset: Subset) -> float:
        tokens = int(texts.lengths[subset].sum())
        return (
            int(np.count_nonzero(np.diff(grams.gram[subset[grams.text]], prepend=-1))) / tokens if tokens else math.nan
        )

    return statistic
