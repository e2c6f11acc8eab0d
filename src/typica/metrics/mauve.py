"""MAUVE (Pillutla et al. 2021): how far two sets of texts overlap, once their features are put in buckets."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import rel_entr
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from typica.metrics.texts import Floats, Ints, Statistic, Subset

Features = NDArray[np.floating[Any]]  # [texts, width]

SEEDS = 5
MOST_BUCKETS = 500  # the authors' own number; with no bound the time would grow with the square of the texts
_WEIGHTS = np.linspace(1e-6, 1 - 1e-6, 25)[:, None]
_SCALE = 5


def mauve_of(human: Features, written: Features, seeds: Iterable[int] = range(SEEDS)) -> list[Statistic]:
    """One for each clustering. The two sets are equally large, and a subset keeps the buckets of the whole."""
    buckets = min(max(2, round(len(human) / 10)), MOST_BUCKETS)
    # Sums over several threads come in any order. Texts that are all alike only leave buckets empty.
    with threadpool_limits(1, "openmp"), warnings.catch_warnings(action="ignore"):
        points = PCA(0.9).fit_transform(normalize(np.vstack([human, written]).astype(np.float32)))
        clusterings = [KMeans(buckets, init="random", n_init=5, random_state=seed).fit(points) for seed in seeds]
    return [_over_subsets(clustering.labels_.reshape(2, -1), buckets) for clustering in clusterings]


def _over_subsets(labels: Ints, buckets: int) -> Statistic:
    def statistic(subset: Subset) -> float:
        p, q = (np.bincount(side[subset], minlength=buckets) / subset.sum() for side in labels)
        return area_under_frontier(p, q)

    return statistic


def area_under_frontier(p: Floats, q: Floats) -> float:
    mixtures = _WEIGHTS * p + (1 - _WEIGHTS) * q
    x, y = (np.exp(-_SCALE * rel_entr(side, mixtures).sum(1)) for side in (q, p))
    return min(float(np.trapezoid([1, *y[::-1], 0], [0, *x[::-1], 1])), 1.0)
