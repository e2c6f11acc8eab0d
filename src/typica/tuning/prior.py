"""The screen's estimates, corrected by the texts that have been generated."""

from collections.abc import Mapping

import numpy as np

from typica.metrics.texts import Floats
from typica.tuning.distance import SCREENED, Distance

PREDICTED = len(SCREENED)
_WORTH = 16  # texts, that a corrected estimate counts for
_REACH = 0.05  # what it costs a candidate to be unable to write any of the human tokens


class Prior:
    """One straight line for each figure, from the screen's estimate to what candidates were seen to do."""

    def __init__(self, screened: Floats, seen: Mapping[int, Floats], distance: Distance) -> None:
        self.distance, self.reach = distance, screened[:, PREDICTED]
        x = np.concatenate([np.tile(screened[number, :PREDICTED], (len(own), 1)) for number, own in seen.items()])
        y = np.concatenate(list(seen.values()))[:, :PREDICTED]
        # Where the candidates were too alike to show a slope, it stays near 1.
        doubt, spread = y.var(0) + 1e-12, x - x.mean(0)
        slope = ((spread * (y - y.mean(0))).sum(0) + 4 * doubt) / ((spread**2).sum(0) + 4 * doubt)
        self.expected = y.mean(0) + slope.clip(min=0.25) * (screened[:, :PREDICTED] - x.mean(0))

    @property
    def distances(self) -> Floats:
        """Of every candidate, as far as its means can tell."""
        gaps = np.abs(self.expected - self.distance.human.mean(0)[:PREDICTED])
        return np.asarray(gaps @ self.distance.prices[:PREDICTED] + _REACH * (1 - self.reach))

    def judged(self, number: int, figures: Floats) -> float:
        """A candidate's distance, with the means of its few texts drawn towards what was expected of it."""
        steadied = figures.copy()
        pull = _WORTH / (_WORTH + len(figures))
        steadied[:, :PREDICTED] += pull * (self.expected[number] - figures.mean(0)[:PREDICTED])
        return self.distance.between(steadied, self.distance.human)
