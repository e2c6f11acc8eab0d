"""The kernels. `survey` and `write` split each row into tiles, a program to each; `settle` has a program to a row.

The survey leaves four figures for each tile: its peak, its mass and its moment against that peak, and a ceiling on its
noisy logits. So `settle` has a row's sums without reading it, and takes noise only in the tiles that may win the draw.
"""

import triton
import triton.language as tl

from typica.sampling.gpu.edge import floor_of, narrow
from typica.sampling.gpu.noise import gumbel, gumbel_ceilings, random_bits
from typica.sampling.gpu.passes import (
    FINITE,
    INF,
    LARGEST_LOGIT,
    MIN_P,
    TOP_K,
    TYPICAL,
    exponents,
    ranks_of,
    read,
    weigh,
    weight_above,
    within,
)


@triton.jit
def survey(
    logits: tl.tensor,
    stride: tl.tensor,
    size: tl.tensor,
    keys: tl.tensor,
    figures: tl.tensor,  # [rows, 4, tiles]
    first_scale: tl.tensor,
    last_scale: tl.tensor,
    draws: tl.constexpr,
    tile: tl.constexpr,
) -> None:
    number, part, tiles = tl.program_id(0).to(tl.int64), tl.program_id(1), tl.num_programs(1)
    own = read((logits + number * stride, size), part * tile, tile)
    peak = tl.max(tl.where(own == own, own, INF))  # a NaN breaks its row as +inf does
    base = tl.maximum(peak, -FINITE)
    scaled = exponents(own, base, first_scale)
    weights, out = tl.exp(scaled), figures + number * 4 * tiles + part
    tl.store(out, peak)
    tl.store(out + tiles, tl.sum(weights))
    tl.store(out + 2 * tiles, tl.sum(weights * scaled))
    if draws:
        noise = gumbel_ceilings(random_bits(part * tile + tl.arange(0, tile), tl.load(keys + number)))
        tl.store(out + 3 * tiles, tl.max(exponents(own, base, last_scale) + noise))


@triton.jit(do_not_specialize=["steps", "steps_stride"])
def settle(
    logits: tl.tensor,
    stride: tl.tensor,
    size: tl.tensor,
    keys: tl.tensor,
    figures: tl.tensor,
    first_scale: tl.tensor,
    last_scale: tl.tensor,
    table: tl.tensor,  # [rows, steps, 3]: rule, value, scale
    steps_stride: tl.tensor,
    steps: tl.tensor,
    spare: tl.tensor,  # [rows, block]
    out: tl.tensor,  # a token for each row, or -1; without `draws`, [rows, 3]: the band and the peak
    draws: tl.constexpr,
    tile: tl.constexpr,
    most_tiles: tl.constexpr,
    block: tl.constexpr,
) -> None:
    number, tiles = tl.program_id(0).to(tl.int64), tl.cdiv(size, tile)
    row, surveyed = (logits + number * stride, size), figures + number * 4 * tiles
    peak, mass, mean = _totals(surveyed, tiles, first_scale, most_tiles)
    low, high = tl.full([], -FINITE, tl.float32), tl.full([], FINITE, tl.float32)
    rule, scale, target = tl.zeros([], tl.int32), tl.full([], 1, tl.float32), tl.full([], INF, tl.float32)
    is_sound = tl.abs(peak) < INF
    for index in range(tl.where(is_sound, steps, 0)):
        step = table + number * steps_stride + 3 * index
        rule, value, scale = tl.load(step).to(tl.int32), tl.load(step + 1), tl.load(step + 2)
        if (index > 0) & (rule != TOP_K) & (rule != MIN_P):
            mass, mean = weigh(row, (low, high), peak, scale, block)
        needed = tl.where(rule == TOP_K, value, tl.maximum(value * mass, 1e-30))
        if rule > TYPICAL:
            low = tl.maximum(low, floor_of((rule, peak, scale, mean), value, mass))
        elif (index == steps - 1) & draws:
            target = needed
        else:
            low, high = narrow(row, (low, high), (rule, peak, scale, mean), needed, spare + number * block, block)
            peak = tl.minimum(peak, high)
    if draws:
        peaks = read((surveyed, tiles), 0, most_tiles)
        ceilings = read((surveyed + 3 * tiles, tiles), 0, most_tiles) + (peaks - peak) * last_scale
        ceilings = tl.where(is_sound, tl.where(peaks >= low, tl.maximum(ceilings, -FINITE), -INF), -INF)
        ranking, key = (rule, peak, scale, mean), tl.load(keys + number)
        tl.store(out + number, _draw(row, (low, high), ranking, target, ceilings, last_scale, key, tile, block))
    else:
        tl.store(out + 3 * number, low)
        tl.store(out + 3 * number + 1, high)
        tl.store(out + 3 * number + 2, peak)


@triton.jit
def write(
    logits: tl.tensor,
    stride: tl.tensor,
    size: tl.tensor,
    bands: tl.tensor,
    divisor: tl.tensor,
    out: tl.tensor,
    tile: tl.constexpr,
) -> None:
    number, start = tl.program_id(0).to(tl.int64), tl.program_id(1) * tile
    low, high, peak = tl.load(bands + 3 * number), tl.load(bands + 3 * number + 1), tl.load(bands + 3 * number + 2)
    own, ids = read((logits + number * stride, size), start, tile), start + tl.arange(0, tile)
    shift = tl.where(tl.abs(peak) / LARGEST_LOGIT > divisor, peak, 0.0)
    kept = tl.where(within(own, (low, high)), tl.div_rn(own - shift, divisor), -INF)
    tl.store(out + number * size + ids, kept, ids < size)


@triton.jit(do_not_specialize=["tiles"])
def summarize(figures: tl.tensor, tiles: tl.tensor, out: tl.tensor, most_tiles: tl.constexpr) -> None:
    number = tl.program_id(0).to(tl.int64)
    peak, mass, mean = _totals(figures + number * 4 * tiles, tiles, 1.0, most_tiles)
    tl.store(out + number, peak + tl.log(mass))
    tl.store(out + tl.num_programs(0) + number, tl.log(mass) - mean)


@triton.jit
def _totals(surveyed: tl.tensor, tiles: tl.tensor, scale: tl.tensor, most_tiles: tl.constexpr) -> tl.tuple:
    """A row's peak, its mass and its mean exponent."""
    peaks, parts = read((surveyed, tiles), 0, most_tiles), tl.arange(0, most_tiles)
    masses = tl.load(surveyed + tiles + parts, parts < tiles, 0.0)
    moments = tl.load(surveyed + 2 * tiles + parts, parts < tiles, 0.0)
    peak = tl.max(peaks)
    shifts = exponents(peaks, peak, scale)
    factors = tl.exp(shifts)
    mass = tl.sum(factors * masses)
    return peak, mass, tl.sum(factors * moments + factors * shifts * masses) / mass


@triton.jit
def _draw(
    row: tl.tuple,
    band: tl.tuple,
    ranking: tl.tuple,
    target: tl.tensor,
    ceilings: tl.tensor,
    scale: tl.tensor,
    key: tl.tensor,
    tile: tl.constexpr,
    block: tl.constexpr,
) -> tl.tensor:
    """The largest noisy logit among the best-ranked tokens that hold `target`, without finding their edge.

    The tile with the highest ceiling is read, until one holds up. If the tokens that outrank its winner hold the
    target, the kept ones are all among those, and the search goes on there.
    """
    token, beaten = tl.full([], -1, tl.int32), tl.full([], -INF, tl.float32)
    highest, part = tl.max(ceilings, 0, return_indices=True)
    while (token < 0) & (highest > -INF):
        logits, ids = read(row, part * tile, tile), part * tile + tl.arange(0, tile)
        ranks = ranks_of(logits, band, ranking)
        noisy = tl.where(ranks > beaten, exponents(logits, ranking[1], scale) + gumbel(random_bits(ids, key)), -INF)
        best, place = tl.max(noisy, 0, return_indices=True)
        winner = part * tile + place
        ceilings = tl.where(tl.arange(0, ceilings.shape[0]) == part, best, ceilings)
        highest, part = tl.max(ceilings, 0, return_indices=True)
        if (best == highest) & (best > -INF):
            token = winner
            if target < INF:
                beaten = tl.max(tl.where(ids == winner, ranks, -INF))
                token = tl.where(weight_above(row, band, ranking, beaten, block) < target, winner, -1)
    return token
