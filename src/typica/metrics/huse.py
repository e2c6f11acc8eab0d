"""HUSE (Hashimoto, Zhang and Liang): how often the nearest neighbours mistake a model's text for a person's."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from typica.metrics.texts import Floats

NEIGHBOURS = 16
_TIED_WITHIN = 1e-9  # so that equal distances tie however they were rounded
_AT_ONCE = 256  # texts, whose distances to all others are held


class Mistakes(NamedTuple):
    """Twice each text's error, so that the means are HUSE and HUSE-Q."""

    huse: Floats
    huse_q: Floats

    @property
    def huse_d(self) -> Floats:
        return 1 + self.huse - self.huse_q


def mistakes(ratings: Floats, log_probs_a_word: Floats, by_model: NDArray[np.bool_]) -> Mistakes:
    """For more than `NEIGHBOURS` texts, half of them a model's."""
    features = np.stack([ratings, log_probs_a_word], 1)
    features = features / np.where(features.std(0) > 0, features.std(0), 1)
    return Mistakes(*(2.0 * (_votes(own, by_model) != by_model) for own in (features, features[:, :1])))


def _votes(features: Floats, by_model: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Whether most of the other texts near each are the model's."""
    votes = []
    for start in range(0, len(features), _AT_ONCE):
        distances = np.linalg.norm(features[start : start + _AT_ONCE, None] - features, axis=2)
        np.fill_diagonal(distances[:, start:], np.inf)
        near = distances <= np.partition(distances, NEIGHBOURS - 1)[:, NEIGHBOURS - 1, None] + _TIED_WITHIN
        votes.append(2 * (near & by_model).sum(1) > near.sum(1))
    return np.concatenate(votes)
