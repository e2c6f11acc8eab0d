import io
import json
import subprocess
import sys
import time
from pathlib import Path

import pytest

import toys
import typica
from typica.cli import main, options

TEXTS = [toys.sentences(4, seed) for seed in range(100)]
COMPARE = ["compare", "texts.json", "--max-new-tokens", "12", "--prompt-tokens", "8"]


@pytest.fixture
def run(tiny_folder, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    Path("texts.json").write_text(json.dumps(TEXTS))

    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        return main.run([*arguments, "-m", str(tiny_folder)]), *capsys.readouterr()

    return run


def test_compare_gives_what_python_gives_and_writes_every_report(run, tiny_folder):
    status, out, _ = run(*COMPARE, "--limit", "8", "-s", "greedy", "-s", "beam:2", "--json", "-o", "runs/a")
    expected = typica.compare(
        typica.load(tiny_folder), "texts.json", ["greedy", "beam:2"], limit=8, max_new_tokens=12, prompt_tokens=8
    )
    assert status == 0
    assert json.loads(out) == json.loads(Path("runs/a/table.json").read_bytes()) == expected.to_dict()
    written = {"csv": expected.to_csv(), "md": expected.to_markdown(), "tex": expected.to_latex()}
    assert {suffix: Path(f"runs/a/table.{suffix}").read_text("utf-8-sig") for suffix in written} == written
    assert Path("runs/a/report.html").read_text("utf-8") == expected.to_html()
    assert sorted(file.stem for file in Path("runs/a/charts").iterdir()) == [
        "beam-widths",
        "distributions",
        "probabilities",
        "vocabulary",
    ]
    assert run(*COMPARE, "--limit", "8", "-s", "greedy", "-s", "beam:2")[1] == str(expected)


def test_exported_prompts_go_through_generate_and_come_back(run):
    run(*COMPARE, "--limit", "8", "--export-prompts", "prompts.jsonl")
    lengths = ["--min-new-tokens", "13", "--max-new-tokens", "13"]
    run("generate", "-f", "prompts.jsonl", "-s", "greedy", "-s", "pure", "--no-heal", *lengths, "-o", "out.jsonl")
    rows = json.loads(run(*COMPARE, "--limit", "8", "--generations", "out.jsonl", "--json")[1])["rows"]
    assert list(rows) == ["human", "out.jsonl: greedy", "out.jsonl: pure"]


def test_a_killed_run_resumes_to_the_same_result(run, tiny_folder):
    arguments = [*COMPARE, "-s", "pure", "-s", "beam:8", "--json"]
    with subprocess.Popen([sys.executable, "-m", "typica", *arguments, "-m", tiny_folder, "-o", "run"]) as child:
        while child.poll() is None and not any(Path("run").glob("texts/beam*")):
            time.sleep(0.01)
        child.kill()
    assert not Path("run/report.html").exists()
    assert run(*arguments, "-o", "run")[1] == run(*arguments)[1]


def test_inspect_as_a_table_as_json_and_as_a_page(run, tiny_folder):
    (scored,) = typica.score(typica.load(tiny_folder), "A cat")
    status, out, err = run("inspect", "A cat", "-s", "greedy")
    assert status == 0
    assert out.split("\n")[2].split()[:3] == ["·cat", f"{scored.surprisals[1]:.2f}", f"{scored.entropies[1]:.2f}"]
    assert "greedy could never have written 2 of them (100.0 %)" in err
    assert [
        token["surprisal"] for token in json.loads(run("inspect", "--json", stdin=b"A cat\n")[1])["tokens"]
    ] == scored.surprisals
    Path("a.txt").write_text("A cat")
    run("inspect", "-f", "a.txt", "-o", "a.html")
    assert f"surprisal {scored.surprisals[1]:.2f}" in Path("a.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["compare", "absent.jsonl"], "absent.jsonl can't be read"),
        ([*COMPARE, "-s", "typical:0.2..2/3"], "in (0, 1]"),
        ([*COMPARE, "--budget", "5"], "such as 90s"),
        ([*COMPARE, "--human-only", "-s", "pure"], "leaves out"),
        ([*COMPARE, "-o", "."], "new or empty folder"),
        ([*COMPARE, "--export-prompts", "texts.json"], "also an input"),
        ([*COMPARE, "--group-by", "author"], "no column named 'author'"),
        (["inspect", ""], "text is empty"),
        (["inspect", "a", "-s", "beam:2"], "whole texts"),
        (["inspect", "a", "--chat"], "--prompt"),
        (["inspect", "-f", "texts.json", "-o", "texts.json"], "also an input"),
    ],
)
def test_a_mistake_is_one_sentence(run, arguments, advice):
    status, out, err = run(*arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert advice in err
    assert json.loads(Path("texts.json").read_bytes()) == TEXTS


@pytest.mark.parametrize(("written", "seconds"), [("90s", 90), ("5m", 300), ("1h 30min", 5400), ("0.5H", 1800)])
def test_budgets(written, seconds):
    assert options.seconds(written) == seconds
