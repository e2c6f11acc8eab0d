import math

import pytest
import torch

import toys
import typica
from typica.evaluation.inspection import inspect
from typica.strategy import parse

FIXED = toys.table_model(lambda _: torch.tensor([0, 0.4, 0.3, 0.2, 0.1]).log(), toys.letter_tokenizer("abcd"), window=8)


def read(model, text, *strategies, prompt=""):
    return inspect(model, text, [*map(parse, strategies)], prompt=prompt, chat=False, progress=lambda *_: None)


@pytest.mark.parametrize(
    ("strategy", "text", "dropped"),
    [
        ("typical:0.4", "abcd", "a--d"),
        ("greedy", "abcd", "-bcd"),
        ("temperature:0.1", "abcd", "----"),
        ("no-repeat-ngram:2", "abcabdcdbbb", "----b-----b"),
        ("mirostat:1,rate=1", "cbbd", "c--d"),
    ],
)
def test_what_a_strategy_could_never_have_written(strategy, text, dropped):
    assert "".join(token.text if token.dropped_by else "-" for token in read(FIXED, text, strategy).tokens) == dropped


@pytest.mark.parametrize("prompt", ["A", "A "])
def test_a_prompt_and_the_text_are_joined_by_one_space(prompt):
    assert [token.text for token in read(toys.table_model(toys.random_lookup()), "cat", prompt=prompt).tokens] == [
        " cat"
    ]


def test_figures_by_hand():
    (token,) = read(FIXED, "d").tokens
    entropy = -sum(p * math.log(p) for p in (0.4, 0.3, 0.2, 0.1))
    assert (token.surprisal, token.entropy, token.epsilon) == pytest.approx(
        (math.log(10), entropy, math.log(10) - entropy)
    )


def test_a_long_text_is_scored_as_score_does_and_keeps_its_characters():
    model, text = toys.table_model(toys.random_lookup(), window=16), " 🦉 café\n" + toys.sentences(3)
    found, (scored,) = read(model, text, prompt="An"), typica.score(model, text, prompts="An")
    assert [token.surprisal for token in found.tokens] == scored.surprisals
    assert "".join(token.text for token in found.characters()) == text
    assert found.characters()[1].surprisal == pytest.approx(sum(scored.surprisals[1:5]))
