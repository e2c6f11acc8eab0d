import math
import statistics

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu

import typica
from typica import TypicaError, metrics
from typica.metrics.bleu import self_bleu_of
from typica.metrics.frequency import distinct_of, zipf_of
from typica.metrics.mauve import area_under_frontier, mauve_of
from typica.metrics.repetition import looping_of, rep_of
from typica.metrics.rouge import rouge1_of
from typica.metrics.texts import Texts

corpora = st.lists(st.lists(st.integers(0, 3), max_size=14), min_size=2, max_size=7)


def nltk_self_bleu(seqs):
    smoothing = SmoothingFunction().method1
    return statistics.mean(
        sentence_bleu(seqs[:index] + seqs[index + 1 :], seq, smoothing_function=smoothing)
        for index, seq in enumerate(seqs)
    )


@pytest.mark.parametrize(
    ("seqs", "expected"),
    [
        ([list("abab")], 2 / 4),
        ([list("aa"), list("ab")], 1 / 4),
        ([[*range(16), 0]], 1 / 17),
        ([[*range(17), 0]], 2 / 3 / 18),
        ([[*range(128), 0]], 1 / 3 / 129),
        ([[*range(129), 0]], 0),
    ],
)
def test_rep_by_hand(seqs, expected):
    assert metrics.rep(seqs) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "loops"),
    [
        ("x" + "abc" * 2, True),
        ("x" + "ab" * 51, True),
        ("x" + "ab" * 50, False),
        ("x" + "abcc" * 2, False),
        ("", False),
    ],
)
def test_looping_by_hand(text, loops):
    assert metrics.looping([list(text), list("no loop here")]) == loops / 2


def test_a_loop_is_at_most_90_tokens_long():
    assert [metrics.looping([[*range(size)] * 2]) for size in (90, 91)] == [1, 0]


def test_zipf_by_hand():
    assert metrics.zipf([list("a" * 12 + "b" * 6), list("c" * 4 + "d" * 3)]) == pytest.approx(1)
    assert metrics.zipf([[*range(5000)] * 2, [*range(5000, 9000)]]) == 0


@given(corpora, st.integers(1, 5))
def test_distinct_counts_within_texts(seqs, k):
    grams = {tuple(seq[start : start + k]) for seq in seqs for start in range(len(seq) - k + 1)}
    tokens = sum(map(len, seqs))
    assert metrics.distinct(seqs, k) == pytest.approx(len(grams) / tokens if tokens else math.nan, nan_ok=True)


@given(corpora)
def test_self_bleu_equals_nltk(seqs):
    assert metrics.self_bleu(seqs) == pytest.approx(nltk_self_bleu(seqs), abs=1e-12)


def test_self_bleu_equals_nltk_on_real_text(records):
    seqs = [record["text"].split() for record in records("webtext/test.jsonl")[:25]]
    assert metrics.self_bleu(seqs) == pytest.approx(nltk_self_bleu(seqs), abs=1e-12)


@given(corpora, st.data())
def test_a_subset_has_the_figure_of_its_own_texts(seqs, data):
    subset = np.array(data.draw(st.lists(st.booleans(), min_size=len(seqs), max_size=len(seqs))))
    whole, part = Texts(seqs), Texts(seq for seq, kept in zip(seqs, subset, strict=True) if kept)
    for metric in (rep_of, looping_of, zipf_of, self_bleu_of, lambda texts: distinct_of(texts, 2)):
        assert metric(whole)(subset) == pytest.approx(metric(part)(part.everything), nan_ok=True)


def test_any_tokens_will_do():
    ids = [[1, 2, 1, 2], [2, 2, 3, 1]]
    forms = ids, torch.tensor(ids), np.array(ids), [map(str, seq) for seq in ids]
    assert {typica.metrics.rep(form) for form in forms} == {3 / 8}


@pytest.mark.parametrize("seqs", ["some text", ["some text"], [1, 2, 3], [[[1]]], None])
def test_what_is_no_list_of_token_lists_is_refused(seqs):
    with pytest.raises(TypicaError, match="list of tokens"):
        metrics.rep(seqs)


def test_an_undefined_figure_is_nan():
    assert all(map(math.isnan, [metrics.rep([]), metrics.looping([]), metrics.zipf([[1]]), metrics.self_bleu([[1]])]))


def test_rouge_by_hand():
    assert rouge1_of(["The cat sat.", ""], ["the cat", "a"])(np.array([True, True])) == pytest.approx(0.8 / 2)


def test_the_frontier_by_hand():
    same, apart = np.array([0.5, 0.5]), np.eye(2)
    assert area_under_frontier(same, same) == pytest.approx(1)
    assert area_under_frontier(*apart) == pytest.approx(1 / 252, abs=2e-4)  # the area under (w^5, (1 - w)^5)


@pytest.mark.parametrize("shift", [0, 0.8, 1.5])
def test_mauve_equals_the_authors(shift):
    import mauve

    rng = np.random.default_rng(0)
    human, written = 2 + rng.normal(size=(2, 400, 12))
    written[:, 0] += shift
    theirs = [mauve.compute_mauve(p_features=human, q_features=written, seed=seed) for seed in range(8)]
    assert all(area_under_frontier(own.p_hist, own.q_hist) == pytest.approx(own.mauve, abs=1e-4) for own in theirs)
    ours = [statistic(np.ones(400, bool)) for statistic in mauve_of(human, written, range(8))]
    assert np.mean(ours) == pytest.approx(np.mean([own.mauve for own in theirs]), abs=1.5 * np.std(ours, ddof=1))
