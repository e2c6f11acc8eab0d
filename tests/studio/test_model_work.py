import math
import threading
import time
from contextlib import ExitStack
from dataclasses import asdict

import pytest
import torch

import toys
import typica
from typica.studio.jobs import MOST_JOBS

LEFT, RIGHT = "The grey boat went slowly. A cat", " under the river. Nine went."
ENDLESS = {"prompt": "A", "strategies": ["top-k:2"], "tokens": 400, "seed": 0}


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_suggestions_come_early_and_end_as_pythons(studio):
    _, *updates = studio.work("suggestions", left=LEFT, right=RIGHT, words=["nine"], seed=3)
    assert len(updates) > 1
    assert updates[-1]["fills"] == [*map(asdict, typica.infill(toys.speller(), LEFT, RIGHT, words="nine", seed=3))]


def test_each_column_is_what_generate_writes(studio):
    strategies = ["typical:0.9", "mirostat:2", "beam:2"]
    events = studio.work("continuations", prompt="The ca", strategies=strategies, tokens=30, seed=5)
    assert [event["column"] for event in events[:4]].count(1) >= 1
    for column, strategy in enumerate(strategies):
        (expected,) = typica.generate(toys.speller(), "The ca", strategy, max_new_tokens=30, seed=5, heal=True)
        *streamed, last = (event for event in events if event["column"] == column)
        assert [token["id"] for token in last["tokens"]] == expected.token_ids
        assert "".join(token["text"] for token in last["tokens"]) == expected.text
        assert expected.text.startswith("".join(event["text"] for event in streamed))


def test_a_distribution_shows_what_each_strategy_keeps(serve):
    probs = torch.tensor([0, 0.1, 0.4, 0.2, 0.3])
    studio = serve(lambda: toys.table_model(lambda _: probs.log(), toys.letter_tokenizer("abcd")))
    strategies = ["typical:0.4", "no-repeat-ngram:1", "beam:2"]
    (shown,) = studio.work("distribution", prompt="a", strategies=strategies, token_ids=[4, 3], place=1)
    typical, unseen, search = shown["strategies"]
    assert [token["text"] for token in shown["tokens"]] == list("bdca")
    assert (shown["chosen"], shown["entropy"]) == (2, pytest.approx(float(torch.special.entr(probs).sum())))
    assert (typical["count"], typical["ranks"], typical["bands"]) == (2, [2, 3], [pytest.approx([0.4, 0.9])])
    assert typical["chances"] == [None, pytest.approx(0.6), pytest.approx(0.4), None]
    assert ([own is not None for own in unseen["chances"]], search) == ([True, False, True, False], None)
    assert "error" in studio.work("distribution", prompt="a", strategies=strategies, token_ids=[9], place=0)[0]


def test_tints_sum_a_words_tokens_at_a_browsers_offsets(serve):
    studio = serve(lambda: toys.table_model(lambda _: torch.zeros(toys.VOCAB)))
    (event,) = studio.work("tints", before="😀 So", text=" 😀 cat, café")
    each = math.log(toys.VOCAB)
    assert event["words"] == [[4, 7, pytest.approx(each, abs=0.01)], [9, 13, pytest.approx(4 * each, abs=0.01)]]


def test_saving_never_waits_a_full_queue_refuses_and_hanging_up_cancels(serve):
    gate, steps = threading.Event(), []

    def lookup(tokens):
        steps.append(gate.wait())
        return -torch.arange(toys.VOCAB).float().roll(5)

    studio = serve(lambda: toys.table_model(lookup))
    try:
        with ExitStack() as waiting:
            for _ in range(MOST_JOBS):
                waiting.enter_context(studio.stream("POST", "/api/model/continuations", json=ENDLESS))
            refused = studio.post("/api/model/continuations", json=ENDLESS)
            assert (refused.status_code, "ask again" in refused.json()["error"]) == (429, True)
            assert studio.text(studio.add("Saved meanwhile")) == "Saved meanwhile"
        until(lambda: all(job.is_cancelled for job in list(studio.jobs.queue)))
    finally:
        gate.set()
    until(lambda: not studio.jobs.queue)
    assert len(steps) <= 1


def test_a_model_that_fails_is_reported_and_tried_again(serve):
    attempts = []

    def load():
        attempts.append(None)
        if len(attempts) < 3:
            raise (typica.TypicaError("No such model.") if len(attempts) == 1 else MemoryError("full"))
        return toys.speller()

    studio = serve(load)
    answers = [studio.work("tints", before="", text="")[0] for _ in range(3)]
    assert answers == [
        {"error": "No such model."},
        {"error": "The model's work failed (full); try again."},
        {"words": []},
    ]
    assert (
        "did you mean typical"
        in studio.post("/api/model/continuations", json=ENDLESS | {"strategies": ["typcal"]}).text
    )
