"""What a fill may say next: the model's logits, shaped by the writer's words and the text on both sides."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from typica.decoding.phrases import Phrases, Progress
from typica.infilling.gap import COPIED_WORDS, WORD, words_of
from typica.infilling.order import Order
from typica.infilling.rarity import rare_words
from typica.infilling.stock.seams import Seams
from typica.models.spelling import Spelling

Floats = NDArray[np.float32]
Sequels = dict[tuple[str, ...], set[int]]

# Bonuses, in nats.
_ECHO_EARLY, _ECHO_LATE = 5.5, 3.0  # for a rare word just after the gap, which the fill should lead up to
_GENTLE, _URGENT = 3.0, 12.0  # for a writer's word that is still to come, at first and at last
_PAIRING = 2.5  # for a quotation mark that the right context calls for; against one that would be too many
_REFUND = 0.45  # of what a word costs for being rare alone, so that a search doesn't shun it

DRAWN_WITHIN = 4.5  # nats of the likeliest token
_UNASKED_STRAIN = 0.25  # of its weight where there are words to fit in

_COMMON, _RAREST = 500, 10_000  # ids between which rarity grows
_ECHOED_SHARE = 0.03  # of the vocabulary, that is too common to lead up to
_WHOLE_PIECES = 1000  # below this id, a token begins too many words to stand for one
_ROOM_FOR_A_WORD = 8  # tokens
_WHOLE_WORD_SHARE = 0.02
_UNLESS_SEEN = [*"[]{}<>|#*_\\^~=@`&/\n\r\t\xa0", "  "]
_QUOTES = (('"', "“”"), ("'", "‘’"))  # noqa: RUF001


@dataclass(frozen=True)
class Path:
    """A fill while it is being written."""

    opening: int  # which of stage one's it grew from
    tokens: tuple[int, ...] = ()
    spelt: bytes = b""  # the owed bytes included
    length: int = 0  # in tokens that add to the fill
    worth: float = 0  # its log-probability, with the refunds
    strain: float = 0  # how much less likely its steered tokens were than any that would have been drawn
    seeded: int | None = None  # how many bytes stage one wrote, once it is over
    progress: Progress | None = None
    is_last: bool = False  # whether its last token was chosen only to end on


class Proposals:
    def __init__(self, order: Order, seams: Seams) -> None:
        codec, gap = order.model.codec, order.gap
        self.order, self.seams, self.spelling, self.pieces = order, seams, codec.spelling, codec.spelling.pieces
        self.refunds = _REFUND * _rarities(self.spelling)
        self.bias = self.refunds.copy()
        self.bias[self.spelling.tokens[b""]] = -math.inf
        for mark in _foreign_marks(gap.left + gap.right + " ".join(order.words)):
            self.bias[self.spelling.holding(mark.encode())] = -math.inf
        self.spaces = [token for space in (b" ", b"\n") for token in self.spelling.starting_with(space)]
        self.quotes = sorted({token for mark in '"“”' for token in self.spelling.holding(mark.encode())})
        self.sequels = self._sequels(gap.left, gap.right, order.replaced)
        ahead = rare_words(codec, codec.decode(seams.near), gap.left + gap.right, len(seams.near), _ECHOED_SHARE)
        known = set(words_of(gap.left))
        spellings = (codec.plain_tokens(f" {word}") for word in ahead if word.lower() not in known)
        self.echoes = [tokens for tokens in spellings if tokens[0] > _WHOLE_PIECES]

    def root(self, opening: int) -> Path:
        phrases = self.order.phrases
        return Path(opening, progress=phrases.start([*self.seams.context, *self.seams.owed]) if phrases else None)

    def text(self, spelt: bytes) -> str:
        return spelt[len(self.seams.owed_bytes) :].decode(errors="replace")

    def lacking(self, path: Path) -> int:
        """Tokens of the writer's words."""
        return self.order.phrases.lacking(path.progress) if self.order.phrases else 0

    def extended(self, path: Path, token: int, log_probs: Floats) -> Path:
        spelt, phrases = path.spelt + self.pieces[token], self.order.phrases
        fresh = spelt[max(len(path.spelt), len(self.seams.owed_bytes)) :]
        progress = phrases.after(path.progress, fresh) if phrases else None
        worth = path.worth + float(log_probs[token] + self.refunds[token])
        strain = max(float(log_probs.max() - log_probs[token]) - DRAWN_WITHIN, 0) * bool(fresh)
        strain = path.strain + strain * (1 if phrases else _UNASKED_STRAIN)
        length, tokens = path.length + bool(fresh), (*path.tokens, token)
        return Path(path.opening, tokens, spelt, length, worth, strain, path.seeded, progress)

    def shaped(self, path: Path, log_probs: Floats) -> Floats:
        """A new row to draw the next token from."""
        shaped, text, left = log_probs + self.bias, self.text(path.spelt), self.order.gap.left[-80:]
        self._echo(path, shaped)
        if path.seeded is not None:
            shaped[self.quotes] += _PAIRING if self.order.gap.unpaired(text) else -_PAIRING
        recent = tuple(words_of(left + text)[2 - COPIED_WORDS :])
        shaped[list(self.sequels[recent] | self._sequels(text)[recent])] = -math.inf
        if self.order.phrases and path.progress:
            shaped = self._with_words(self.order.phrases, path.progress, path.length, log_probs, shaped)
        if len(path.spelt) < len(self.seams.owed_bytes):
            return self._paying(path, log_probs, shaped)
        if not text and not left[-1:].strip():
            shaped[self.spaces] = -math.inf
        return shaped

    def _echo(self, path: Path, shaped: Floats) -> None:
        """Not at the start, where a word that fits easily would begin every fill."""
        for tokens in self.echoes:
            uses = path.tokens.count(tokens[0])
            bonus = (_ECHO_EARLY if path.seeded is None else _ECHO_LATE) / min(len(tokens), 2)
            shaped[tokens[0]] += -bonus if uses else bonus * (path.length > 0)
            for count in range(1, len(tokens) if uses == 1 else 0):
                shaped[tokens[count]] += _URGENT * (list(path.tokens[-count:]) == tokens[:count])

    def _paying(self, path: Path, log_probs: Floats, shaped: Floats) -> Floats:
        """Only tokens that spell the end of the left context."""
        allowed, own = self.seams.paying(len(path.tokens)), self.seams.owed[len(path.tokens)]
        share = math.exp(log_probs[own] - np.logaddexp.reduce(log_probs[allowed]))
        if self.pieces[own].strip() and share >= _WHOLE_WORD_SHARE:
            allowed = [own]  # "She saw a" stays as it is, though "an" and "all" begin alike
        paying = np.full_like(shaped, -math.inf)
        paying[allowed] = shaped[allowed]
        if self.pieces[own].strip() or np.isneginf(paying).all():
            paying[own] = log_probs[own]
        return paying

    def _with_words(self, phrases: Phrases, progress: Progress, length: int, plain: Floats, shaped: Floats) -> Floats:
        """Words still to come grow likelier as room runs out, so that each falls where it fits best."""
        lacking = phrases.lacking(progress)
        if phrases.ends_in_phrase(progress):  # it counts only if the word stops here
            closed = np.full_like(shaped, -math.inf)
            closed[phrases.closers] = shaped[phrases.closers]
            shaped = closed
        spare, unmet = self.order.longest - length - lacking, len(phrases.listed) - progress.met.bit_count()
        if lacking and spare <= 0:
            shaped.fill(-math.inf)
        elif phrases.ends_in_phrase(progress) and len(progress.begun) == 1:
            return shaped  # two of the words side by side seldom make sense
        urgency = min(max(1.1 - spare / (_ROOM_FOR_A_WORD * (unmet + 1)), 0), 1) ** 2
        for token in {token for tokens in phrases.advancing(progress) for token in tokens.tolist()}:
            if phrases.lacking(phrases.after(progress, self.pieces[token])) < lacking:
                is_inside = progress.pending or (progress.in_word and self.pieces[token][:1].isalnum())
                shaped[token] = plain[token] + (2 * _URGENT if is_inside else _GENTLE + urgency * (_URGENT - _GENTLE))
        return shaped

    def _sequels(self, *texts: str) -> Sequels:
        """After each run of words, the first token of the word that would carry a copy on."""
        sequels, run = defaultdict(set), COPIED_WORDS - 2
        for text in texts:
            plain = words_of(text)
            for start, word in enumerate(WORD.findall(text)[run:]):
                sequels[tuple(plain[start : start + run])].add(self.spelling.first_token(f" {word}".encode()))
        return sequels


def _foreign_marks(text: str) -> list[str]:
    """Markup that the writer doesn't use, and the other kind of quotation mark."""
    marks = [mark for mark in _UNLESS_SEEN if mark not in text]
    for straight, curly in _QUOTES:
        if any(mark in text for mark in curly) != (straight in text):
            marks += curly if straight in text else straight
    return marks


@lru_cache(2)
def _rarities(spelling: Spelling) -> Floats:
    """By Zipf's law, the nats by which each token that begins a word is rarer than the common ones."""
    begins_word = np.array([bool(re.match(rb" [A-Za-z]{3}", piece)) for piece in spelling.pieces])
    rarities: Floats = np.log(np.arange(len(begins_word), dtype=np.float32).clip(_COMMON, _RAREST) / _COMMON)
    rarities[~begins_word] = 0
    return rarities
