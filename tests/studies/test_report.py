import math

import numpy as np
import pytest
from scipy import stats

from typica.metrics.huse import mistakes
from typica.metrics.votes import agreement
from typica.studies.forms import form_for
from typica.studies.report import report
from typica.studies.store import Rating, Study
from typica.studies.tasks import Task
from typica.studies.typicality import Judged, of_texts


def made(design, systems, tasks, ratings):
    form = form_for(design, ["fluency"] * (design == "likert"), reads_on=True)
    return Study("s", design, "", systems, form, tasks, ratings=[Rating(*own) for own in ratings])


def task(passage, *systems, expected=None):
    return Task(passage, str(passage), "", ["text"] * len(systems), "", list(systems), expected)


def test_agreement_is_that_of_krippendorffs_worked_example():
    units = ["111", "2232", "3333", "3333", "2222", "1234", "4444", "1121", "2222", "555", "11", "3"]
    assert agreement([[*map(int, unit)] for unit in units], 5) == pytest.approx(0.815, abs=5e-4)
    assert math.isnan(agreement([[2, 2], [3]], 5))
    assert math.isnan(agreement([[1], [3]], 5))


@pytest.mark.parametrize(
    ("won", "votes", "p"), [(39, 80, "0.82"), (34, 60, "0.30"), (25, 90, "0.000025"), (17, 60, "0.00079")]
)
def test_the_infilling_papers_votes_give_its_p_values(won, votes, p):
    tasks = [task(at, *["base", "hier"][:: (-1) ** at]) for at in range(votes)]
    choices = [own.systems.index("base" if at < won else "hier") + 1 for at, own in enumerate(tasks)]
    found = report(made("ab", ["hier", "base"], tasks, [("r", at, [own]) for at, own in enumerate(choices)]))
    assert (found.grid[1][1], found.grid[1][-1]) == (f"{won} of {votes}", p)
    assert found.figures["rows"]["base"]["votes"]["p"] == pytest.approx(stats.chisquare([won, votes - won]).pvalue)


def test_repeated_votes_are_also_tested_by_majority():
    votes = [[1, 1, 2], [1, 1, 1], [2, 2, 1], [1, 2]]
    ratings = [(f"r{rater}", at, [vote]) for at, own in enumerate(votes) for rater, vote in enumerate(own)]
    row = report(made("ab", ["y", "x"], [task(at, "x", "y") for at in range(4)], ratings)).figures["rows"]["x"]
    assert [(row[kind]["won"], row[kind]["of"]) for kind in ("votes", "pairs")] == [(7, 11), (2, 3)]


def test_means_are_of_medians_without_those_who_failed_a_check():
    levels = [[1, 5, 5], [2, 3, 5], [4, 4, 1], [2, 2, 2]]
    tasks = [*(task(at, "x") for at in range(4)), task(0, expected=2), task(9, "x")]
    ratings = [(f"r{rater}", at, [level]) for at, own in enumerate(levels) for rater, level in enumerate(own)]
    ratings += [("r0", 4, [2]), ("idle", 4, [3]), *(("idle", at, [1]) for at in range(4))]
    found = report(made("likert", ["x"], tasks, ratings))
    mean = found.figures["rows"]["x"]["fluency"]
    assert (mean["value"], mean["high"], found.figures["dropped"]) == (3.5, 5, {"idle": 1})
    assert mean["low"] == pytest.approx(stats.ttest_1samp([5, 3, 4, 2], 0).confidence_interval().low)
    assert [note.rpartition(": ")[2] for note in found.notes] == ["1 rater (idle).", "2 raters.", "1 task."]
    assert report(made("likert", ["x"], tasks, ratings), 1).figures["rows"]["x"]["fluency"]["value"] == 2.5


def test_systems_are_told_apart_on_the_same_passages():
    hard = [1, 4, 2, 3, 1, 4, 2, 3, 4, 1]
    levels = {"good": [own + 1 for own in hard], "worse": hard, "near": [1, *(own + 1 for own in hard[1:])]}
    tasks = [task(at, name) for name in levels for at in range(10)]
    ratings = [("r", at, [levels[own.systems[0]][own.passage]]) for at, own in enumerate(tasks)]
    rows = report(made("likert", [*levels, "unrated"], tasks, ratings)).figures["rows"]
    assert [rows[name]["fluency"]["mark"] for name in levels] == ["best", None, "tied"]
    assert rows["unrated"] == {}


@pytest.mark.parametrize("design", ["likert", "ab", "huse"])
def test_no_rating_gives_no_figure_and_one_gives_no_interval(design):
    one = Task(0, "", "", ["a b"], "", ["x", "human"][: 1 + (design == "ab")], None, {"x": -3})
    assert report(made(design, ["human", "x"], [one], [])).figures["rows"] == {}
    assert "–0" not in str(report(made(design, ["human", "x"], [one], [("r", 0, [1])])).grid)


def test_huse_tells_poor_quality_from_little_diversity():
    draws, by_model = np.random.default_rng(0), np.arange(3000) % 2 == 0
    ratings, log_probs = draws.normal(size=(2, 3000))
    alike, poor, dull = (
        [own.mean() for own in (*found, found.huse_d)]
        for found in (
            mistakes(ratings - a * by_model, log_probs + b * by_model, by_model) for a, b in [(0, 0), (9, 0), (0, 9)]
        )
    )
    assert np.allclose([alike, poor, dull], [[1, 1, 1], [0, 0, 1], [0, 1, 0]], atol=0.08)


@pytest.mark.parametrize("apart", [(0, 0), (0.8, 0.5), (0.3, 2)])
def test_huses_intervals_cover_its_mean_over_many_studies(apart):
    draws, by_model, figures = np.random.default_rng(0), np.arange(200) % 2 == 0, []
    for _ in range(100):
        ratings, log_probs = draws.normal(size=(2, 200)) + np.outer(apart, by_model)
        row = of_texts({"x": [*map(Judged, ratings, log_probs, by_model, np.arange(200) // 2)]}).figures["rows"]["x"]
        figures.append([[*row[key].values()] for key in ("huse", "huse_q", "huse_d")])
    values, lows, highs = np.array(figures).T
    truth = values.mean(1, keepdims=True)
    assert 0.92 <= ((lows <= truth) & (truth <= highs)).mean() <= 0.99


def test_the_published_huse_values_come_from_either_file(study, data):
    study("import", data / "ratings/huse/summarization_raw_outputs.csv", "--name", "raw")
    for source in ("raw", data / "ratings/huse/summary_clean.csv"):
        (row,) = study("report", source, "--json")[0]["rows"].values()
        assert [row[key]["value"] for key in ("huse", "huse_q", "huse_d")] == pytest.approx([0.53, 0.60, 0.93])
        assert row["texts"] == 100
