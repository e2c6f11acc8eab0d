"""The Triton kernels, on a GPU or else in the interpreter, where small tiles stand for a large vocabulary."""

import math
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import properties
import typica
from typica import TypicaError
from typica.sampling import dispatch

launches = pytest.importorskip("typica.sampling.gpu.launches", reason="needs Triton")
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, about infinities

ON_DEVICE = torch.cuda.is_available()
SIZES = [*properties.SIZES[:-1], 20_000] if ON_DEVICE else [700, 257, 1000, 33, 2, 1]
rows = properties.rows_of([*SIZES, 131_072, 262_145] if ON_DEVICE else SIZES)
coarse_rows = properties.rows_of(SIZES)  # in larger ones, the order of a sum may move the edge by a token
examples = settings(max_examples=200 if ON_DEVICE else 12, derandomize=True, deadline=None, database=None)


@pytest.fixture(scope="module", autouse=True)
def _small_tiles():
    with pytest.MonkeyPatch.context() as patch:
        if not ON_DEVICE:
            patch.setattr(launches, "TILE", 256)
            patch.setattr(launches, "BLOCK", 256)
        yield


@pytest.mark.parametrize("name", launches.RULES)
@settings(examples, max_examples=examples.max_examples // 2)
@given(logits=rows, data=st.data())
def test_one_step_is_exact(device, name, logits, data):
    properties.assert_exact(logits[:2].to(device), name, data.draw(properties.VALUES[name]))


@examples
@given(logits=coarse_rows, chain=properties.chains)
def test_a_chain_equals_its_steps_one_by_one(device, logits, chain):
    properties.assert_chain_equals_its_steps(logits[:1].to(device), chain)


@examples
@given(logits=rows, chain=properties.short_chains, seed=st.integers(0, 99))
def test_a_draw_is_the_plain_draw_from_what_truncate_keeps(device, logits, chain, seed):
    properties.assert_draw_is_plain(logits.to(device), chain, seed)


@examples
@given(logits=rows)
def test_entropy_and_normaliser(device, logits):
    properties.assert_summary(logits.to(device))


@pytest.mark.parametrize(
    "strategy",
    [
        "typical:0.2", "top-k:3+temperature:9", "top-p:1e-60", "typical:0.3+temperature:1e-30+top-k:2",
        "temperature:1e-300+typical:0.9", "typical:0.4+greedy", "top-n-sigma:2+top-p:0.9",
        "repetition-penalty:2+eta:0.01",
    ],
)  # fmt: skip
def test_a_seed_means_what_it_does_in_the_definitions(device, strategy):
    wide = properties.make_rows("ties", 900, 1, torch.bfloat16)
    logits, history = wide.to(device)[:, 100:700], [[1, 2], [3], []]
    expected = typica.sample(wide[:, 100:700].double(), strategy, seed=5, history=history)
    assert typica.sample(logits, strategy, seed=5, history=history).tolist() == expected.tolist()


def test_each_row_may_have_a_floor_of_its_own(device):
    logits, floors = properties.make_rows("normal", 300, 0), torch.tensor([[0.1], [0], [0.001]])
    expected = dispatch.truncate(logits.double(), [("epsilon", floors)]).float()
    assert torch.equal(dispatch.truncate(logits.to(device), [("epsilon", floors.to(device))]).cpu(), expected)


@pytest.mark.parametrize("call", [typica.truncate, typica.sample])
@pytest.mark.parametrize(("value", "cause"), [(-math.inf, "all -inf"), (math.nan, "a NaN"), (math.inf, r"\+inf")])
def test_a_broken_row_is_named(device, call, value, cause):
    with pytest.raises(TypicaError, match=f"row 1 .* {cause}"):
        call(torch.tensor([[0, 1], [-math.inf, value]], device=device), "typical:0.9+top-k:1")


def test_the_processor_runs_on_the_kernels_and_without_triton_too(device, monkeypatch):
    logits, calls, truncate = properties.make_rows("normal", 50, 0).to(device), [], launches.truncate
    monkeypatch.setattr(launches, "truncate", lambda *given: calls.append(given) or truncate(*given))
    shaped = typica.LogitsProcessor("typical:0.5")(None, logits)
    monkeypatch.setattr(dispatch, "_triton", lambda: None)
    assert torch.equal(typica.LogitsProcessor("typical:0.5")(None, logits), shaped)
    assert len(calls) == 1


@pytest.mark.skipif(ON_DEVICE, reason="the other tests compile them")
def test_they_compile_for_hopper(tmp_path):
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    script = Path(__file__).with_name("compile.py")
    done = subprocess.run([sys.executable, script], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert set(done.stdout.split()) == {"survey", "settle", "write", "summarize"}
