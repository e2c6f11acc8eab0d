"""How much texts repeat themselves."""

import numpy as np

from typica.metrics.texts import Floats, Sequences, Statistic, Texts, ratio

SPANS = (16, 32, 128)
LONGEST_LOOP = 90
_COPIES_OF_A_SHORT_LOOP = 51


def rep(seqs: Sequences) -> float:
    """The share of tokens that occur among the 16, 32 or 128 before them in their text: the mean of the three."""
    texts = Texts(seqs)
    return rep_of(texts)(texts.everything)


def looping(seqs: Sequences) -> float:
    """The share of texts that end in a loop: copies of a phrase of 3 to 90 tokens, or 51 of a shorter one."""
    texts = Texts(seqs)
    return looping_of(texts)(texts.everything)


def rep_of(texts: Texts) -> Statistic:
    return ratio(repeats(texts), texts.lengths)


def repeats(texts: Texts) -> Floats:
    """Each text's REP times its length."""
    places = np.argsort(texts.tokens, kind="stable")
    before, after = places[:-1], places[1:]
    again = (texts.tokens[before] == texts.tokens[after]) & (texts.owners[before] == texts.owners[after])
    spans_met = ((after - before)[again, None] <= SPANS).mean(1)
    return np.bincount(texts.owners[after[again]], spans_met, len(texts)).astype(np.float64)


def looping_of(texts: Texts) -> Statistic:
    return ratio([_ends_in_a_loop(tokens) for tokens in texts.lists])


def _ends_in_a_loop(tokens: list[int]) -> bool:
    sizes = range(1, min(LONGEST_LOOP, len(tokens) // 2) + 1)
    copies = {size: _copies_at_the_end(tokens, size) for size in sizes}
    size = max(copies, key=copies.__getitem__, default=0)  # the smallest on ties
    return copies.get(size, 0) >= (2 if size >= 3 else _COPIES_OF_A_SHORT_LOOP)


def _copies_at_the_end(tokens: list[int], size: int) -> int:
    matched = 0
    while size + matched < len(tokens) and tokens[-1 - matched] == tokens[-1 - matched - size]:
        matched += 1
    return 1 + matched // size
