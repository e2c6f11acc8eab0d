"""Texts as arrays. A metric tallies them once, and then gives its figure for any subset cheaply."""

import math
from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from typica.errors import InputError

Sequences = Iterable[Iterable[Hashable]]
Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Subset = NDArray[np.bool_]  # [texts]
Statistic = Callable[[Subset], float]


class Grams(NamedTuple):
    """How often each text holds each n-gram. The entries of one n-gram lie together, the largest count first."""

    gram: Ints
    text: Ints
    times: Ints


class Texts:
    def __init__(self, seqs: Sequences) -> None:
        numbers: dict[Hashable, int] = {}
        try:
            self.lists = [[numbers.setdefault(token, len(numbers)) for token in _tokens(seq)] for seq in seqs]
        except TypeError as error:
            raise InputError(f"A metric takes a list of texts, each a list of tokens ({error}).") from error
        self.lengths: Ints = np.array([len(tokens) for tokens in self.lists], np.int64)
        self.tokens: Ints = np.fromiter(chain.from_iterable(self.lists), np.int64)  # end to end
        self.owners: Ints = np.repeat(np.arange(len(self.lists)), self.lengths)
        self._ids = [self.tokens]  # for each order, of the n-gram that starts at each place
        self._grams: dict[int, Grams] = {}

    def __len__(self) -> int:
        return len(self.lists)

    @cached_property
    def everything(self) -> Subset:
        return np.ones(len(self), np.bool_)

    def grams(self, order: int) -> Grams:
        if order > self.lengths.max(initial=0):
            return Grams(*np.empty((3, 0), np.int64))
        while len(self._ids) < order:
            pairs = self._ids[-1][:-1] * len(self.tokens) + self.tokens[len(self._ids) :]
            self._ids.append(np.unique(pairs, return_inverse=True)[1])
        if order not in self._grams:
            ids = self._ids[order - 1]
            owners = self.owners[: len(ids)]
            within = owners == self.owners[order - 1 :]
            entries, count = np.unique((ids * len(self) + owners)[within], return_counts=True)
            gram, text = np.divmod(entries, len(self))
            ranked = np.argsort(gram * (count.max() + 1) - count, kind="stable")
            self._grams[order] = Grams(gram[ranked], text[ranked], count[ranked])
        return self._grams[order]


def _tokens(seq: Iterable[Hashable]) -> Iterable[Hashable]:
    if isinstance(seq, str):
        raise InputError("A metric takes each text as a list of tokens, not as a string; split or tokenise it.")
    return seq.tolist() if hasattr(seq, "tolist") else seq  # a tensor's elements hash by identity


def ratio(sums: ArrayLike, weights: ArrayLike | None = None) -> Statistic:
    """A pooled figure: the texts' sums over their weights, which are 1 each by default."""
    above = np.asarray(sums, np.float64)
    below = np.ones_like(above) if weights is None else np.asarray(weights, np.float64)
    return lambda subset: float(above[subset].sum() / total) if (total := below[subset].sum()) else math.nan
