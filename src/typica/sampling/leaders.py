"""The best few tokens of each row, with or without Gumbel noise."""

import math

import numpy as np
from numpy.typing import NDArray

from typica.compiled.jit import kernel, routine
from typica.compiled.lanes import WIDTH, bitmask, first_lane
from typica.compiled.team import Team, run_together, share, team_size
from typica.sampling.noise import Keys, gumbel, gumbel_ceilings, halves, random_bits
from typica.sampling.passes import FINITE, Band, Row, find_peak, logits_at

Scores = NDArray[np.float64]
Ids = NDArray[np.int64]


@routine
def _replace_worst(scores: Scores, tokens: Ids, score: float, token: int) -> None:
    """`scores` is a heap, with the worst first."""
    place = 0
    while 2 * place + 1 < len(scores):
        child = 2 * place + 1
        if child + 1 < len(scores) and scores[child + 1] < scores[child]:
            child += 1
        if scores[child] >= score:
            break
        scores[place], tokens[place], place = scores[child], tokens[child], child
    scores[place], tokens[place] = score, token


@kernel
def _lead(team: Team, logits: Row, keys: Keys, all_scores: Scores, all_tokens: Ids) -> None:
    noisy = len(keys) > 0
    for index in share(team, len(logits)):
        row, scores, tokens = logits[index], all_scores[index], all_tokens[index]
        peak = find_peak(row, Band(-FINITE, FINITE))
        low, high = halves(keys[index] if noisy else np.uint64(0))
        for start in range(0, len(row), WIDTH):
            below = logits_at(row, start) - peak
            hopeful = bitmask((below + gumbel_ceilings(start, low, high) if noisy else below) > scores[0] - 1e-3)
            while hopeful:
                token = start + first_lane(hopeful)
                hopeful &= hopeful - 1
                score = row[token] - peak + (gumbel(random_bits(token, low, high)) if noisy else 0.0)
                if score > scores[0]:
                    _replace_worst(scores, tokens, score, token)
        for place in range(len(scores)):
            scores[place] += peak


def leaders(logits: Row, count: int, keys: Keys | None = None) -> tuple[Scores, Ids]:
    """Each row's `count` largest logits and their tokens, best first; -inf where there are too few.

    With `keys`, the logits first get the noise that a draw with those keys gives them.
    """
    shape = len(logits), min(count, logits.shape[1])
    scores, tokens = np.full(shape, -math.inf), np.zeros(shape, np.int64)
    keys = np.empty(0, np.uint64) if keys is None else keys
    run_together(_lead, min(team_size(), 1 + len(logits) // 4), np.ascontiguousarray(logits), keys, scores, tokens)
    order = np.lexsort((tokens, -scores))
    return np.take_along_axis(scores, order, 1), np.take_along_axis(tokens, order, 1)
