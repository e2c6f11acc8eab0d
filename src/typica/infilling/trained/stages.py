"""Run a trained infiller: sample subwords from the word model, then decode the span model given them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from typica.decoding.generation import in_order
from typica.decoding.request import Opening, Request
from typica.decoding.results import Generation
from typica.decoding.scoring import read_passages
from typica.errors import InputError, ModelError
from typica.infilling.gap import WORD
from typica.infilling.order import RARE_WORDS, Candidate, Order
from typica.infilling.trained.script import LONGEST, Script
from typica.models.model import Model
from typica.models.network import Context
from typica.sampling.noise import key_of
from typica.strategy import strategy_for

METHODS = ("hier-3", "hier-max", "base")
DEFAULT_STRATEGY = "no-repeat-ngram:3+beam:10"
_DRAWS = 6  # in a round
_FLAW = 1.0  # nats a token


class Method(NamedTuple):
    name: str
    strategy: str  # of the span model

    @classmethod
    def named(cls, name: str | None, strategy: str | None) -> "Method":
        name = METHODS[0] if name is None else name
        if not isinstance(name, str) or name.lower() not in METHODS:
            raise InputError(f"method must be one of {', '.join(METHODS)}, not {name!r}.")
        return cls(name.lower(), DEFAULT_STRATEGY if strategy is None else strategy)

    def subwords(self, length: int) -> int:
        """How many the span model is given. It never learnt to take more than half its length."""
        return min({"base": 0, "hier-3": RARE_WORDS, "hier-max": length}[self.name], length // 2)


class Written(NamedTuple):
    span: Generation
    subwords: list[int]


def candidates(method: Method, order: Order, round_number: int) -> list[Candidate]:
    if order.shortest > LONGEST:
        raise InputError(f"{order.model.name} learnt spans of at most {LONGEST} tokens; ask for a shorter one.")
    search = strategy_for(method.strategy, n=1, includes=bool(order.phrases)).search
    best = int(search.value) if search and search.name != "contrastive" else 1
    # With no words to draw, a search is the same each time.
    if search and search.name != "stochastic-beam" and not method.subwords(_length(order)):
        draws = range(0 if round_number else 1)
    else:
        draws = range(round_number * _DRAWS, (round_number + 1) * _DRAWS)
    written = write(method, [order] * len(draws), draws, (order.shortest, order.longest), best) if draws else []
    return [own for span in written if (own := _candidate(order, span))]


def write(
    method: Method, orders: Sequence[Order], draws: Sequence[int], bounds: tuple[int, int], best: int = 1
) -> list[Written]:
    """The `best` spans for each order. All orders have the same model and the same words."""
    first = orders[0]
    model, script = first.model, script_of(first.model)
    own = [token for word in first.words for token in model.codec.plain_tokens(f" {word}")]
    sides = [(*_sides(order), _length(order)) for order in orders]
    keys = [key_of(order.key, draw) for order, draw in zip(orders, draws, strict=True)]

    def decoded(contexts: list[Context], strategy: str, least: int, most: int, *, spans: bool) -> list[Generation]:
        openings = [
            Opening(index, context, None, key_of(keys[index], spans), 0) for index, context in enumerate(contexts)
        ]
        n, phrases = (best, first.phrases) if spans else (1, None)
        parsed = strategy_for(strategy, n=n, includes=bool(phrases))
        return list(in_order(Request(model, openings, parsed, most, least, n, [], (script.end,), phrases)))

    given = [script.rarest_first(own) for _ in orders]
    counts = [max(method.subwords(_length(order)) - len(own), 0) for order in orders]
    if any(counts):
        drawn = decoded([script.for_words(*side) for side in sides], "pure", 0, max(counts), spans=False)
        for subwords, count, words in zip(given, counts, drawn, strict=True):
            subwords += [token for token in words.token_ids[:count] if script.end != token < script.first_mark]
    contexts = [script.for_span(*side, subwords) for side, subwords in zip(sides, given, strict=True)]
    spans = decoded(contexts, method.strategy, bounds[0], bounds[1] + 1, spans=True)  # one more for the end token
    return [Written(span, given[span.prompt_index]) for span in spans]


def surprisals(method: Method, orders: Sequence[Order], spans: Sequence[str]) -> list[list[float]]:
    """Of each span under the span model, which is given the span's own rarest subwords as in training."""
    model, passages = orders[0].model, []
    script = script_of(model)
    for order, span in zip(orders, spans, strict=True):
        tokens = model.codec.plain_tokens(span)
        subwords = script.rarest_first(tokens)[: method.subwords(len(tokens))]
        passages.append((script.for_span(*_sides(order), len(tokens), subwords), [*tokens, script.end]))
    return [scored.surprisals for scored, _ in read_passages(model, passages)]


def _joined(order: Order, text: str) -> str:
    """With the spaces that its two edges need."""
    gap = order.gap
    text = text if gap.left[-1:].strip() else text.lstrip()
    if _begins_with_whole_word(order):
        return text if re.search(r'(\s|[“(]|\s")\Z', text) else text + " "
    return text if gap.right[:1].strip() else text.rstrip()


def script_of(model: Model) -> Script:
    try:
        return Script(**model.card["script"])
    except (KeyError, TypeError) as error:
        raise ModelError(f"The typica.json of {model.name} is damaged; copy the folder again.") from error


def _candidate(order: Order, written: Written) -> Candidate | None:
    (span, subwords), gap, phrases = written, order.gap, order.phrases
    text, pieces = span.text, order.model.codec.spelling.pieces
    if was_cut := len(span.token_ids) > order.longest and span.finish_reason != "end":
        text = order.model.codec.decode(span.token_ids[: order.longest])
    if "\N{REPLACEMENT CHARACTER}" in (text := _joined(order, text)):
        return None
    if phrases and not order.has_words(phrases.after(phrases.start([]), gap.left[-1:].encode()), text.encode()):
        return None
    marks = [mark for token in subwords if len(mark := pieces[token].decode(errors="ignore").strip().lower()) > 1]
    words = gap.whole_words(text, len(text)).split()
    seeds = " ".join(word for word in words if any(mark in word.lower() for mark in marks))
    mean_surprisal = sum(span.surprisals) / len(span.surprisals)
    return Candidate(text, seeds, -mean_surprisal - _FLAW * (gap.flaws(text) + was_cut))


def _length(order: Order) -> int:
    return (order.shortest + order.longest) // 2


def _sides(order: Order) -> tuple[list[int], list[int]]:
    """In training a space belongs to the token after it."""
    tokens, gap = order.model.codec.plain_tokens, order.gap
    return tokens(gap.left.rstrip(" ")[-600:]), tokens(" " * _begins_with_whole_word(order) + gap.right[:600])


def _begins_with_whole_word(order: Order) -> bool:
    """Whether the letters that the right context begins with were met more often after a space than without one."""
    if not (word := WORD.match(order.gap.right)):
        return False
    counts = script_of(order.model).counts
    spaced, bare = (order.model.codec.plain_tokens(space + word[0]) for space in (" ", ""))
    return (len(spaced), -min(counts[token] for token in spaced)) <= (len(bare), -min(counts[token] for token in bare))
