"""Spend generation on the candidates that the screen favours, by successive halving."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from typica.evaluation.measures import Sample
from typica.metrics.texts import Floats
from typica.tuning.candidates import Candidate
from typica.tuning.distance import Distance, per_text
from typica.tuning.prior import Prior

Generate = Callable[[Mapping[int, range]], dict[int, Sample]]  # by a candidate's number

_TRIALS_AT = (-0.35, 0.1)  # nats from the human surprisal: generated text drifts upwards from the estimate
_SHARES = (4, 2, 1)  # each round has one in so many of the passages
_FEWEST = 4


@dataclass(frozen=True)
class Outcome:
    ranking: list[int]  # of the candidates that entered, the winner first
    samples: dict[int, Sample]  # each one's texts, on the first passages
    prior: Prior
    texts: int  # generated in all
    tokens: int


def texts_for(families: int, passages: int) -> float:
    """How many the search generates at most."""
    return families * passages * (2 / 8 + 2 / 4 + 1 / 4 + 1 / 4)


def halve(
    candidates: Sequence[Candidate], screened: Floats, screened_human: float, distance: Distance, generate: Generate
) -> Outcome:
    """Every family has two trials and two entrants. All entrants meet the same passages and random numbers."""
    families, count = defaultdict(list), len(distance.human)
    for number, candidate in enumerate(candidates):
        families[candidate.family].append(number)

    trials = []
    for numbers in families.values():
        alone = [number for number in numbers if candidates[number].temperature == 1]
        gaps = [
            screened[own, 0] - screened_human - offset for own, offset in zip((alone, numbers), _TRIALS_AT, strict=True)
        ]
        trials += [own[int(np.abs(gap).argmin())] for own, gap in zip((alone, numbers), gaps, strict=True)]
    # Trials only correct the screen, so between them they cover as many passages as they can.
    size = max(count // 8, 2)
    starts = np.linspace(0, count - size, len(trials)).astype(int).tolist()
    tried = generate({number: range(start, start + size) for number, start in zip(trials, starts, strict=True)})
    seen = {number: per_text(sample) for number, sample in tried.items()}

    prior = Prior(screened, seen, distance)
    alive = [number for numbers in families.values() for number in _entrants(candidates, numbers, prior.distances)]
    samples, beaten = dict[int, Sample](), list[int]()
    for share in _SHARES:
        samples |= generate(dict.fromkeys(alive, range(max(count // share, _FEWEST))))
        seen |= {number: per_text(samples[number]) for number in alive}
        prior = Prior(screened, seen, distance)
        scores = {number: prior.judged(number, seen[number]) for number in alive}
        ranked, kept = sorted(alive, key=scores.__getitem__), math.ceil(len(alive) / 2)
        alive, beaten = ranked[:kept], ranked[kept:] + beaten
    made = [*tried.values(), *samples.values()]
    texts, tokens = sum(len(own.texts) for own in made), sum(int(own.texts.lengths.sum()) for own in made)
    return Outcome(alive + beaten, samples, prior, texts, tokens)


def _entrants(candidates: Sequence[Candidate], numbers: list[int], distances: Floats) -> list[int]:
    """A family's likeliest alone, and its likeliest other."""
    ranked = sorted(numbers, key=lambda number: distances[number])
    alone = next(number for number in ranked if candidates[number].temperature == 1)
    tempered = [number for number in ranked if candidates[number].temperature != 1]
    return [alone, *(tempered or ranked[1:])[:1]]
