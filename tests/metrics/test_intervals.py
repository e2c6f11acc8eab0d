import numpy as np
import pytest
from scipy import stats

from benchmarks.simulation import coverage, paired_samples
from typica.evaluation.measures import MEASURES, Sample
from typica.evaluation.tabulation import human_floor, tabulate
from typica.metrics.mauve import mauve_of
from typica.metrics.texts import ratio
from typica.metrics.uncertainty import Blocks, Estimate, is_farther, jackknife, share_interval

BY_KEY = {measure.column.key: measure for measure in MEASURES}


def test_a_mean_gets_students_interval():
    values = np.random.default_rng(0).normal(size=12)
    estimate, expected = (
        jackknife([ratio(values)], Blocks(range(12))),
        stats.ttest_1samp(values, 0).confidence_interval(),
    )
    assert (estimate.value - estimate.margin(), estimate.value + estimate.margin()) == pytest.approx(expected)


def test_no_case_in_a_sample_gets_the_exact_interval():
    none = jackknife([ratio([0] * 30)], Blocks(range(30)))
    assert share_interval(none, 30) == pytest.approx(stats.binomtest(0, 30).proportion_ci())


def test_groups_stay_whole_in_blocks_and_in_halves():
    groups = np.random.default_rng(0).integers(0, 90, 400)
    blocks = Blocks(groups.tolist())
    first, second = blocks.halves(0)
    assert blocks.count == 40
    assert all(len(set(blocks.of_text[groups == group])) == 1 for group in groups)
    assert first.sum() == second.sum() > 180
    assert not set(groups[first]) & set(groups[second])


@pytest.mark.parametrize(("groups", "size"), [(24, 1), (6, 10)])
def test_intervals_cover_the_truth(groups, size):
    keys = ("perplexity", "rep", "looping", "zipf", "self_bleu", "dist_2")
    shares = coverage([BY_KEY[key] for key in keys], groups, size, trials=120)
    assert min(shares.values()) >= 0.9, shares


def test_the_floor_holds_the_gap_between_two_human_samples():
    rng, held = np.random.default_rng(0), []
    for _ in range(100):
        (first, blocks), (second, _) = (paired_samples(rng, 8, 4, rows=1) for _ in range(2))
        one, other = (tabulate(BY_KEY["rep"], own, blocks)["human"].value for own in (first, second))
        held.append(abs(one - other) <= human_floor(BY_KEY["rep"], first["human"], blocks))
    assert 0.88 <= np.mean(held) < 1


def test_mauves_floor_is_what_a_human_like_row_scores_on_grouped_texts():
    samples, blocks = paired_samples(np.random.default_rng(0), 6, 20, rows=1)
    for scores, block in zip(samples["human"].scores, blocks.of_text, strict=True):
        scores.features[block] += 9
    assert human_floor(BY_KEY["mauve"], samples["human"], blocks) > 0.9


def test_a_tie_never_claims_to_see_less_than_its_own_gap():
    noise = np.random.default_rng(0).normal(0, 0.05, 20)
    farther, gap = is_farther(Estimate(0.3, noise * 0), Estimate(0.02, noise * 0), Estimate(0, noise), tests=1)
    assert not farther
    assert gap > 0.28


def test_equal_strategies_are_seldom_told_apart():
    rng = np.random.default_rng(0)
    tables = (tabulate(BY_KEY["perplexity"], *paired_samples(rng, 6, 4, rows=6)) for _ in range(60))
    assert sum(any(figure.mark is None for name, figure in own.items() if name != "human") for own in tables) <= 3


@pytest.mark.parametrize(("other", "farther"), [(13, True), (11.01, False), (9.01, False), (7, True)])
def test_farther_means_farther_on_either_side(other, farther):
    noise = np.random.default_rng(0).normal(0, 0.02, (3, 20))
    human, best, rival = (Estimate(value, value + own) for value, own in zip((10, 11, other), noise, strict=True))
    assert is_farther(rival, best, human, tests=1)[0] == farther


def test_pairing_shows_a_small_difference_between_wide_intervals():
    shared = np.random.default_rng(0).normal(0, 1, 20)
    first, second = Estimate(5, 5 + shared), Estimate(5.1, 5.1 + 1.001 * shared)
    assert first.margin() > 1
    assert is_farther(first, second, None, tests=1)[0]


def test_mauve_covers_its_clustering_seeds_and_names_no_winner_within_them():
    samples, blocks = paired_samples(np.random.default_rng(0), 120, 1)
    row = samples["row 1"]
    samples["the same, reordered"] = Sample(row.written[::-1], row.scores[::-1])
    figures = tabulate(BY_KEY["mauve"], samples, blocks)
    seeds = [statistic(np.ones(120, bool)) for statistic in mauve_of(samples["human"].features, row.features)]
    assert figures["row 1"].low < min(seeds) < max(seeds) < figures["row 1"].high
    assert {figure.mark for figure in figures.values()} == {"closest", "tied"}
