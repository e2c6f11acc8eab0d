import io
import json
import signal
import subprocess
import sys

import pytest

import typica
from typica.cli import main

PROMPTS = ["Café au lait", "She said, “no”"]


@pytest.fixture
def run(tiny_folder, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        status = main.run(["generate", "-m", str(tiny_folder), "--max-new-tokens", "6", "--seed", "3", *arguments])
        return status, *capsys.readouterr()

    return run


@pytest.fixture(scope="module")
def expected(tiny_folder):
    return typica.generate(typica.load(tiny_folder), PROMPTS, max_new_tokens=6, seed=3, heal=True)


def records(text):
    return [json.loads(line) for line in text.splitlines()]


def test_a_prompt_gives_the_text_that_python_gives(run, expected):
    status, out, err = run(PROMPTS[0])
    assert (status, out) == (0, f"{PROMPTS[0]}{expected[0].text}\n")
    assert f"perplexity {expected[0].perplexity:,.1f} · 6 tokens" in err
    assert run(stdin=PROMPTS[0].encode() + b"\r\n")[1] == out


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "\n".join(PROMPTS).encode()),
        ("a.txt", "\r\n\r\n".join(["", *PROMPTS, " "]).encode("utf-8-sig")),
        ("a.txt", "\n".join(PROMPTS).encode("utf-16")),
        ("a.txt", "\r".join(PROMPTS).encode("cp1252")),
        ("a.JSONL", "\n\n".join(json.dumps({"Prompt": prompt}) for prompt in PROMPTS).encode()),
        ("a.json", json.dumps([{"text": prompt} for prompt in PROMPTS], indent=2).encode()),
        ("a.json", json.dumps(PROMPTS).encode()),
    ],
)
def test_a_file_however_it_was_saved(run, expected, tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    found = records(run("-f", name, "--json")[1])
    assert [record["prompt"] for record in found] == PROMPTS
    assert [(r["text"], r["surprisals"]) for r in found] == [(r.text, r.surprisals) for r in expected]


def test_strategies_and_samples_are_headed(run):
    out = run("a", "-s", "greedy", "-s", "pure", "-n", "2")[1]
    headings = [line.strip("─ ") for line in out.split("\n") if line.startswith("──")]
    assert headings == ["greedy · sample 1", "greedy · sample 2", "pure · sample 1", "pure · sample 2"]


def test_two_strategies_that_write_the_same_say_why(run):
    assert "As greedy wrote it" in run("a", "-s", "greedy", "-s", "top-k:1")[2]


def test_a_plugin_and_an_output_file(run, tmp_path):
    rule = "import typica\n@typica.register('rarest')\ndef rarest(log_probs):\n    return -1e4 * log_probs\n"
    (tmp_path / "rule.py").write_text(rule)
    status, out, _ = run("a", "--plugin", "rule.py", "-s", "rarest", "-s", "greedy", "-o", "out.jsonl")
    rarest, greedy = records((tmp_path / "out.jsonl").read_text())
    assert (status, out) == (0, "")
    assert rarest["perplexity"] > 10 * greedy["perplexity"]


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ([""], "prompt is empty"),
        ([], "prompt is empty"),
        (["a", "-s", "typcal:0.9"], "did you mean typical"),
        (["a", "--sed", "1"], "--seed"),
        (["a", "-n", "0"], "'-n'"),
        (["a", "--max-new-tokens", "9999"], "holds 512"),
        (["a", "-f", "good.txt"], "both a prompt and a file"),
        (["-f", "absent.txt"], "absent.txt can't be read"),
        (["-f", "."], "can't be read"),
        (["-f", "blank.txt"], "no prompt in blank.txt"),
        (["-f", "long.txt"], "Line 3 of long.txt has 600 tokens"),
        (["-f", "cut.jsonl"], "line 2 of cut.jsonl is not JSON"),
        (["-f", "other.jsonl"], "it has 'story'"),
        (["-f", "good.txt", "-o", "good.txt"], "also an input"),
        (["a", "-o", "absent/out.txt"], "folder that exists"),
        (["a", "--plugin", "absent.py"], "not a Python file"),
        (["a", "--plugin", "broken.py"], "at line 2 with ZeroDivisionError"),
    ],
)
def test_a_mistake_is_one_sentence_and_loses_nothing(run, tmp_path, arguments, advice):
    files = {
        "good.txt": "a", "blank.txt": "\n \n", "long.txt": "a\n\n" + "b" * 600, "cut.jsonl": '"a"\n{"prompt": "b',
        "other.jsonl": '{"story": "a"}', "broken.py": "\n1 / 0", "kept.txt": "earlier work",
    }  # fmt: skip
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    status, out, err = run("-o", "kept.txt", *arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert advice in err
    assert {name: (tmp_path / name).read_text() for name in files} == files


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(
    ("interrupt", "status"),
    [(lambda child: child.send_signal(signal.SIGINT), 130), (lambda child: child.stdout.close(), 141)],
)
def test_ctrl_c_and_a_closed_pipe_end_quietly(tiny_folder, interrupt, status):
    command = [sys.executable, "-m", "typica", "generate", "a", "-m", tiny_folder, "-n", "100000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        child.stdout.read(1)
        interrupt(child)
        assert (child.wait(60), child.stderr.read()) == (status, b"")


def test_include_chooses_beam_search(run):
    found = records(run("a", "--include", "cat", "--include", "x", "-n", "2", "--json")[1])
    assert [(record["strategy"], record["sample"]) for record in found] == [
        ("no-repeat-ngram:3+beam:10", n) for n in (0, 1)
    ]
    assert all("cat" in record["text"].lower() for record in found)
