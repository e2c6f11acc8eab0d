"""The model's work for the editor."""

import time
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import accumulate

from typica.decoding.generation import warm_up
from typica.decoding.windows import stretches
from typica.errors import ModelError
from typica.infilling.gap import WORD
from typica.infilling.infill import best_of, searching
from typica.infilling.order import make_order, worth_keeping
from typica.models.model import Model
from typica.models.network import Context
from typica.studio.jobs import Event

SUGGESTIONS = 5
_SHOWN_EVERY = 0.7  # seconds


def introduce(model: Model) -> Iterator[Event]:
    if not model.codec.has_encoder:
        warm_up(model, searches=True)
    yield {"model": model.name}


def suggest(
    model: Model, left: str, right: str, span: str, like: str, words: list[str], length: int | None, seed: int
) -> Iterator[Event | None]:
    """The best fills so far, as the search finishes them. They stay close to `like`, and don't repeat it."""
    order = make_order(model, left, right, words=words, length=length, seed=seed, replace=like or span)
    order = replace(order, stays_close=bool(like))
    offered = worth_keeping(model, order.gap, " ".join(span.split())) if span.strip() else []
    yield {"offered": offered, "length": length or (order.shortest + order.longest) // 2}
    shown = 0.0
    for found in searching(order, SUGGESTIONS):
        is_due = found and time.monotonic() - shown > _SHOWN_EVERY
        shown = time.monotonic() if is_due else shown
        yield {"fills": [*map(asdict, best_of(order, found, SUGGESTIONS))]} if is_due else None
    yield {"fills": [*map(asdict, best_of(order, found, SUGGESTIONS))]}


def tint(model: Model, before: str, text: str) -> Iterator[Event | None]:
    """Each word of `text`: its start and end in UTF-16 code units, and its surprisal."""
    if model.codec.has_encoder:
        raise ModelError(f"{model.name} doesn't read a text word by word; start the studio with a causal model.")
    encoded = model.codec.tokenizer(
        before + text, add_special_tokens=False, split_special_tokens=True, return_offsets_mapping=True, verbose=False
    )
    surprisals: list[float] = []
    for stretch in stretches(model, [(Context(model.codec.beginning(), []), encoded["input_ids"])]):
        surprisals += stretch.figures()[0]
        yield None
    words = [word.span() for word in WORD.finditer(text)]
    starts, sums = [start for start, _ in words], [0.0] * len(words)
    for (first, last), surprisal in zip(encoded["offset_mapping"], surprisals, strict=True):
        at = bisect_right(starts, last - 1 - len(before)) - 1
        if at >= 0 and first - len(before) < words[at][1]:
            sums[at] += surprisal
    units = [0, *accumulate(1 + (ord(character) > 0xFFFF) for character in text)]
    yield {"words": [[units[start], units[end], round(own, 2)] for (start, end), own in zip(words, sums, strict=True)]}
