"""Self-BLEU, without comparing any two texts."""

import math
from collections.abc import Callable

import numpy as np

from typica.metrics.texts import Floats, Grams, Ints, Sequences, Statistic, Subset, Texts

ORDERS = (1, 2, 3, 4)
_SMOOTHING = 0.1  # matches, for an order that has none


def self_bleu(seqs: Sequences) -> float:
    """The mean BLEU-4 of each text against all the others, from 0 to 1: NLTK's, with smoothing method 1."""
    texts = Texts(seqs)
    return self_bleu_of(texts)(texts.everything)


def self_bleu_of(texts: Texts) -> Statistic:
    scores = bleu_against_the_rest(texts)
    return lambda subset: float(scores(subset).mean()) if subset.sum() > 1 else math.nan


def bleu_against_the_rest(texts: Texts) -> Callable[[Subset], Floats]:
    tables = [_shared(texts.grams(order)) for order in ORDERS]

    def scores(subset: Subset) -> Floats:
        lengths = texts.lengths[subset]
        matches = np.array([_matches(grams, subset)[subset] for grams in tables])  # [orders, texts]
        possible = np.maximum(lengths + 1 - np.array(ORDERS)[:, None], 1)
        log_precision = np.log(np.maximum(matches, _SMOOTHING) / possible).mean(0)
        log_brevity = np.minimum(1 - _nearest_other(lengths) / np.maximum(lengths, 1), 0)
        return np.where(matches[0] > 0, np.exp(log_precision + log_brevity), 0)

    return scores


def _shared(grams: Grams) -> Grams:
    """An n-gram of one text alone matches nothing."""
    shared = np.bincount(grams.gram)[grams.gram] > 1
    return Grams._make(column[shared] for column in grams)


def _matches(grams: Grams, subset: Subset) -> Floats:
    """A count is clipped by the largest in another text, so only an n-gram's leader is cut: to the runner-up."""
    kept = subset[grams.text]
    gram, text, count = (column[kept] for column in grams)
    leads, is_followed = np.diff(gram, prepend=-1) != 0, np.diff(gram, append=-1) == 0
    return np.bincount(text, np.where(leads, np.roll(count, -1) * is_followed, count), len(subset)).astype(np.float64)


def _nearest_other(lengths: Ints) -> Floats:
    """For each length the nearest of the others, the shorter on ties."""
    order = np.argsort(lengths)
    ranked = np.concatenate([[-math.inf], lengths[order], [math.inf]])
    below, own, above = ranked[:-2], ranked[1:-1], ranked[2:]
    nearest = np.empty(len(lengths))
    nearest[order] = np.where(own - below <= above - own, below, above)
    return nearest
