"""The CPU kernels, held to the float64 definitions."""

import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import typica
from typica.models.network import Context
from typica.sampling import dispatch, rules

SLACK = 1e-5  # of probability mass, at the edge
SIZES = [1, 2, 3, 15, 16, 17, 31, 32, 33, 383, 385, 513, 5000, 50_257]
SHAPES = {
    "normal": lambda noise: 3 * noise,
    "far from zero": lambda noise: 3 * noise - 100,
    "peaked": lambda noise: 30 * noise,
    "flat": torch.zeros_like,
    "nearly flat": lambda noise: 1e-3 * noise,
    "ties": lambda noise: (2 * noise).round(),
    "banned": lambda noise: (3 * noise).masked_fill(noise.roll(1, 1) > noise, -math.inf),
    "masked": lambda noise: (3 * noise).masked_fill(noise.roll(1, 1) > noise, -6e4),
    "one live": lambda noise: noise.masked_fill(noise < noise.amax(-1, keepdim=True), -math.inf),
}
VALUES = {
    "top-k": st.integers(1, 3000),
    "top-p": st.floats(1e-6, 1),
    "typical": st.floats(1e-6, 1),
    "min-p": st.floats(0, 1),
    "epsilon": st.floats(-12, 0).map(math.exp),
    "eta": st.floats(-12, 0).map(math.exp),
    "top-n-sigma": st.floats(0, 5),
}
steps = st.one_of(st.tuples(st.just(name), values) for name, values in VALUES.items())
temperatures = st.tuples(st.just("temperature"), st.sampled_from([0.25, 0.5, 2]))


def make_rows(shape, size, seed, dtype=torch.float32):
    return SHAPES[shape](torch.randn(3, size, generator=torch.Generator().manual_seed(seed))).to(dtype)


rows = st.builds(
    make_rows,
    st.sampled_from(list(SHAPES)),
    st.sampled_from(SIZES),
    st.integers(0, 1000),
    st.sampled_from([torch.float32, torch.float32, torch.float16, torch.bfloat16]),
)


def assert_exact(logits, name, value):
    """The kept set lies between those of a slightly stricter and a slightly laxer value."""
    kept, exact = typica.truncate(logits, f"{name}:{value}").isfinite(), logits.double()
    if name in ("top-p", "typical"):
        bounds = max(value - SLACK, 1e-12), min(value + SLACK, 1)
    elif name == "top-k":
        bounds = value, value
    else:
        bounds = sorted([value * (1 - SLACK), value * (1 + SLACK)], reverse=name != "top-n-sigma")
    least, most = (rules.apply(name, exact, bound).isfinite() for bound in bounds)
    if name == "typical":  # tokens on opposite sides of the entropy may tie to within its rounding
        log_probs = exact.log_softmax(-1)
        distance = (log_probs + rules.entropy(log_probs.exp())).abs()
        near = [(distance - distance.where(edge, 0).amax(-1, keepdim=True)).abs() < 2e-6 for edge in (least, most)]
        doubtful = (near[0] | near[1]) & (log_probs.exp() < SLACK)
        least, most = least & ~doubtful, most | doubtful
    assert not (least & ~kept).any()
    assert not (kept & ~most).any()
    assert kept.any(-1).all()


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
@given(rows, st.lists(steps | temperatures, min_size=2, max_size=4))
def test_a_chain_equals_its_steps_one_by_one(logits, chain):
    texts, expected = [f"{name}:{value}" for name, value in chain], logits
    for text in texts:
        expected = typica.truncate(expected, text)
    assert torch.equal(typica.truncate(logits, "+".join(texts)), expected)


@settings(max_examples=300)
@given(rows, st.lists(steps | temperatures, min_size=1, max_size=3), st.integers(0, 99))
def test_a_draw_is_the_plain_draw_from_what_truncate_keeps(logits, chain, seed):
    strategy = "+".join(f"{name}:{value}" for name, value in chain)
    expected = typica.sample(typica.truncate(logits, strategy).double(), "pure", seed=seed)
    assert torch.equal(typica.sample(logits, strategy, seed=seed), expected)


@given(rows)
def test_entropy_and_normaliser(logits):
    summary = dispatch.summarize(logits.float())
    torch.testing.assert_close(summary, dispatch.summarize(logits.double()), atol=2e-5, rtol=0)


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
