"""Stochastic beam search (Kool et al. 2019): samples without replacement, from Gumbel noise drawn top-down."""

from typing import NamedTuple

import numpy as np

from typica.decoding.search.state import Hypothesis, Outlook, Search, best_first
from typica.sampling.leaders import Scores, leaders
from typica.sampling.noise import fork, key_of
from typica.strategy import Step


class Perturbed(NamedTuple):
    score: float  # the largest perturbed log-probability of any text that begins so
    key: int


class StochasticSearch(Search):
    """A hypothesis's best child keeps its key, so the first result is the text that plain sampling draws."""

    draws = True

    def __init__(self, root: Hypothesis, step: Step) -> None:
        super().__init__(root, step)
        root.note = Perturbed(0.0, root.draft.key)

    def advance(self, outlook: Outlook) -> None:
        parents, self.live = self.live, []
        rows = [parent.row for parent in parents]
        keys = fork(np.array([parent.note.key for parent in parents], np.uint64), outlook.step)
        noisy, tokens = leaders(outlook.shaped[rows], outlook.reach, keys)
        noisy += (np.array([parent.log_prob for parent in parents]) - outlook.totals[rows])[:, None]
        scores = _given_maximum(noisy, np.array([parent.note.score for parent in parents])[:, None])
        for index, place in best_first(scores):
            parent, token, score = parents[index], int(tokens[index, place]), float(scores[index, place])
            if len(self.live) + sum(other >= score for other, _ in self.finished.values()) >= self.width:
                break
            key = key_of(parent.note.key, outlook.step, token) if place else parent.note.key
            child = outlook.extend(parent, token, Perturbed(score, key))
            if child.draft.finish_reason is None:
                self.live.append(child)
            else:
                self.finish(child.draft, score)


def _given_maximum(noisy: Scores, maximum: Scores) -> Scores:
    """-ln(e^-maximum - e^-Z + e^-noisy), where Z is a row's first and largest, in a form that doesn't overflow."""
    with np.errstate(divide="ignore", invalid="ignore"):
        gap = maximum - noisy + np.log(-np.expm1(noisy - noisy[:, :1]))
        return np.asarray(maximum - np.logaddexp(0, gap))
