"""`compare` with the task infill."""

import json

import numpy as np
import pytest
from rouge_score.rouge_scorer import RougeScorer

import toys
import typica
from typica import TypicaError
from typica.infilling.gap import words_of

PAPER = ["BASE beam:10", "BASE top-k:10", "BASE pure", "HIER-max", "HIER-3"]


@pytest.fixture(scope="module")
def run(tiny_books, tmp_path_factory):
    out = tmp_path_factory.mktemp("gaps")
    found = typica.compare(toys.speller(), tiny_books, task="infill", judge=toys.speller(4), limit=12, out=out)
    return found, [json.loads(line) for line in (out / "spans.jsonl").read_text().splitlines()], out


def test_spans_are_the_authors_and_of_the_papers_length(run, tiny_books):
    books, size = [file.read_text("utf-8") for file in tiny_books.iterdir()], toys.speller().codec.plain_tokens
    for span in run[1]:
        assert any(span["left"] + span["text"] + span["right"] in book for book in books)
        assert 15 <= len(size(span["text"])) <= 30


@pytest.mark.parametrize("row", ["human", "left only", "stock infill"])
def test_each_figure_is_its_definition(run, row):
    (found, spans, _), judge = run, toys.speller(4)
    texts, lefts, rights = found.texts[row], *([span[side] for span in spans] for side in ("left", "right"))
    joins = typica.score(judge, rights, prompts=[left + text for left, text in zip(lefts, texts, strict=True)])
    own = [value for scored in typica.score(judge, texts, prompts=lefts) for value in scored.surprisals]
    expected = {
        "join": -np.mean([sum(scored.surprisals[:10]) for scored in joins]),
        "perplexity": np.exp(np.mean(own)),
        "dist_2": typica.metrics.distinct([words_of(text) for text in texts], 2),
    }
    if row != "human":
        scores = map(RougeScorer(["rouge1"]).score, found.texts["human"], texts)
        expected["rouge_1"] = np.mean([score["rouge1"].fmeasure for score in scores])
    assert {key: found.rows[row][key].value for key in expected} == pytest.approx(expected, rel=1e-4)


def test_the_gap_runs_from_the_left_only_row_to_the_author(run):
    human, left, stock = (row["join"].value for row in run[0].rows.values())
    closed = [row["gap_closed"].value for row in run[0].rows.values()]
    assert closed == pytest.approx([1, 0, (stock - left) / (human - left)])
    assert stock > left


def test_a_run_resumes_and_grows(run, tiny_books, tmp_path):
    options = {"task": "infill", "judge": toys.speller(4), "limit": 12, "out": tmp_path}
    assert "allowed 6 of 12" in typica.compare(toys.speller(), tiny_books, budget=1e-6, **options).notes[-1]
    assert typica.compare(toys.speller(), tiny_books, **options).to_dict() == run[0].to_dict()
    assert "stock infill" in (tmp_path / "report.html").read_text("utf-8")


def test_an_infiller_gives_the_papers_five_rows(tiny_books, tiny_infiller):
    found = typica.compare(typica.load(tiny_infiller), tiny_books, task="infill", judge=toys.speller(), limit=4)
    assert list(found.rows) == ["human", *PAPER]
    perplexities = [found.rows[name]["span_perplexity"].value for name in PAPER]
    assert perplexities[0] == perplexities[1] == perplexities[2] != perplexities[4] != perplexities[3]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"task": "fill"}, "one of generate, infill"),
        ({"strategies": "greedy"}, "strategies is for the task generate"),
        ({"task": "generate", "infiller": toys.speller()}, "infiller is for the task infill"),
        ({"infiller": toys.speller()}, "is no infiller"),
        ({"data": ["Too short."]}, "fewer than 4 passages"),
    ],
)
def test_mistakes_are_named(tiny_books, options, cause):
    with pytest.raises(TypicaError, match=cause):
        typica.compare(toys.speller(), **{"data": tiny_books, "task": "infill"} | options)


def test_a_gap_with_no_fill_is_counted_and_stops_nothing(tiny_books, monkeypatch):
    monkeypatch.setattr("typica.infilling.stock.search.candidates", lambda *_: [])
    found = typica.compare(toys.speller(), tiny_books, task="infill", limit=4)
    assert "stock infill left 4 of the gaps empty." in found.notes
