import json
import math
import random
import shutil
from collections import Counter

import pytest
import torch

import toys
import typica
from typica.database import Database
from typica.studies import rating
from typica.studies.runs import read_run
from typica.studies.tasks import Task, deal


def booklets(links, data_folder):
    with Database(data_folder).reading() as connection:
        return [rating.booklet(connection, own["link"].rpartition("/")[2]) for own in links]


@pytest.mark.parametrize("design", ["likert", "ab", "huse"])
def test_raters_are_told_nothing_but_the_texts(study, toy_run, data_folder, design):
    links = study("create", toy_run, "--design", design, "--raters", 3, "--json")
    assert len({own["link"] for own in links}) == 3
    shown = booklets(links, data_folder)
    assert {key for own in shown for task in own["tasks"] for key in task} == {"before", "texts", "after", "answer"}
    assert shown[0]["tasks"] != shown[1]["tasks"]
    for name in ("pure", "top-k", "beam", "human", "toy"):
        assert name not in json.dumps(shown) + study("export", f"toy-{design}")


@pytest.mark.parametrize(("passages", "raters", "ratings"), [(12, 5, 5), (7, 6, 4), (30, 9, 2), (3, 6, 2), (5, 7, 3)])
def test_every_task_goes_to_so_many_different_raters(passages, raters, ratings):
    tasks = [Task(at, "", "", ["a", "b"], "", ["x", "y"]) for at in range(passages) for _ in range(3)]
    checks = [Task(0, "", "", ["a", "b"], "", [], expected=1)] * 5
    hands = deal([*tasks, *checks], raters, ratings, random.Random(0), together=False)
    real = [[own for own in hand if own.task < len(tasks)] for hand in hands]
    assert all(len({own.task for own in hand}) == len(hand) for hand in hands)
    assert set(Counter(own.task for hand in real for own in hand).values()) == {ratings}
    assert set(Counter(own.task for hand in real for own in hand if own.swapped).values()) == {ratings // 2}
    assert max(map(len, real)) - min(map(len, real)) <= 3
    assert all(len(hand) > len(own) > 0 for hand, own in zip(hands, real, strict=True))


def test_no_rater_meets_a_baseline_text_twice(study, toy_run, data_folder):
    shown = booklets(study("create", toy_run, "--design", "ab", "--json"), data_folder)
    assert len(shown) == 9
    for booklet in shown:
        pairs = [own for own in booklet["tasks"] if len({str(sorted(text.split())) for text in own["texts"]}) == 2]
        assert len({task["before"] for task in pairs}) == len(pairs) == 12


def test_the_baseline_is_text_a_half_of_the_time_and_a_honeypot_garbles_the_author(study, stored, toy_run):
    study("create", toy_run, "--design", "ab", "-s", "HUMAN", "-s", "pure")
    tasks = stored("toy-ab").tasks
    assert Counter(task.systems[0] for task in tasks if task.systems) == {"human": 6, "pure": 6}
    checks = [task for task in tasks if task.expected]
    assert len(checks) == 2
    for task in checks:
        right, wrong = task.texts[task.expected - 1], task.texts[2 - task.expected]
        assert right in read_run(toy_run).texts["human"]
        assert right != wrong
        assert sorted(right.split()) == sorted(wrong.split())


def test_huse_scores_under_the_sampler_mixed_with_a_tenth_of_the_model(study, stored, toy_run):
    study("create", toy_run, "--design", "huse")
    made, model = stored("toy-huse"), toys.speller()
    assert made.systems == ["human", "pure", "top-k:2"]
    task = next(task for task in made.tasks if task.systems == ["human"])
    tokens, before = (model.codec.plain_tokens(text) for text in (task.before + task.texts[0], task.before))
    expected = Counter()
    for at in range(len(before), len(tokens)):
        plain = model.network.lookup(tuple(tokens[:at])).double().softmax(0)
        going_on = plain.index_fill(0, torch.tensor([toys.END]), 0)
        two = going_on * (going_on >= going_on.topk(2).values[-1])
        expected["pure"] += math.log(going_on[tokens[at]] / going_on.sum())
        expected["top-k:2"] += math.log(0.9 * two[tokens[at]] / two.sum() + 0.1 * plain[tokens[at]])
    assert task.log_probs == pytest.approx(expected, abs=1e-3)


def test_a_run_without_its_list_of_rows_gives_the_same_texts(toy_run, tmp_path):
    copy = shutil.copytree(toy_run, tmp_path / "copy", ignore=shutil.ignore_patterns("rows.json"))
    assert read_run(copy).texts == read_run(toy_run).texts
    assert len({passage.group for passage in read_run(toy_run).passages}) == 6


def test_a_run_of_gaps_shows_the_span_between_its_contexts(study, stored, tiny_books):
    found = typica.compare(toys.speller(), tiny_books, task="infill", limit=4, out="gaps")
    study("create", "gaps", "--design", "ab", "-s", "stock infill", "-s", "left only")
    task = stored("gaps-ab").tasks[0]
    assert f"{task.before} [...]{task.after}" == found.prompts[task.passage]
    assert task.texts == [found.texts[system][task.passage] for system in task.systems]
    assert "fills of gaps" in study("create", "gaps", "--design", "huse", fails=True)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["-s", "greedy"], "no row named 'greedy'"),
        (["--design", "ab", "-s", "pure"], "needs two rows"),
        (["--design", "huse", "-s", "beam:2"], "these rows lack: beam:2"),
        (["--design", "huse", "--limit", 8], "at least 9 passages"),
        (["--criteria", "wit"], "no criterion named 'wit'"),
        (["--raters", 2, "--ratings", 3], "need as many raters"),
        (["--raters", 100], "idle"),
        (["--name", "a/b"], "name has 1 to 80"),
    ],
)
def test_a_mistake_is_named_and_makes_no_study(study, toy_run, options, cause):
    assert cause in study("create", toy_run, *options, fails=True)
    assert study("list", "--json") == []


def test_another_model_cannot_score_for_huse(study, toy_run, monkeypatch):
    monkeypatch.setattr("typica.loading.load", lambda *_, **__: toys.speller(2))
    assert "is not the model that wrote" in study("create", toy_run, "--design", "huse", fails=True)


def test_names_count_on_and_answers_are_not_deleted_by_accident(study, toy_run, data_folder):
    links = study("create", toy_run, "--json")
    study("create", toy_run)
    assert [own["name"] for own in study("list", "--json")] == ["toy-likert-2", "toy-likert"]
    with Database(data_folder).writing() as connection:
        rating.record(connection, links[0]["link"].rpartition("/")[2], 0, [1, 2, 3])
    assert "1 answers, which would be lost" in study("delete", "toy-likert", fails=True)
    study("delete", "toy-likert", "--force")
    assert "choose from toy-likert-2" in study("report", "toy-likert", fails=True)
    assert "no run folder" in study("create", ".", fails=True)
