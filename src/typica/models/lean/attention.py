"""Attention over a pool of cache slots.

A sequence is a list of slots, one for each of its tokens. So sequences need no padding, those with a common
beginning share it, and reordering them moves no keys or values.
"""

import math
from typing import NamedTuple

from typica.compiled.functions import EXP_FLOOR, at_least, exp
from typica.compiled.jit import routine
from typica.compiled.lanes import WIDTH, filled, largest, load, prefetch, store, total, where
from typica.compiled.team import Team, share
from typica.models.lean.arrays import Floats, Indices, Numbers
from typica.models.lean.rowwise import Norm, normalize_row

HEAD_UNIT = 64  # a head's width must be a multiple of this
_HALF_UNIT = HEAD_UNIT // 2
_GROUP = 8  # tokens to a task
_AHEAD = 8  # slots to prefetch


class Tokens(NamedTuple):
    """Where the tokens of one pass stand."""

    slots: Indices  # [sequences, length]
    sequences: Indices  # [tokens]
    positions: Indices  # [tokens]
    visible: Indices  # [tokens]: how many of its sequence's slots each attends to
    turns: Floats  # [tokens, head width]: the cosines, then the sines, of a rotary embedding; or no columns


@routine
def _rotate(head: Floats, turn: Floats) -> None:
    half = len(turn) // 2
    for start in range(0, half, _HALF_UNIT):
        cosine, sine = load(turn, start, _HALF_UNIT), load(turn, half + start, _HALF_UNIT)
        first, second = load(head, start, _HALF_UNIT), load(head, half + start, _HALF_UNIT)
        store(head, start, first * cosine - second * sine)
        store(head, half + start, second * cosine + first * sine)


@routine
def remember(team: Team, projected: Floats, tokens: Tokens, head_norm: Norm, layer: int, cache: Numbers) -> None:
    """Finish the queries and keys in `projected` [tokens, queries + keys + values], and fill the tokens' slots.

    `cache` is [key heads, slots, key + value]. `head_norm` has two rows a layer, for queries and keys, or none.
    """
    key_heads, width = len(cache), cache.shape[2] // 2
    heads = projected.shape[1] // width - 2 * key_heads
    for task in share(team, -(-len(projected) // _GROUP)):
        for token in range(task * _GROUP, min((task + 1) * _GROUP, len(projected))):
            row = projected[token]
            for head in range(heads + key_heads):
                values = row[head * width : (head + 1) * width]
                if len(head_norm.gains):
                    normalize_row(values, head_norm, 2 * layer + (head >= heads), values)
                _rotate(values, tokens.turns[token])
            slot = tokens.slots[tokens.sequences[token], tokens.positions[token]]
            for head in range(key_heads):
                key, value = (heads + head) * width, (heads + key_heads + head) * width
                for start in range(0, width, HEAD_UNIT):
                    store(cache[head, slot], start, load(row, key + start, HEAD_UNIT))
                    store(cache[head, slot], width + start, load(row, value + start, HEAD_UNIT))


@routine
def _exponentiate(scores: Floats, count: int, scale: float) -> float:
    """Turn the first `count` scores into softmax weights, and return what they must be divided by."""
    store(scores, count, filled(-math.inf, WIDTH))
    peaks = filled(-math.inf, WIDTH)
    for start in range(0, count, WIDTH):
        peaks = at_least(load(scores, start, WIDTH), peaks)
    peak, sums = largest(peaks), filled(0, WIDTH)
    for start in range(0, count, WIDTH):
        below = (load(scores, start, WIDTH) - peak) * scale
        weights = where(below < EXP_FLOOR / 2, 0, exp(at_least(below, EXP_FLOOR)))
        store(scores, start, weights)
        sums += weights
    return float(total(sums))


@routine
def _attend_one(query: Floats, pool: Numbers, slots: Indices, scores: Floats, out: Numbers) -> None:
    width, count = pool.shape[1] // 2, len(slots)
    for position in range(count):
        ahead = slots[min(position + _AHEAD, count - 1)] * 2 * width
        for start in range(0, 2 * width, 64 // pool.itemsize):
            prefetch(pool, ahead + start)
        key = slots[position] * 2 * width
        products = load(query, 0, HEAD_UNIT) * load(pool, key, HEAD_UNIT)
        for start in range(HEAD_UNIT, width, HEAD_UNIT):
            products += load(query, start, HEAD_UNIT) * load(pool, key + start, HEAD_UNIT)
        scores[position] = total(products)
    mass = _exponentiate(scores, count, 1 / math.sqrt(width))
    for start in range(0, width, HEAD_UNIT):
        sums = filled(0, HEAD_UNIT)
        for position in range(count):
            sums += load(pool, slots[position] * 2 * width + width + start, HEAD_UNIT) * scores[position]
        store(out, start, sums / mass)


@routine
def attend(team: Team, queries: Floats, tokens: Tokens, cache: Numbers, scores: Floats, out: Numbers) -> None:
    """`queries` may have further columns. `out` is [tokens, heads * width]."""
    key_heads, width = len(cache), cache.shape[2] // 2
    shared_by = out.shape[1] // width // key_heads
    groups = -(-len(out) // _GROUP)
    for task in share(team, key_heads * groups):
        key_head, group = divmod(task, groups)
        for token in range(group * _GROUP, min((group + 1) * _GROUP, len(out))):
            slots = tokens.slots[tokens.sequences[token]][: tokens.visible[token]]
            for head in range(key_head * shared_by, (key_head + 1) * shared_by):
                start = head * width
                _attend_one(queries[token][start:], cache[key_head], slots, scores[team.member], out[token][start:])
