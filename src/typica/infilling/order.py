"""What a writer asks for, checked in full, and what comes back."""

from dataclasses import dataclass
from typing import NamedTuple

from typica.decoding.arguments import as_texts
from typica.decoding.phrases import Phrases, Progress
from typica.errors import InputError, whole_number
from typica.infilling.gap import Gap
from typica.infilling.rarity import besides, rare_words
from typica.models.codec import writable
from typica.models.model import Model
from typica.sampling.noise import key_of, settle_seed

DEFAULT_LENGTH, LONGEST, MOST_FILLS = (15, 30), 200, 100
RARE_WORDS = 3  # that a fill is built on
_LEEWAY = 0.3  # of a length that is given as one number
_TOKENS_A_KEPT_WORD = 6

Length = int | tuple[int, int]


@dataclass(frozen=True)
class Fill:
    """`left + text + right` is the passage. `words` are the writer's own, then the rare words that it was built on."""

    text: str
    words: list[str]


class Candidate(NamedTuple):
    text: str
    seeds: str  # the part of it that stage one chose
    merit: float  # in nats, more or less; only the order matters


@dataclass(frozen=True)
class Order:
    model: Model
    gap: Gap
    words: list[str]
    phrases: Phrases | None
    shortest: int
    longest: int
    key: int  # of its random numbers
    replaced: str
    stays_close: bool  # to the replaced span

    def has_words(self, progress: Progress | None, ending: bytes) -> bool:
        """Whether a fill with this `ending` holds them all, and the right context makes none part of a longer word."""
        if self.phrases is None:
            return True
        endings = ending, ending + self.gap.right[:2].encode()
        return not any(self.phrases.lacking(self.phrases.after(progress, own)) for own in endings)


def make_order(
    model: Model,
    left: str,
    right: str,
    *,
    words: object = (),
    length: Length | None = None,
    seed: int | None = None,
    replace: str | None = None,
    keep: bool = False,
) -> Order:
    for name, text in (("left", left), ("right", right), ("replace", "" if replace is None else replace)):
        if not isinstance(text, str):
            raise InputError(f"{name} must be a string, not {type(text).__name__}.")
    gap, replaced = Gap(left, right), " ".join(writable((replace or "")[: 64 * LONGEST]).split())
    if not writable(gap.left + gap.right):
        raise InputError("There is no text on either side of the gap; give some, or use generate.")
    if keep and not replaced:
        raise InputError("There are no words to keep, since no span is replaced; name one, or give words of your own.")
    listed = list(dict.fromkeys(" ".join(word.split()) for word in as_texts("words", () if words is None else words)))
    listed = besides(worth_keeping(model, gap, replaced), listed) if keep else listed
    phrases = Phrases(listed, model.codec) if listed else None
    needed = sum(phrases.sizes) if phrases else 0
    if length is None:
        shortest, longest = _bounds(len(model.codec.plain_tokens(" " + replaced))) if replaced else DEFAULT_LENGTH
        longest = min(max(longest, needed + _TOKENS_A_KEPT_WORD * len(listed)), LONGEST)
    else:
        shortest, longest = _bounds(length)
    if needed > longest:
        raise InputError(
            f"The words take {needed} tokens, and a fill has {longest} at most; allow more, or give fewer."
        )
    key = key_of(settle_seed(seed), gap.left, gap.right)
    return Order(model, gap, listed, phrases, shortest, longest, key, replaced, bool(keep))


def worth_keeping(model: Model, gap: Gap, span: str) -> list[str]:
    """The names and rare words of a span, few enough to leave room for saying it otherwise."""
    most = max(len(model.codec.plain_tokens(span)) // _TOKENS_A_KEPT_WORD, 1)
    return rare_words(model.codec, span, gap.left + span + gap.right, most)


def _bounds(length: object) -> tuple[int, int]:
    if isinstance(length, tuple | list) and len(length) == 2:
        shortest, longest = (whole_number("A length", bound, least=1) for bound in length)
        asked = longest
    else:
        asked = whole_number("length, unless it is a pair such as (15, 30),", length, least=1)
        leeway = max(round(_LEEWAY * asked), 1)
        shortest, longest = max(asked - leeway, 1), min(asked + leeway, LONGEST)
    if asked > LONGEST:
        raise InputError(f"A fill has at most {LONGEST} tokens, not {asked:,}; work on a part of the span at a time.")
    if shortest > longest:
        raise InputError(f"The length runs from {shortest} down to {longest}; put the smaller number first.")
    return shortest, longest
