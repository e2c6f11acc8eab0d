"""The kernels beside other threads, after a fork, and on a processor without AVX-512."""

import multiprocessing
import os
import platform
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

import typica

LOGITS = torch.randn(16, 50_000, generator=torch.Generator().manual_seed(0))


@pytest.fixture
def threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


def work(model):
    return typica.sample(LOGITS, "typical:0.9", seed=0).tolist(), typica.generate(model, "a", max_new_tokens=9, seed=0)


def test_the_thread_count_is_followed_and_changes_nothing(threads, tiny_folder):
    model, results = typica.load(tiny_folder, device="cpu"), []
    for count in (1, 2, 3):
        threads(count)
        results.append(work(model))
        assert torch.get_num_threads() == count
    assert results[0] == results[1] == results[2]


def test_callers_in_many_threads(tiny_folder):
    model = typica.load(tiny_folder, device="cpu")
    expected = work(model)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, [model] * 16)) == [expected] * 16


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*multi-threaded")
def test_a_forked_child(tiny_folder):
    model = typica.load(tiny_folder, device="cpu")
    expected = work(model)
    child = multiprocessing.get_context("fork").Process(target=lambda: os._exit(work(model) != expected), daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86 processor")
def test_kernels_built_for_avx2():
    tests = Path(__file__).parent
    chosen = [
        tests / "sampling" / "test_rules.py",
        tests / "sampling" / "test_draws.py",
        tests / "models" / "test_lean.py",
    ]
    narrowed = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma,+f16c"}
    command = [sys.executable, "-m", "pytest", "-qx", "-p", "no:cacheprovider", *chosen]
    run = subprocess.run(command, env=os.environ | narrowed, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout
