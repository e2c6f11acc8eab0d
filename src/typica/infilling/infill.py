"""`infill`: either method's candidates, and the choice among them."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise

from typica.errors import InputError, ModelError, whole_number
from typica.infilling.gap import runs_of, words_of
from typica.infilling.order import MOST_FILLS, RARE_WORDS, Candidate, Fill, Length, Order, make_order
from typica.infilling.rarity import besides, rare_words
from typica.infilling.stock import search
from typica.infilling.trained import stages
from typica.models.model import Model, is_infiller, require_model

_FILLS_A_ROUND, _SPARE_ROUNDS = 5, 2
_TELLING_LETTERS, _A_USED_WORD = 5, 1.0  # nats that a fill loses for each better one with a long word of its own
_MOST_SHARED = 0.4  # of a fill's pairs of words, with another fill


class NoFillError(InputError):
    """The search ended with nothing."""


def infill(
    model: Model,
    left: str,
    right: str,
    *,
    words: str | Sequence[str] = (),
    length: Length | None = None,
    n: int = 5,
    seed: int | None = None,
    replace: str | None = None,
    keep: bool = False,
    method: str | None = None,
    strategy: str | None = None,
) -> list[Fill]:
    """Write `n` different texts that lead from `left` to `right`, best first; fewer only if no more are found.

    Every fill holds the `words`. `length` is the least and the most tokens, (15, 30) by default, or one number to
    stay near. `replace` is the span that stood in the gap: its length becomes the default, no fill repeats it, and
    with `keep` its names and rare words join the `words`.

    Any causal model will do. One from `typica train infiller` also takes a `method`, "hier-3" (the default),
    "hier-max" or "base", and a `strategy` for its span model.
    """
    model = require_model(model, "infill")
    order = make_order(model, left, right, words=words, length=length, seed=seed, replace=replace, keep=keep)
    return fills_for(order, n, method, strategy)


def fills_for(order: Order, n: int, method: str | None = None, strategy: str | None = None) -> list[Fill]:
    *_, found = searching(order, n, method, strategy)
    return best_of(order, found, n)


def searching(
    order: Order, n: int, method: str | None = None, strategy: str | None = None
) -> Iterator[list[Candidate]]:
    """The candidates so far, after each small step of the work."""
    if whole_number("n", n, least=1) > MOST_FILLS:
        raise InputError(f"One call writes at most {MOST_FILLS} fills, not {n:,}; ask again with another seed.")
    propose, found, rounds = _proposer(order.model, method, strategy), list[Candidate](), -(-n // _FILLS_A_ROUND)
    for round_number in range(rounds + _SPARE_ROUNDS):
        earlier = found
        for own in propose(order, round_number):
            yield (found := earlier + own)
        if len(chosen := _varied(order, found, n)) == n and round_number + 1 >= rounds:
            break
    if not chosen:
        mend = "allow more tokens, or give fewer words" if order.words else "try another length or seed"
        raise NoFillError(f"No fill of {order.shortest} to {order.longest} tokens was found; {mend}.")


def best_of(order: Order, found: list[Candidate], n: int) -> list[Fill]:
    gap = order.gap

    def built_on(candidate: Candidate) -> list[str]:
        rarest = partial(rare_words, order.model.codec, passage=gap.left + candidate.text + gap.right, most=RARE_WORDS)
        own = besides(
            rarest(candidate.seeds) or rarest(gap.whole_words(candidate.text, len(candidate.text))), order.words
        )
        return own[: max(RARE_WORDS, len(order.words))]

    return [Fill(gap.dressed(candidate.text), built_on(candidate)) for candidate in _varied(order, found, n)]


def _proposer(
    model: Model, method: str | None, strategy: str | None
) -> Callable[[Order, int], Iterable[list[Candidate]]]:
    if is_infiller(model):
        named = stages.Method.named(method, strategy)
        return lambda order, round_number: [stages.candidates(named, order, round_number)]
    if model.codec.has_encoder:
        raise ModelError(
            f"{model.name} is an encoder-decoder model that wasn't trained to infill; "
            "use a causal model, or train this one with 'typica train infiller'."
        )
    if method is not None or strategy is not None:
        raise ModelError(f"{model.name} is no trained infiller, so it has no method or strategy; leave them out.")
    return search.candidates


def _varied(order: Order, found: list[Candidate], n: int) -> list[Candidate]:
    """The best that are unlike each other, the replaced span and the text around."""
    chosen: list[Candidate] = []
    given = {run for phrase in order.words for run in runs_of(phrase, 2)}
    taken = [_features(order.replaced) - given] if order.replaced else []
    copying_asked, used = any(map(order.gap.copies, order.words)), Counter[str]()
    waiting = {own: {word for word in words_of(own.text) if len(word) >= _TELLING_LETTERS} for own in found}
    while waiting and len(chosen) < n:
        for candidate in sorted(waiting, key=lambda own: _A_USED_WORD * sum(used[w] for w in waiting[own]) - own.merit):
            words, own = waiting.pop(candidate), _features(candidate.text) - given
            is_new = all(len(own & other) <= _MOST_SHARED * min(len(own), len(other)) for other in taken)
            if is_new and candidate.text.strip() and (copying_asked or not order.gap.copies(candidate.text)):
                chosen.append(candidate)
                taken.append(own)
                used.update(words)
                break
    return chosen


def _features(text: str) -> set[tuple[str, ...]]:
    """Pairs of words; and the whole, so that no two fills are equal."""
    words = words_of(text)
    return {*pairwise(words), (" ".join(words),)}
