"""The band that a step keeps, without a sort."""

import triton
import triton.language as tl

from typica.sampling.gpu.passes import EPSILON, ETA, FINITE, INF, TYPICAL, ranks_of, read, weights_of


@triton.jit
def floor_of(ranking: tl.tuple, log_value: tl.tensor, mass: tl.tensor) -> tl.tensor:
    """The lowest logit that min-p, epsilon or eta keeps."""
    rule, peak, scale, mean = ranking
    least = tl.where(rule >= EPSILON, log_value + tl.log(mass), log_value)
    least = tl.where(rule == ETA, tl.minimum(least, log_value / 2 + mean), least)
    depth = tl.maximum((1e-6 - least) / scale, 0.0)  # as `rules.NEARLY` has it
    floor = tl.maximum(peak - depth, -FINITE)
    next_up = (floor.to(tl.int32, bitcast=True) + tl.where(floor < 0, -1, 1)).to(tl.float32, bitcast=True)
    return tl.where(peak - floor > depth, next_up, floor)


@triton.jit
def narrow(
    row: tl.tuple, band: tl.tuple, ranking: tl.tuple, target: tl.tensor, spare: tl.tensor, block: tl.constexpr
) -> tl.tuple:
    """The best-ranked tokens that hold `target`: bisect the row until a block is in doubt, and then that block."""
    top = tl.where(ranking[0] == TYPICAL, 0.0, ranking[1])
    bottom, top, held = _bisect(row, band, ranking, target, tl.full([], -FINITE, tl.float32), top, block, block)
    if bottom < top:
        doubtful = (spare, _gather(row, band, ranking, bottom, top, spare, block))
        bottom, top, held = _bisect(doubtful, band, ranking, target - held, bottom, top, 0, block)
    low, high = tl.maximum(band[0], bottom), band[1]
    if ranking[0] == TYPICAL:
        low, high = _extent(row, band, ranking, bottom, block)
    return low, high


@triton.jit
def _bisect(
    row: tl.tuple,
    band: tl.tuple,
    ranking: tl.tuple,
    target: tl.tensor,
    bottom: tl.tensor,
    top: tl.tensor,
    few: tl.constexpr,
    block: tl.constexpr,
) -> tl.tuple:
    """Close in on the edge's rank. Both bounds snap to ranks that occur, so ties end it. Gives the weight above too."""
    held, inner, outer = tl.zeros([], tl.float32), tl.zeros([], tl.int32), tl.zeros([], tl.int32) + row[1]
    reach = tl.where(ranking[0] == TYPICAL, 4.0, 4.0 / ranking[2])  # most edges lie near the top
    while (bottom < top) & (outer - inner > few):
        middle = tl.maximum(bottom / 2 + top / 2, top - reach)
        middle = tl.where((middle > bottom) & (middle < top), middle, top)
        weight, count, last_in, first_out = _split(row, band, ranking, middle, block)
        if weight >= target:
            bottom, outer = last_in, count
        else:
            top, inner, held, reach = first_out, count, weight, 2 * reach
    return bottom, top, held


@triton.jit
def _split(row: tl.tuple, band: tl.tuple, ranking: tl.tuple, rank: tl.tensor, block: tl.constexpr) -> tl.tuple:
    """The weight and the count of the tokens from `rank` up, and the ranks on either side of it."""
    held, counts = tl.zeros([block], tl.float32), tl.zeros([block], tl.int32)
    last_in, first_out = tl.full([block], INF, tl.float32), tl.full([block], -INF, tl.float32)
    for start in range(0, row[1], block):
        logits = read(row, start, block)
        ranks = ranks_of(logits, band, ranking)
        is_in = ranks >= rank
        held += tl.where(is_in, weights_of(logits, ranking), 0.0)
        counts += is_in.to(tl.int32)
        last_in = tl.minimum(last_in, tl.where(is_in, ranks, INF))
        first_out = tl.maximum(first_out, tl.where(is_in, -INF, ranks))
    return tl.sum(held), tl.sum(counts), tl.min(last_in), tl.max(first_out)


@triton.jit
def _gather(
    row: tl.tuple,
    band: tl.tuple,
    ranking: tl.tuple,
    bottom: tl.tensor,
    top: tl.tensor,
    spare: tl.tensor,
    block: tl.constexpr,
) -> tl.tensor:
    """Copy the logits that rank from `bottom` to `top` into `spare`, and count them."""
    found = tl.zeros([], tl.int32)
    tl.debug_barrier()  # the program's threads share `spare`
    for start in range(0, row[1], block):
        logits = read(row, start, block)
        ranks = ranks_of(logits, band, ranking)
        taken = ((ranks >= bottom) & (ranks <= top)).to(tl.int32)
        places = found + tl.cumsum(taken, 0) - 1
        tl.store(spare + places, logits, (taken > 0) & (places < block))
        found += tl.sum(taken)
    tl.debug_barrier()
    return tl.minimum(found, block)


@triton.jit
def _extent(row: tl.tuple, band: tl.tuple, ranking: tl.tuple, rank: tl.tensor, block: tl.constexpr) -> tl.tuple:
    """The lowest and the highest logit from `rank` up."""
    lows, highs = tl.full([block], INF, tl.float32), tl.full([block], -INF, tl.float32)
    for start in range(0, row[1], block):
        logits = read(row, start, block)
        is_in = ranks_of(logits, band, ranking) >= rank
        lows, highs = tl.minimum(lows, tl.where(is_in, logits, INF)), tl.maximum(highs, tl.where(is_in, logits, -INF))
    return tl.min(lows), tl.max(highs)
