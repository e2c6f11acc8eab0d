"""The CPU kernels, held to the float64 definitions."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import properties
import typica
from properties import SHAPES, assert_exact, make_rows, steps
from typica.models.network import Context

rows = properties.rows_of(properties.SIZES)


@settings(max_examples=600)
@given(rows, steps)
def test_one_step_is_exact(logits, step):
    assert_exact(logits, *step)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("step", [("typical", 0.2), ("typical", 0.95), ("top-p", 0.95), ("top-k", 100_000)])
def test_the_largest_vocabulary_is_exact(shape, step):
    assert_exact(make_rows(shape, 262_144, 0)[:2], *step)


@pytest.mark.checkpoint
def test_real_logits_are_exact(real):
    model = real("openai-community/gpt2")
    tokens = model.codec.tokenizer.encode(
        "In 1903 the old ferry sank, and nobody in the United States of America cared."
    )
    logits = torch.cat([own.logits for own in model.network.read([Context(tokens, [])], [len(tokens)])])
    for name in ("typical", "top-p", "min-p", "eta"):
        for value in (0.0003, 0.2, 0.5, 0.95, 0.999):
            assert_exact(logits, name, value)


@settings(max_examples=300)
@given(rows, properties.chains)
def test_a_chain_equals_its_steps_one_by_one(logits, chain):
    properties.assert_chain_equals_its_steps(logits, chain)


@settings(max_examples=300)
@given(rows, properties.short_chains, st.integers(0, 99))
def test_a_draw_is_the_plain_draw_from_what_truncate_keeps(logits, chain, seed):
    properties.assert_draw_is_plain(logits, chain, seed)


@given(rows)
def test_entropy_and_normaliser(logits):
    properties.assert_summary(logits)


@pytest.mark.parametrize("strategy", ["pure", "typical:0.5", "repetition-penalty:2", "no-repeat-ngram:1"])
@pytest.mark.parametrize(
    "view", [lambda x: x, lambda x: x.T, lambda x: x[::2, 3::3], lambda x: x[:1].expand(5, -1), lambda x: x[:0]]
)
def test_any_layout_is_read_and_left_untouched(view, strategy):
    base = torch.randn(70, 90, generator=torch.Generator().manual_seed(0), requires_grad=True)
    logits, before = view(base), base.clone()
    history = torch.ones(len(logits), 2, dtype=torch.long)
    shaped = typica.truncate(logits, strategy, history=history)
    assert torch.equal(shaped, typica.truncate(logits.clone().contiguous(), strategy, history=history))
    shaped.zero_()
    assert len(typica.sample(logits, strategy, history=history)) == len(logits)
    assert torch.equal(base, before)
