"""IBM Model 2 with a prior for the diagonal (Dyer et al.'s), on subwords and with no null word."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import digamma

from typica.translation.layout import Ints, Layout

_ROUNDS, _TENSION = 5, 4.0
_SPARSITY = 0.01  # a Dirichlet prior, without which a rare word collects the tokens around it
_LINKS_AT_ONCE = 2_000_000

Sentences = Sequence[Sequence[int]]


class _Links(NamedTuple):
    """Every way to align each target token: its layout has a sentence for each of those."""

    keys: Ints  # source token × vocabulary + target token
    priors: NDArray[np.float64]
    layout: Layout


def align(sources: Sentences, targets: Sentences, vocab: int) -> list[Ints]:
    """For each target token, the place of its source token."""

    sizes = np.cumsum([len(source) * len(target) for source, target in zip(sources, targets, strict=True)])
    edges = [0, *np.flatnonzero(np.diff(sizes // _LINKS_AT_ONCE)) + 1, len(sources)]

    def chunks() -> Iterator[_Links]:
        return (_links(sources[start:end], targets[start:end], vocab) for start, end in pairwise(edges))

    keys = np.empty(0, np.int64)
    for links in chunks():
        keys = np.union1d(keys, links.keys)
    chances, givers = np.ones(len(keys)), keys // vocab
    for _ in range(_ROUNDS):
        counts = np.full(len(keys), _SPARSITY)
        for own, priors, layout in chunks():
            shares = chances[places := keys.searchsorted(own)] * priors
            shares /= np.add.reduceat(shares, layout.starts)[layout.sentences]
            counts += np.bincount(places, shares, len(keys))
        chances = np.exp(digamma(counts) - digamma(np.bincount(givers, counts))[givers])
    best = []
    for own, priors, layout in chunks():
        order = np.lexsort((-chances[keys.searchsorted(own)] * priors, layout.sentences))
        best.append(layout.positions[order[layout.starts]])
    return np.split(np.concatenate(best), np.cumsum([*map(len, targets)])[:-1])


def conditional_entropy(sources: Sentences, targets: Sentences, vocab: int) -> float:
    """Zhou et al.'s: of the target tokens that are aligned with a source token, in nats, as a mean over its types."""
    aligned = zip(sources, targets, align(sources, targets, vocab), strict=True)
    links = np.concatenate([np.take(source, places) * vocab + target for source, target, places in aligned])
    keys, counts = np.unique(links, return_counts=True)
    givers = np.unique(keys // vocab, return_inverse=True)[1]
    chances = counts / np.bincount(givers, counts)[givers]
    return float(np.bincount(givers, chances * np.log(1 / chances)).mean())


def _links(sources: Sentences, targets: Sentences, vocab: int) -> _Links:
    (source_ids, source), (target_ids, target) = (Layout.of(own, torch.device("cpu")) for own in (sources, targets))
    links = Layout(source.lengths[target.sentences], source.device)
    pairs = target.sentences[links.sentences]
    keys = source_ids.numpy()[source.starts[pairs] + links.positions] * vocab + target_ids.numpy()[links.sentences]
    along = (target.positions[links.sentences] + 0.5) / target.lengths[pairs]
    return _Links(keys, np.exp(-_TENSION * abs((links.positions + 0.5) / source.lengths[pairs] - along)), links)
