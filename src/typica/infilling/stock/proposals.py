"""What a fill may say next: the model's logits, shaped by the writer's words and the text on both sides."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from typica.decoding.phrases import Progress
from typica.infilling.gap import COPIED_WORDS, WORD, words_of
from typica.infilling.order import Order
from typica.infilling.stock.seams import Seams
from typica.models.spelling import Spelling

Floats = NDArray[np.float32]


class K:
    RARE, ECHO, FLOOR = 0.35, 1.5, 4.0


_COMMON = 500  # the id up to which a token counts as common
_WHOLE_WORD_SHARE = 0.2
_UNLESS_SEEN = [*"[]{}<>|#*_\\^~=@`&/\n\r\t\xa0", "  "]
_QUOTES = (('"', "“”"), ("'", "‘’"))  # noqa: RUF001
_GENTLE, _URGENT = 2.0, 12.0  # nats added to a word that is still to come, at first and at last


@dataclass(eq=False)
class Path:
    """A fill while it is being written."""

    opening: int  # which of stage one's it grew from
    tokens: tuple[int, ...] = ()
    spelt: bytes = b""  # the owed bytes included
    length: int = 0  # in tokens that add to the fill
    worth: float = 0  # its log-probability, with part of the price of its rare words given back
    seeded: int = 0  # bytes that stage one wrote
    progress: Progress | None = None


class Proposals:
    def __init__(self, order: Order, seams: Seams) -> None:
        self.order, self.seams, self.spelling = order, seams, order.model.codec.spelling
        gap, pieces = order.gap, self.spelling.pieces
        self.refunds = K.RARE * _rarities(self.spelling)
        self.bias = self.refunds.copy()
        self.bias[[token for token in seams.near if self.refunds[token] > 0]] += K.ECHO
        seen = gap.left + gap.right + " ".join(order.words)
        unseen = [mark for mark in _UNLESS_SEEN if mark not in seen]
        for straight, curly in _QUOTES:
            if any(mark in seen for mark in curly) != (straight in seen):
                unseen += curly if straight in seen else straight
        for mark in ("", *unseen):
            self.bias[self.spelling.holding(mark.encode()) if mark else self.spelling.tokens[b""]] = -math.inf
        self.sequels: dict[tuple[str, ...], set[int]] = defaultdict(set)
        for text in (gap.left, gap.right, order.replaced):
            self._learn_sequels(text, self.sequels)
        self.spaces = [token for space in (b" ", b"\n") for token in self.spelling.starting_with(space)]
        self.pieces, self.before = pieces, gap.left[-80:]

    def root(self) -> Path:
        phrases = self.order.phrases
        return Path(0, progress=phrases and phrases.start([*self.seams.context, *self.seams.owed]))

    def text(self, spelt: bytes) -> str:
        return spelt[len(self.seams.owed_bytes) :].decode(errors="replace")

    def lacking(self, path: Path) -> int:
        return self.order.phrases.lacking(path.progress) if self.order.phrases else 0

    def extended(self, path: Path, token: int, log_prob: float) -> Path:
        spelt, phrases = path.spelt + self.pieces[token], self.order.phrases
        fresh = spelt[max(len(path.spelt), len(self.seams.owed_bytes)) :]
        progress = phrases and phrases.after(path.progress, fresh)
        worth = path.worth + log_prob + float(self.refunds[token])
        return Path(path.opening, (*path.tokens, token), spelt, path.length + bool(fresh), worth, path.seeded, progress)

    def shaped(self, path: Path, logits: Floats) -> Floats:
        """A new row to draw the next token from."""
        if len(path.spelt) < len(self.seams.owed_bytes):
            return self._paying(path, logits)
        shaped = logits + self.bias
        text = self.text(path.spelt)
        if not text and not self.before[-1:].strip():
            shaped[self.spaces] = -math.inf
        recent, own = tuple(words_of(self.before + text)[2 - COPIED_WORDS :]), defaultdict(set)
        self._learn_sequels(text, own)
        shaped[list(self.sequels.get(recent, set()) | own[recent])] = -math.inf
        return self._with_words(path, logits, shaped) if self.order.phrases else shaped

    def _paying(self, path: Path, logits: Floats) -> Floats:
        seams = self.seams
        allowed, own = seams.paying(len(path.tokens)), seams.owed[len(path.tokens)]
        if seams.owed_bytes[-1:].isalnum() and logits[own] >= np.logaddexp.reduce(logits[allowed]) + math.log(
            _WHOLE_WORD_SHARE
        ):
            allowed = [own]  # the writer's last word is whole, as likely as not, and stays as it is
        shaped = np.full_like(logits, -math.inf)
        shaped[allowed] = logits[allowed] + self.bias[allowed]
        shaped[own] = logits[own] - 20 * (self.pieces[own] == b" ")
        if self.order.phrases and seams.owed_bytes == b" ":
            steered = self._with_words(path, logits, shaped.copy())
            shaped[allowed] = steered[allowed] if np.isfinite(steered[allowed]).any() else shaped[allowed]
        return shaped

    def _with_words(self, path: Path, logits: Floats, shaped: Floats) -> Floats:
        """Words still to come grow likelier as room runs out, so that each falls where it fits best."""
        phrases, progress = self.order.phrases, path.progress
        assert phrases is not None
        assert progress is not None
        lacking, ways = phrases.lacking(progress), phrases.advancing(progress)
        spare = self.order.longest - path.length - lacking
        if phrases.ends_in_phrase(progress):  # it counts only if the word stops here
            closed = np.full_like(shaped, -math.inf)
            closed[phrases.closers] = shaped[phrases.closers]
            shaped = closed
        if not lacking:
            return shaped
        if spare <= 0:
            shaped.fill(-math.inf)
        unmet = len(phrases.listed) - progress.met.bit_count()
        urgency = min(max(1.25 - spare / (8 * (unmet + 1)), 0), 1)
        for tokens in ways:
            gains = np.array(
                [phrases.lacking(phrases.after(progress, self.pieces[token])) < lacking for token in tokens]
            )
            inside = np.array([progress.in_word and self.pieces[token][:1].isalnum() for token in tokens])
            bonus = np.where(inside, 2 * _URGENT, _GENTLE + urgency * (_URGENT - _GENTLE))
            shaped[tokens[gains]] = (logits[tokens] + bonus)[gains]
        return shaped

    def _learn_sequels(self, text: str, sequels: dict[tuple[str, ...], set[int]]) -> None:
        """After each run of words, the first token of the word that would carry it on."""
        words, plain = WORD.findall(text), words_of(text)
        run = COPIED_WORDS - 2
        for start, word in enumerate(words[run:]):
            sequels[tuple(plain[start : start + run])].add(self.spelling.first_token(f" {word}".encode()))


@lru_cache(2)
def _rarities(spelling: Spelling) -> Floats:
    """By Zipf's law, the nats by which each token that begins a word is rarer than the common ones."""
    begins_word = [bool(re.match(rb" [A-Za-z]{3}", piece)) for piece in spelling.pieces]
    ranks = np.arange(len(begins_word), dtype=np.float32).clip(_COMMON, 20 * _COMMON)
    rarities: Floats = np.log(ranks / _COMMON) * np.array(begins_word, np.float32)
    return rarities
