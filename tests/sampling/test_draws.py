import math
import re

import pytest
import torch
from scipy import stats

import typica
from typica import TypicaError

ROW = 1.5 * torch.randn(1, 200, generator=torch.Generator().manual_seed(0))


def assert_fits(tokens, probs):
    counts = torch.bincount(tokens, minlength=len(probs)).double()
    assert counts[probs == 0].sum() == 0
    expected = probs[probs > 0].double()
    assert stats.chisquare(counts[probs > 0], expected / expected.sum() * len(tokens)).pvalue > 0.001


@pytest.mark.parametrize(
    "strategy",
    ["pure", "typical:0.2", "typical:0.95", "top-p:0.6", "temperature:0.7+top-k:40", "min-p:0.05+temperature:2"],
)
def test_rows_follow_the_truncated_distribution(strategy):
    tokens = typica.sample(ROW.expand(100_000, -1), strategy, seed=1)
    assert_fits(tokens, typica.truncate(ROW.double(), strategy).softmax(-1)[0])


@pytest.mark.parametrize("counter", ["seed", "step"])
def test_seeds_and_steps_follow_it_too(counter):
    tokens = [typica.sample(ROW, "top-k:10", **{"seed": 0, counter: count}) for count in range(3000)]
    assert_fits(torch.cat(tokens), typica.truncate(ROW, "top-k:10").softmax(-1)[0])


def test_a_long_tail_gets_its_share():
    logits = torch.zeros(50_000)
    logits[:4] = math.log(5000)
    tokens = torch.cat([typica.sample(logits.expand(500, -1), "pure", seed=0, step=step) for step in range(20)])
    assert_fits(tokens // 500, logits.softmax(-1).view(100, 500).sum(-1))


def test_neighbouring_rows_and_steps_are_independent():
    first, second = (typica.sample(torch.zeros(20_001, 8), "pure", seed=0, step=step) for step in (0, 1))
    assert_fits(8 * first + second, torch.ones(64))
    assert_fits(8 * first[1:] + first[:-1], torch.ones(64))


def test_there_is_no_hidden_top_k():
    logits = torch.linspace(0, 1e-3, 100).expand(5000, -1)
    assert len(typica.sample(logits, "pure", seed=0).unique()) == 100


def test_without_a_seed_pytorchs_generator_decides():
    torch.manual_seed(3)
    first, second = (typica.sample(ROW.expand(50, -1), "pure") for _ in range(2))
    torch.manual_seed(3)
    assert torch.equal(typica.sample(ROW.expand(50, -1), "pure"), first)
    assert not torch.equal(first, second)


def test_rounding_in_the_logits_seldom_changes_a_draw():
    logits = 3 * torch.randn(2000, 1000, generator=torch.Generator().manual_seed(0))
    moved = logits + 1e-4 * logits.roll(1, 0) / 3
    assert (typica.sample(logits, "top-p:0.9", seed=0) != typica.sample(moved, "top-p:0.9", seed=0)).sum() <= 2


@pytest.mark.parametrize(
    ("logits", "strategy", "options", "advice"),
    [
        (ROW[0], "pure", {}, "[rows, vocab], not [200]"),
        (ROW[:, :0], "pure", {}, "[rows, vocab]"),
        (ROW.long(), "pure", {}, "floating-point"),
        (ROW.numpy(), "pure", {}, "not ndarray"),
        (ROW, "mirostat:5", {}, "keeps state"),
        (ROW, "top-k:9+beam:5", {}, "use typica.generate"),
        (ROW, "repetition-penalty:2", {}, "history="),
        (ROW, "repetition-penalty:2", {"history": [[200]]}, "below 200"),
        (ROW, "repetition-penalty:2", {"history": [[1], [2]]}, "[1, length]"),
        (ROW, "repetition-penalty:2", {"history": [1, 2]}, "for each row"),
        (ROW, "pure", {"seed": "a"}, "seed must be a whole number"),
        (ROW, "pure", {"step": -1}, "step must be at least 0"),
    ],
)
def test_bad_arguments(logits, strategy, options, advice):
    with pytest.raises(TypicaError, match=re.escape(advice)):
        typica.sample(logits, strategy, **options)
