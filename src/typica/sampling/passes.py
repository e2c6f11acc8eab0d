"""Vectorised passes over one row of logits.

Every truncation rule keeps a band of logits, and a temperature only scales them. So a chain of steps never
rewrites the row: it narrows a `Band`.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from typica.compiled.functions import EXP_FLOOR, exp
from typica.compiled.jit import inlined, routine
from typica.compiled.lanes import (
    WIDTH,
    Vector,
    bitmask,
    filled,
    first_lane,
    largest,
    load,
    load_padded,
    store,
    total,
    where,
)
from typica.sampling.noise import gumbel, gumbel_ceilings, halves, random_bits

Row = NDArray[np.float32]

FINITE = float(np.finfo(np.float32).max)
_BLOCK = 512  # tokens summed in float32 before the sum moves to float64


class Band(NamedTuple):
    """The logits from `low` to `high`, both included. Both are finite float32 values."""

    low: float
    high: float


@inlined
def logits_at(row: Row, start: int) -> Vector:
    return load_padded(row, start, -math.inf)


@inlined
def within(logits: Vector, band: Band) -> Vector:
    return (logits >= band.low) & (logits <= band.high)


@routine
def find_peak(row: Row, band: Band) -> float:
    """The largest logit in the band; NaN if the row holds a NaN or +inf."""
    peaks = filled(-math.inf, WIDTH)
    sound = peaks < math.inf
    for start in range(0, len(row), WIDTH):
        logits = logits_at(row, start)
        sound &= logits < math.inf
        peaks = where((logits > peaks) & (logits <= band.high), logits, peaks)
    return float(largest(peaks)) if bitmask(sound) == 2**WIDTH - 1 else math.nan


@routine
def find_first(row: Row, band: Band) -> int:
    """The lowest id in the band."""
    for start in range(0, len(row), WIDTH):
        hits = bitmask(within(logits_at(row, start), band))
        if hits:
            return start + int(first_lane(hits))
    return -1


@routine
def weigh(row: Row, band: Band, peak: float, scale: float, weights: Row) -> tuple[float, float]:
    """Fill `weights` with e^z in the band, where z = (logit - peak) * scale. Return their sum, and z's mean."""
    mass = moment = 0.0
    for block in range(0, len(row), _BLOCK):
        masses = moments = filled(0, WIDTH)
        for start in range(block, min(block + _BLOCK, len(row)), WIDTH):
            logits = logits_at(row, start)
            scaled = (logits - peak) * scale
            counts = within(logits, band) & (scaled > EXP_FLOOR)
            scaled = where(counts, scaled, 0)
            weight = where(counts, exp(scaled), 0)
            store(weights, start, weight)
            masses += weight
            moments += weight * scaled
        mass += total(masses)
        moment += total(moments)
    return mass, moment / mass


@routine
def measure(row: Row, band: Band, weights: Row) -> tuple[float, float]:
    """The weight that the band holds, and its number of tokens."""
    mass = 0.0
    counts = filled(0, WIDTH)
    for block in range(0, len(row), _BLOCK):
        masses = filled(0, WIDTH)
        for start in range(block, min(block + _BLOCK, len(row)), WIDTH):
            kept = within(logits_at(row, start), band)
            masses = where(kept, masses + load(weights, start, WIDTH), masses)
            counts = where(kept, counts + 1, counts)
        mass += total(masses)
    return mass, float(total(counts))


@routine
def deviation(row: Row, band: Band, peak: float) -> float:
    """The population deviation of the logits in the band, in float64: a mask may be as low as -3e38."""
    count = first = second = 0.0
    for logit in row:
        if band.low <= logit <= band.high:
            below = peak - logit
            count += 1
            first += below
            second += below * below
    return math.sqrt(max(second / count - (first / count) ** 2, 0.0))


@routine
def draw(row: Row, band: Band, peak: float, scale: float, key: np.uint64) -> int:
    """The token in the band with the largest scaled logit plus Gumbel noise."""
    low, high = halves(key)
    best, chosen = -math.inf, -1
    for start in range(0, len(row), WIDTH):
        logits = logits_at(row, start)
        ceiling = gumbel_ceilings(start, low, high)
        hopeful = bitmask(within(logits, band) & ((logits - peak) * scale + ceiling >= best))
        while hopeful:
            token = start + first_lane(hopeful)
            hopeful &= hopeful - 1
            score = (row[token] - peak) * scale + gumbel(random_bits(token, low, high))
            if score > best:
                best, chosen = score, token
    return chosen


@routine
def write_kept(row: Row, band: Band, shift: float, divisor: float, out: Row) -> None:
    """Write (logit - shift) / divisor in the band, and -inf outside it."""
    whole = len(row) - len(row) % WIDTH
    for start in range(0, whole, WIDTH):
        logits = load(row, start, WIDTH)
        store(out, start, where(within(logits, band), (logits - shift) / divisor, -math.inf))
    for token in range(whole, len(row)):
        kept = band.low <= row[token] <= band.high
        out[token] = (row[token] - np.float32(shift)) / np.float32(divisor) if kept else -math.inf
