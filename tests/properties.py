"""What any kernel must do, by the float64 definitions."""

import math

import torch
from hypothesis import strategies as st

import typica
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
chains = st.lists(steps | temperatures, min_size=2, max_size=4)
short_chains = st.lists(steps | temperatures, min_size=1, max_size=3)


def make_rows(shape, size, seed, dtype=torch.float32):
    return SHAPES[shape](torch.randn(3, size, generator=torch.Generator().manual_seed(seed))).to(dtype)


def rows_of(sizes):
    types = [torch.float32, torch.float32, torch.float16, torch.bfloat16]
    shapes = st.sampled_from(list(SHAPES))
    return st.builds(make_rows, shapes, st.sampled_from(sizes), st.integers(0, 1000), st.sampled_from(types))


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


def assert_chain_equals_its_steps(logits, chain):
    texts, expected = [f"{name}:{value}" for name, value in chain], logits
    for text in texts:
        expected = typica.truncate(expected, text)
    assert torch.equal(typica.truncate(logits, "+".join(texts)), expected)


def assert_draw_is_plain(logits, chain, seed):
    """It is the draw that plain PyTorch makes on the CPU, from what `truncate` keeps."""
    strategy = "+".join(f"{name}:{value}" for name, value in chain)
    expected = typica.sample(typica.truncate(logits, strategy).double().cpu(), "pure", seed=seed)
    assert torch.equal(typica.sample(logits, strategy, seed=seed).cpu(), expected)


def assert_summary(logits):
    summary = dispatch.summarize(logits)
    rounding = torch.finfo(summary.dtype).eps
    torch.testing.assert_close(summary.double(), dispatch.summarize(logits.double()), atol=2e-5, rtol=rounding)
