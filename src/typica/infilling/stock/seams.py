"""The two edges of a gap, in tokens. Either may lie inside a word, or inside what a model writes as one token."""

import re
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from typica.errors import InputError
from typica.infilling.gap import Gap
from typica.infilling.order import Order
from typica.models.codec import Codec

LEFT_TOKENS, PRIMER_TOKENS, JOIN_TOKENS = 128, 48, 10
MOST_OWED = 4  # tokens
_TOO_LITTLE = 4  # tokens, to tell what kind of text this is
_FIRST_WORD = re.compile(r"\w{1,24}")
_TELLING_BYTES = 3  # fewer are the end of too many words

Tokens = NDArray[np.int64]


class Landing(NamedTuple):
    """A way into the right context: one of `tokens`, whose last `shared` bytes are that context's, then `rest`."""

    tokens: Tokens
    shared: int
    rest: tuple[int, ...]


class Seams:
    def __init__(self, order: Order) -> None:
        codec, gap = order.model.codec, order.gap
        self.codec, self.pieces = codec, codec.spelling.pieces
        # The end of a text is met as the end of a paragraph.
        ahead = _tokens_after(codec, gap.right) if gap.right else _tokens_after(codec, "\nA")[:1]
        self.near = _to_word_end(ahead, JOIN_TOKENS, self.pieces)
        self.landings = self._landings(gap)
        self.steps = MOST_OWED + order.longest + max(len(landing.rest) for landing in self.landings) + 1

        primer = "".join(f"{part}\n\n" for part in self._hints(order, ahead) if part)
        room = order.model.window - self.steps - 2
        if room < 2 * MOST_OWED:
            raise InputError(
                f"A fill of {order.longest} tokens leaves {codec.name} no room for context; ask for fewer."
            )
        left = _tokens_before(codec, gap.left)[-min(LEFT_TOKENS, room) :]
        primed = _tokens_before(codec, primer)[: room - len(left)]
        count = self._owed_count(left)
        self.owed = left[len(left) - count :]  # drawn again, since the fill may go on inside them
        self.owed_bytes = b"".join(self.pieces[token] for token in self.owed)
        self.context = [*codec.beginning(), *primed, *left[: len(left) - count]]

    def paying(self, written: int) -> list[int]:
        """The tokens that may follow the first `written` of those owed: the next, or one that spells all the rest."""
        rest = b"".join(self.pieces[token] for token in self.owed[written:])
        return list(dict.fromkeys([self.owed[written], *self.codec.spelling.starting_with(rest)]))

    def _hints(self, order: Order, ahead: list[int]) -> tuple[str, str]:
        """What the model reads before the left context: what follows the gap, then what the fill should hold.

        The first tokens after the gap are held back, since a model that had seen them would predict them after any
        fill.
        """
        later = ahead[len(self.near) :]
        following = self.codec.decode(_to_word_end(later, PRIMER_TOKENS, self.pieces)).strip()
        if len(later) + len(self.codec.plain_tokens(order.gap.left)) < _TOO_LITTLE:
            following = "A short story"  # or it would write any web page
        listed = f"Keywords: {', '.join(order.words)}" if order.words else ""
        return following, order.replaced if order.stays_close else listed

    def _owed_count(self, left: list[int]) -> int:
        """How many of the last tokens a longer one could replace."""
        tails = accumulate((self.pieces[token] for token in left[: -MOST_OWED - 1 : -1]), lambda tail, own: own + tail)
        counts = (count for count, tail in enumerate(tails, 1) if tail and self.codec.spelling.starting_with(tail))
        return 0 if left and self.pieces[left[-1]].endswith(b"\n") else max(counts, default=0)

    def _landings(self, gap: Gap) -> list[Landing]:
        spelling, near = self.codec.spelling, self.near
        first = self.pieces[near[0]]
        if first[:1].isspace():
            return [Landing(np.array(near[:1]), len(first), tuple(near[1:]))]
        word = found[0].encode() if (found := _FIRST_WORD.match(gap.right)) else first
        landings = [Landing(np.array(near[:1]), len(first), tuple(near[1:]))]
        for count, head in enumerate(accumulate(self.pieces[token] for token in near), 1):
            tells = head == word or _TELLING_BYTES <= len(head) < len(word)
            if longer := [token for token in (spelling.ending_with(head) if tells else ()) if token != near[0]]:
                landings.append(Landing(np.array(longer), len(head), tuple(near[count:])))
        if found or first.startswith((b'"', b"(", b"\xe2\x80\x9c")):  # the fill may have to end in a space
            spaced = self.codec.plain_tokens(
                " " + b"".join(self.pieces[token] for token in near).decode(errors="ignore")
            )
            if self.pieces[spaced[0]].startswith(b" "):
                landings.append(Landing(np.array(spaced[:1]), len(self.pieces[spaced[0]]) - 1, tuple(spaced[1:])))
        return landings


def _tokens_before(codec: Codec, text: str) -> list[int]:
    """GPT-2 spells line breaks at the very end as it does nowhere else."""
    return codec.plain_tokens(text + "A")[:-1] if text.endswith("\n") else codec.plain_tokens(text)


def _tokens_after(codec: Codec, text: str) -> list[int]:
    """Some tokenizers put a space before any text."""
    for lead in ("", "a" if text[0].isspace() else "\n"):
        tokens = codec.plain_tokens(lead + text)[len(codec.plain_tokens(lead)) :]
        if b"".join(codec.spelling.pieces[token] for token in tokens) == text.encode():
            return tokens
    return codec.plain_tokens(text) or codec.beginning()


def _to_word_end(tokens: list[int], count: int, pieces: list[bytes]) -> list[int]:
    """The first `count` tokens, and up to three more that finish the word."""
    ends = (end for end in range(count, min(count + 4, len(tokens))) if pieces[tokens[end]][:1].isspace())
    return tokens[: next(ends, count)]
