"""How a gap is put to a trained infiller, the same in training and in use."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

from typica.models.network import Context

SHORTEST, LONGEST, CONTEXT = 5, 50, 50  # tokens
BIN_STARTS = (14, 23, 32, 41)  # of all five length bins but the first
GAP, WORDS, FIRST_BIN = range(3)
MARKS = FIRST_BIN + len(BIN_STARTS) + 1


@dataclass(frozen=True)
class Script:
    """Marks are ids past the tokenizer's, so that no text can spell one."""

    start: int
    end: int
    first_mark: int
    counts: list[int]  # of each token, in the training text

    def for_words(self, left: Sequence[int], right: Sequence[int], length: int) -> Context:
        """The word model answers with the span's subwords, rarest first."""
        return Context([self.start, self.first_mark + WORDS], self.for_span(left, right, length, ()).source)

    def for_span(self, left: Sequence[int], right: Sequence[int], length: int, subwords: Sequence[int]) -> Context:
        gap, words = self.first_mark + GAP, self.first_mark + WORDS
        size = self.first_mark + FIRST_BIN + bisect_right(BIN_STARTS, length)
        source = [*subwords, words, size, *left[-CONTEXT:], gap, *right[:CONTEXT], self.end]
        return Context([self.start, gap], source)

    def rarest_first(self, tokens: Sequence[int]) -> list[int]:
        return sorted(set(tokens), key=lambda token: (self.counts[token], token))
