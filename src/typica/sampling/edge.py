"""Top-k, top-p and typical sampling without a sort.

All three rank tokens by `min(logit, mirror - logit)` and keep the best until they hold a target weight. For
typical sampling the mirror is twice the mean logit, which ranks by the distance of surprisal from entropy.
For the others it is out of reach, and for top-k every token weighs one.
"""

import math
from typing import NamedTuple

import numpy as np

from typica.compiled.jit import routine
from typica.compiled.lanes import WIDTH, bitmask, first_lane
from typica.sampling.passes import FINITE, Band, Row, draw, logits_at, measure, within

NO_MIRROR = 1e300
_FEW = 384  # tokens that cost less to gather than another pass does
_MOST_PASSES = 20  # ties can't be bisected


class Ranking(NamedTuple):
    mirror: float
    target: float
    weights: Row


@routine
def round_up(value: float) -> float:
    """The lowest finite float32 that is at least `value`."""
    rounded = np.float32(min(max(value, -FINITE), FINITE))
    return np.float64(np.nextafter(rounded, np.float32(math.inf)) if rounded < value else rounded)


@routine
def _rank(logit: float, mirror: float) -> float:
    return min(logit, mirror - logit)


@routine
def _ranked_from(band: Band, mirror: float, edge: float, inclusive: bool) -> Band:
    """The part of `band` that ranks above `edge`, or at it too."""
    fuzz = 1e-15 * (abs(mirror) + abs(edge)) + 1e-300  # reflecting twice needn't return to the same float
    low = edge if inclusive else np.nextafter(edge, math.inf)
    high = mirror - edge + (fuzz if inclusive else -fuzz)
    return Band(max(band.low, round_up(low)), min(band.high, -round_up(-high)))


@routine
def _select(ranks: Row, weights: Row, mirror: float, needed: float) -> float:
    """Weighted quickselect: the rank at which these logits, best first, reach the `needed` weight."""
    first, end, edge = 0, len(ranks), 0.0
    while first < end:
        edge = _rank(np.float64(ranks[(first + end) // 2]), mirror)
        above, below, index, better, tied = first, end, first, 0.0, 0.0
        while index < below:
            rank, other = _rank(np.float64(ranks[index]), mirror), index
            if rank > edge:
                better += weights[index]
                other, above = above, above + 1
            elif rank < edge:
                other = below = below - 1
            else:
                tied += weights[index]
            ranks[index], ranks[other] = ranks[other], ranks[index]
            weights[index], weights[other] = weights[other], weights[index]
            index += rank >= edge
        if better >= needed:
            end = above
        elif better + tied >= needed:
            break
        else:
            first, needed = below, needed - better - tied
    return edge


@routine
def narrow(row: Row, band: Band, peak: float, scale: float, ranking: Ranking, spare: Row) -> Band:
    """The band that a ranking keeps: bisect until few tokens are in doubt, then select among those."""
    mirror, target, weights = ranking
    inner, inner_mass, inner_count = Band(FINITE, -FINITE), 0.0, 0.0  # holds less than the target
    outer, outer_count = band, float(len(row))  # holds enough
    top, bottom, reach = min(peak, mirror / 2), -math.inf, 6 / scale
    for _ in range(_MOST_PASSES):
        if outer_count - inner_count <= _FEW:
            break
        middle = max((top + bottom) / 2, top - reach)
        trial = _ranked_from(band, mirror, middle, True)
        mass, count = measure(row, trial, weights)
        if mass >= target:
            outer, outer_count, bottom = trial, count, middle
        else:
            inner, inner_mass, inner_count, top = trial, mass, count, middle

    found = 0
    for start in range(0, len(row), WIDTH):
        logits = logits_at(row, start)
        doubtful = bitmask(within(logits, outer)) & ~bitmask(within(logits, inner))
        while doubtful:
            token = start + first_lane(doubtful)
            doubtful &= doubtful - 1
            spare[found], weights[found] = row[token], weights[token]
            found += 1
    if not found:
        return outer
    return _ranked_from(band, mirror, _select(spare[:found], weights[:found], mirror, target - inner_mass), True)


@routine
def draw_ranked(row: Row, band: Band, peak: float, scale: float, ranking: Ranking, key: np.uint64) -> int:
    """Draw from the band that a ranking keeps, without finding its edge.

    A token is kept if those that outrank it hold less than the target. If it isn't, the kept tokens are all
    among those, so the draw is repeated there with the same noise.
    """
    while True:
        token = draw(row, band, peak, scale, key)
        band = _ranked_from(band, ranking.mirror, _rank(np.float64(row[token]), ranking.mirror), False)
        if measure(row, band, ranking.weights)[0] < ranking.target:
            return token
