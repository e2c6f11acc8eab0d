"""Exports, against a real llama-server on loopback. TYPICA_GGUF names its GPT-2."""

import itertools
import json
import math
import os
import shutil
import socket
import subprocess
import time
import urllib.error
import urllib.request

import pytest
import torch

import typica
from typica.engines.exporting import runs_in

PROMPT = [464, 3797, 3332, 319, 262, 3797, 290, 262]
STEPS = ["temperature:0.6", "top-k:30", "top-p:0.6", "min-p:0.05", "typical:0.5", "top-n-sigma:1"]
STRATEGIES = ["pure", "greedy", "typical:0.2+greedy", *STEPS, *map("+".join, itertools.permutations(STEPS, 2))]

pytestmark = pytest.mark.skipif(
    not (shutil.which("llama-server") and os.environ.get("TYPICA_GGUF")), reason="needs llama-server and TYPICA_GGUF"
)


@pytest.fixture(scope="module")
def complete():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def complete(**fields):
        body = json.dumps({"prompt": PROMPT, "n_predict": 1, "cache_prompt": False, "seed": 1, **fields}).encode()
        with opener.open(f"http://127.0.0.1:{port}/completion", body, timeout=60) as reply:
            return json.load(reply)

    command = ["llama-server", "-m", os.environ["TYPICA_GGUF"], "--host", "127.0.0.1", "--port", str(port), "-t", "1"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            for _ in range(240):
                try:
                    complete()
                    break
                except (urllib.error.URLError, ConnectionError):
                    time.sleep(0.25)
            yield complete
        finally:
            server.kill()


@pytest.fixture(scope="module")
def log_probs(complete):
    """The server's own, so that its rounding is no part of the test."""
    listed = complete(n_probs=10**6)["completion_probabilities"][0]["top_logprobs"]
    row = torch.full((1, len(listed)), -math.inf)
    row[0, [entry["id"] for entry in listed]] = torch.tensor([entry["logprob"] for entry in listed])
    return row


def drawn_from(complete, strategy):
    reply = complete(**typica.export(strategy, "llama.cpp"), n_probs=200, post_sampling_probs=True)
    return {entry["id"]: entry["prob"] for entry in reply["completion_probabilities"][0]["top_probs"] if entry["prob"]}


@pytest.mark.parametrize("strategy", [own for own in STRATEGIES if runs_in(own, "llama.cpp")])
def test_the_server_draws_from_the_same_distribution(complete, log_probs, strategy):
    found, expected = drawn_from(complete, strategy), typica.truncate(log_probs, strategy).softmax(-1)[0]
    assert len(found) == min(200, expected.count_nonzero())
    assert list(found.values()) == pytest.approx(expected[list(found)].tolist(), rel=5e-3)


def test_the_penalty_sees_the_prompt_and_nothing_else(complete, log_probs):
    found = drawn_from(complete, "repetition-penalty:1.5+top-k:50")
    unseen = log_probs.index_fill(1, torch.tensor(PROMPT), -math.inf)
    first, second = unseen[0].topk(2).indices.tolist()
    assert found[first] / found[second] == pytest.approx(math.exp(unseen[0, first] - unseen[0, second]), rel=5e-3)
    assert found.get(3797, 0) / found[first] < 0.5 * math.exp(log_probs[0, 3797] - unseen[0, first])


def test_mirostats_first_step(complete, log_probs):
    assert set(drawn_from(complete, "mirostat:4")) == set((log_probs[0] >= -8 * math.log(2)).nonzero()[:, 0].tolist())
