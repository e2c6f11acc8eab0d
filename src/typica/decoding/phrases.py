"""The phrases of `include`: which of them a text holds as whole words, and which tokens would add to them.

Texts are matched as bytes, so a phrase counts however it was tokenised.
"""

import codecs
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from typica.errors import InputError
from typica.models.codec import Codec, lead_in, writable

MOST_PHRASES, MOST_CHARACTERS = 200, 1000
_REMEMBERED = 2**14
_UNSPACED_SCRIPTS = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")


class Progress(NamedTuple):
    met: int  # a bit for each phrase that is certainly in the text
    begun: tuple[bytes, ...]  # the ends of the text that begin a spelling, at the edge of a word
    in_word: bool
    pending: bytes  # of an unfinished character
    doubtful: int = 0  # phrases before the "n'" that ends the text: won't holds no won


@cache
def _is_in_word(character: str) -> bool:
    joins = character == "_" or unicodedata.category(character)[0] in "LMN"
    return joins and not _UNSPACED_SCRIPTS.match(character)


def _spellings(phrase: str) -> list[str]:
    """Letters may be raised. Capitals stay, so that Rose is never a rose; only a longer phrase's first may fall."""
    words = phrase.split(" ")
    cases = [phrase, _raised(phrase), " ".join(map(_raised, words)), phrase.upper()]
    cases += [phrase[0].lower() + phrase[1:]] if len(words) > 1 and words[1].islower() else []
    return [space + case for case in dict.fromkeys(cases) for space in (" ", "")]


def _raised(text: str) -> str:
    return text[:1].upper() + text[1:]


class Phrases:
    def __init__(self, phrases: Sequence[str], codec: Codec) -> None:
        listed = list(dict.fromkeys(writable(phrase).strip() for phrase in phrases))
        if "" in listed:
            raise InputError("A phrase to include is empty; remove it.")
        if len(listed) > MOST_PHRASES or max(map(len, listed)) > MOST_CHARACTERS:
            raise InputError(f"include takes at most {MOST_PHRASES} phrases of {MOST_CHARACTERS} characters each.")
        self.listed, self.codec, self.pieces = listed, codec, codec.spelling.pieces
        self.sizes: list[int] = []  # of each phrase, in tokens
        self.beginnings: set[bytes] = set()
        self.whole: dict[bytes, int] = defaultdict(int)  # the phrases that a spelling spells, as bits
        self.credit: dict[bytes, list[tuple[int, int]]] = defaultdict(list)  # a phrase, and its tokens met
        self.onward: dict[bytes, list[tuple[int, int]]] = defaultdict(list)  # a phrase, and a token that earns credit
        for number, phrase in enumerate(listed):
            self._learn(number, phrase)
        self.closers = np.flatnonzero([self._closes_words(piece) for piece in self.pieces])
        self.after = lru_cache(_REMEMBERED)(self._after)
        self.lacking = lru_cache(_REMEMBERED)(self._lacking)
        self.advancing = lru_cache(_REMEMBERED)(self._advancing)

    def start(self, prompt: list[int]) -> Progress:
        before = "" if self.codec.has_encoder else self.codec.decode(lead_in(self.codec.decode, prompt))
        return Progress(0, (), bool(before) and _is_in_word(before[-1]), b"")

    def ends_in_phrase(self, progress: Progress) -> bool:
        return self._met_at_end(progress) != progress.met

    def _learn(self, number: int, phrase: str) -> None:
        spelling = self.codec.spelling
        splits = [pieces for text in _spellings(phrase) if (pieces := spelling.split(text))]
        if not splits:
            raise InputError(f"{self.codec.name} has no tokens that spell {phrase!r}; leave it out, or respell it.")
        size = len(splits[0])
        self.sizes.append(size)
        for pieces in splits:
            spelt = b"".join(pieces)
            self.whole[spelt] |= 1 << number
            self.beginnings.update(spelt[:end] for end in range(1, len(spelt) + 1))
            for met, end in enumerate(list(accumulate(map(len, pieces)))[-size:], max(size - len(pieces), 0) + 1):
                self.credit[spelt[:end]].append((number, met))
                for start in range(max(end - spelling.longest, 0), end):
                    tokens = spelling.tokens.get(spelt[start:end], ())
                    self.onward[spelt[:start]] += [(number, token) for token in tokens]

    def _after(self, progress: Progress, piece: bytes) -> Progress:
        met, begun, in_word, pending, doubtful = progress
        text, used = codecs.utf_8_decode(pending + piece, "replace", False)
        for character in text:
            met, doubtful = met if character in "tT" else met | doubtful, 0
            if not (in_word and _is_in_word(character)):
                for part in begun:
                    if character in "'’" and part.endswith((b"n", b"N")):
                        doubtful |= self.whole.get(part, 0)
                    else:
                        met |= self.whole.get(part, 0)
                begun = (*begun, b"")
            begun = tuple(longer for part in begun if (longer := part + character.encode()) in self.beginnings)
            in_word = _is_in_word(character)
        return Progress(met, begun, in_word, (pending + piece)[used:], doubtful)

    def _lacking(self, progress: Progress) -> int:
        """How many tokens of the phrases are still to come, if the text were to end here."""
        met = self._met_at_end(progress)
        credits = (pair for part in self._parts(progress) for pair in self.credit.get(part, ()))
        earned = max((tokens for number, tokens in credits if not met >> number & 1), default=0)
        return sum(size for number, size in enumerate(self.sizes) if not met >> number & 1) - earned

    def _advancing(self, progress: Progress) -> list[NDArray[np.int64]]:
        """The tokens that carry on each begun phrase, and those that begin one: apart, so none crowds out another."""
        met = self._met_at_end(progress)
        ways = [self.onward.get(part, []) for part in self._parts(progress) if part]
        ways += [[way for way in self.onward[b""] if not progress.in_word or self._closes_words(self.pieces[way[1]])]]
        tokens = ({token for number, token in way if not met >> number & 1} for way in ways)
        return [np.array(sorted(own), np.int64) for own in tokens if own]

    def _parts(self, progress: Progress) -> list[bytes]:
        return [part + progress.pending for part in (*progress.begun, *(() if progress.in_word else (b"",)))]

    def _met_at_end(self, progress: Progress) -> int:
        met = progress.met | progress.doubtful
        for part in () if progress.pending else progress.begun:
            met |= self.whole.get(part, 0)
        return met

    @staticmethod
    def _closes_words(piece: bytes) -> bool:
        first = piece.decode(errors="replace")[:1]
        return first not in ("", "\N{REPLACEMENT CHARACTER}") and not _is_in_word(first)
