"""The training loop, through the command."""

import json
import os
import signal
import socket
import subprocess
import sys
import time

import pytest
import torch
from safetensors.torch import load_file

import toys
import typica
from typica.cli import main
from typica.training import folder, loop
from typica.training.learner import Learner
from typica.training.plan import Course, Plan
from typica.training.recipe import shuffled


@pytest.fixture(scope="module")
def command(tiny_books, tmp_path_factory):
    """GPT-2 has dropout, and the books are short enough for a second pass."""
    start = toys.save(toys.tiny("gpt2"), tmp_path_factory.mktemp("start"))
    sizes = ["--max-tokens", "64", "--batch-size", "32", "--learning-rate", "0.002", "--precision", "float32"]
    return lambda out, *more: ["train", "lm", str(tiny_books), "-m", str(start), "-o", str(out), *sizes, *more]


@pytest.fixture(scope="module")
def unbroken(command, tmp_path_factory):
    out = tmp_path_factory.mktemp("whole")
    assert main.run(command(out, "--steps", "12")) == 0
    return out


def course_of(out):
    return json.loads((out / "typica.json").read_text())["course"]


def distance(first, second):
    ours, theirs = (load_file(out / "model.safetensors") for out in (first, second))
    return max(float((ours[name] - theirs[name]).abs().max()) for name in ours)


def interrupted(monkeypatch, at, act):
    learn = Learner.learn
    monkeypatch.setattr(Learner, "learn", lambda self, step, rate: (step == at and act(), learn(self, step, rate))[1])


def test_what_is_written_loads_and_has_learnt(unbroken):
    course = course_of(unbroken)
    assert course["validation"][-1][1] < 0.6 * course["validation"][0][1]
    assert typica.score(typica.load(unbroken), toys.sentences(2))[0].perplexity < 30
    assert "validation" in (unbroken / "loss.svg").read_text()
    assert not [file.name for file in unbroken.iterdir() if file.name in ("resume.state", ".drafts")]


def test_a_paused_run_ends_exactly_as_an_unbroken_one(command, unbroken, tmp_path, monkeypatch, capsys):
    with monkeypatch.context() as patch:
        interrupted(patch, 8, lambda: signal.raise_signal(signal.SIGINT))
        assert main.run(command(tmp_path, "--steps", "12")) == 130
    (tmp_path / ".drafts").mkdir()
    (tmp_path / ".drafts" / "torn").write_text("left by a kill")
    assert main.run(command(tmp_path, "--steps", "12")) == 0
    assert "Resuming at step 9" in capsys.readouterr().err
    assert distance(tmp_path, unbroken) == 0
    assert not (tmp_path / "torn").exists()
    assert course_of(tmp_path)["training"] == course_of(unbroken)["training"]


def test_a_crash_while_saving_leaves_the_last_checkpoint(command, unbroken, tmp_path, monkeypatch, capsys):
    def torn(tensors, file, metadata):
        file.write_bytes(b"half")
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(loop, "SAVE_EVERY", 0)
        interrupted(patch, 5, lambda: patch.setattr(folder, "save_file", torn))
        assert main.run(command(tmp_path, "--steps", "12")) == 2
    assert main.run(command(tmp_path, "--steps", "12")) == 0
    assert "Resuming at step 5" in capsys.readouterr().err
    assert distance(tmp_path, unbroken) == 0


def test_a_killed_run_resumes(command, unbroken, tmp_path):
    program = "import typica.training.loop as loop, typica.cli.main as m; loop.SAVE_EVERY = 0; m.main()"
    with subprocess.Popen([sys.executable, "-c", program, *command(tmp_path, "--steps", "12")]) as process:
        while process.poll() is None and not (tmp_path / "resume.state").exists():
            time.sleep(0.01)
        process.kill()
    assert (tmp_path / "resume.state").exists()
    assert main.run(command(tmp_path, "--steps", "12")) == 0
    assert distance(tmp_path, unbroken) < 1e-4


def test_two_processes_train_as_one(command, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    shared = os.environ | {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "WORLD_SIZE": "2"}
    shared |= {"LOCAL_WORLD_SIZE": "2", "OMP_NUM_THREADS": "1"} | (
        {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}
    )
    both = [
        subprocess.Popen(
            [sys.executable, "-m", "typica", *command(tmp_path / "two", "--steps", "4", "--device", "cpu")],
            env=shared | {"RANK": rank, "LOCAL_RANK": rank},
            stdout=subprocess.PIPE,
        )
        for rank in "01"
    ]
    assert [b"Trained" in process.communicate(timeout=300)[0] for process in both] == [True, False]
    assert main.run(command(tmp_path / "one", "--steps", "4")) == 0
    for curve in ("training", "validation"):
        one, two = (torch.tensor(course_of(tmp_path / name)[curve]) for name in ("one", "two"))
        torch.testing.assert_close(one, two, atol=2e-3, rtol=0)


def test_a_budget_ends_the_run_and_bfloat16_trains(command, tmp_path):
    assert main.run(command(tmp_path, "--budget", "0.5s", "--steps", "100000", "--precision", "bfloat16")) == 0
    course = course_of(tmp_path)
    assert (course["finished"], course["seconds"] >= 0.5, course["step"] < 1000) == (True, True, True)


def test_the_best_model_is_kept(command, tmp_path, monkeypatch, capsys):
    losses = iter([5.0, 3.0, 2.0, 4.0])
    monkeypatch.setattr(Learner, "validate", lambda _: next(losses))
    assert main.run(command(tmp_path, "--steps", "3")) == 0
    assert "that of step 2" in capsys.readouterr().out


def test_a_finished_run_is_left_alone_and_other_settings_are_refused(command, unbroken, capsys):
    before = (unbroken / "model.safetensors").stat().st_mtime_ns
    assert main.run(command(unbroken, "--steps", "99")) == 0
    assert "This run is over" in capsys.readouterr().err
    assert main.run(command(unbroken, "--seed", "1")) == 2
    assert "seed 0, not 1" in capsys.readouterr().err
    assert (unbroken / "model.safetensors").stat().st_mtime_ns == before


def test_a_newer_format_is_refused(tmp_path):
    (toys.save(toys.tiny("gpt2"), tmp_path) / "typica.json").write_text('{"format": 2}')
    with pytest.raises(typica.TypicaError, match="newer Typica"):
        typica.load(tmp_path)


def test_each_pass_holds_every_example_once():
    order = [index for start in range(0, 21, 3) for index in shuffled(7, start, 3, 0)]
    assert [sorted(order[start : start + 7]) for start in (0, 7, 14)] == [list(range(7))] * 3
    assert order[:7] != order[7:14]


def test_the_rate_rises_and_falls_with_steps_or_time():
    by_steps = [Plan(100, None, 1, 1.0).rate(Course(step)) for step in (0, 4, 5, 99)]
    assert by_steps == pytest.approx([0.2, 1, 1, 0.01 / 0.95])
    assert Plan(None, 100, 1, 1.0).rate(Course(7, 81)) == pytest.approx(0.2)
