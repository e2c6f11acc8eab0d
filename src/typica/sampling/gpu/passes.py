"""What one program reads off a row.

A `row` is (pointer, size). A `band` is the (lowest, highest) logit that is still kept. A `ranking` is (rule, peak,
scale, mean): how a step weighs and orders tokens, where `mean` is that of their exponents.
"""

import math

import triton
import triton.language as tl

from typica.sampling import rules

RULES = ("top-k", "top-p", "typical", "min-p", "epsilon", "eta")
TOP_K, TOP_P, TYPICAL, MIN_P, EPSILON, ETA = map(tl.constexpr, range(len(RULES)))
INF, FINITE, LARGEST_LOGIT = map(tl.constexpr, (math.inf, 3.4028234663852886e38, rules.LARGEST_LOGIT))


@triton.jit
def read(row: tl.tuple, start: tl.tensor, width: tl.constexpr) -> tl.tensor:
    ids = start + tl.arange(0, width)
    return tl.where(ids < row[1], tl.load(row[0] + ids, ids < row[1]).to(tl.float32), -INF)


@triton.jit
def within(logits: tl.tensor, band: tl.tuple) -> tl.tensor:
    return (logits >= band[0]) & (logits <= band[1])


@triton.jit
def exponents(logits: tl.tensor, peak: tl.tensor, scale: tl.tensor) -> tl.tensor:
    """Never -inf, so that a weight of 0 times its exponent is 0."""
    return tl.maximum((logits - peak) * scale, -FINITE)


@triton.jit
def ranks_of(logits: tl.tensor, band: tl.tuple, ranking: tl.tuple) -> tl.tensor:
    """The highest are kept first. Outside the band they are -inf."""
    rule, peak, scale, mean = ranking
    ranks = tl.where(rule == TYPICAL, -tl.abs(exponents(logits, peak, scale) - mean), logits)
    return tl.where(within(logits, band), ranks, -INF)


@triton.jit
def weights_of(logits: tl.tensor, ranking: tl.tuple) -> tl.tensor:
    return tl.where(ranking[0] == TOP_K, 1.0, tl.exp(exponents(logits, ranking[1], ranking[2])))


@triton.jit
def weigh(row: tl.tuple, band: tl.tuple, peak: tl.tensor, scale: tl.tensor, block: tl.constexpr) -> tl.tuple:
    """The band's mass, and its mean exponent."""
    masses, moments = tl.zeros([block], tl.float32), tl.zeros([block], tl.float32)
    for start in range(0, row[1], block):
        logits = read(row, start, block)
        own = tl.where(within(logits, band), exponents(logits, peak, scale), -FINITE)
        weights = tl.exp(own)
        masses += weights
        moments += weights * own
    mass = tl.sum(masses)
    return mass, tl.sum(moments) / mass


@triton.jit
def weight_above(row: tl.tuple, band: tl.tuple, ranking: tl.tuple, rank: tl.tensor, block: tl.constexpr) -> tl.tensor:
    held = tl.zeros([block], tl.float32)
    for start in range(0, row[1], block):
        logits = read(row, start, block)
        held += tl.where(ranks_of(logits, band, ranking) > rank, weights_of(logits, ranking), 0.0)
    return tl.sum(held)
