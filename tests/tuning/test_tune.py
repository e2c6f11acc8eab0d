import json
import math
from functools import cache, partial

import numpy as np
import pytest
import torch

import toys
import typica
from typica import TypicaError
from typica.cli import main
from typica.corpus.columns import Columns
from typica.corpus.examples import read_corpus
from typica.evaluation.folder import Scores, Written
from typica.evaluation.measures import Sample
from typica.evaluation.setup import Cutting, Setup
from typica.evaluation.worker import Models, Worker
from typica.tuning import run as run_module
from typica.tuning.candidates import candidates
from typica.tuning.distance import UNLIKELY, Distance, checked_weights, per_text
from typica.tuning.screen import screen
from typica.tuning.sizing import passages_within

LETTERS = [chr(code) for code in range(0x21, 0x7F) if chr(code) not in ".,!?"]
LENGTHS = {"max_new_tokens": 32, "prompt_tokens": 4}


@cache
def _after(token):
    ranks = torch.randperm(len(LETTERS), generator=torch.Generator().manual_seed(token)) + 1.0
    return torch.cat([torch.tensor([-9.0]), -1.6 * ranks.log()])


MODEL = toys.table_model(lambda tokens: _after(tokens[-1]), toys.letter_tokenizer(LETTERS))


def planted(strategy, count=64):
    options = {"n": count, "min_new_tokens": 38, "max_new_tokens": 38, "seed": 9}
    return [result.text for result in typica.generate(MODEL, "a", strategy, **options)]


@pytest.fixture
def tune(monkeypatch):
    monkeypatch.setattr(run_module, "save_reports", lambda *_: None)  # charts take seconds
    return partial(typica.tune, MODEL, limit=32, **LENGTHS)


@pytest.mark.parametrize("strategy", ["top-k:10", "temperature:1.2", "typical:0.5"])
def test_a_planted_setting_is_matched_on_passages_held_out(tune, strategy):
    found = tune(planted(strategy, 256), limit=128)
    human, best = found.held_out.rows["human"], found.held_out.rows[found.best]
    assert best["perplexity"].value == pytest.approx(human["perplexity"].value, rel=0.15)
    assert best["rep"].value == pytest.approx(human["rep"].value, abs=0.02)
    assert list(found.held_out.rows)[2:] == ["pure", "top-p:0.95", "greedy"]
    assert len(found.families) == 6


def test_the_screen_is_each_strategys_expectation():
    typica.register("my-min-p")(lambda log_probs, p: log_probs >= log_probs.amax(-1, keepdim=True) + math.log(p))
    setup = Setup(Models(MODEL, MODEL, None), read_corpus(planted("pure", 8), Columns()), Cutting(**LENGTHS))
    worker = Worker(setup.models, setup.task, setup.draw(8).passages, 0)
    chosen = candidates(None, ["my-min-p:0.01..0.2/3"], None)[::19]
    places = [(prompt, text[:at], text[at]) for prompt, text, *_ in worker.passages for at in range(len(text))]
    logits = torch.stack([_after(LETTERS.index((prompt + before)[-1]) + 1) for prompt, before, _ in places])
    surprisals, human = -logits.log_softmax(1), torch.tensor([LETTERS.index(letter) + 1 for *_, letter in places])
    spans = [
        [0] + [np.mean([own in before[-span:] for span in (16, 32, 128)]) for own in LETTERS] for _, before, _ in places
    ]
    logits[:, toys.END] = -math.inf
    for candidate, estimate in zip(chosen, screen(worker, 8, chosen, lambda: None), strict=True):
        probs = typica.truncate(logits, candidate.name).softmax(1)
        exact = [(probs * own).sum(1).mean() for own in (surprisals, torch.tensor(spans), surprisals > UNLIKELY)]
        exact.append((probs[range(len(human)), human] > 0).float().mean())
        assert estimate == pytest.approx([*map(float, exact)], abs=0.15 if "my" in candidate.family else 0.03), (
            candidate
        )


def replies(texts, prompts, surprisals):
    scores = [
        Scores(text.split(), np.full(len(text.split()), own, np.float32), None, None)
        for text, own in zip(texts, surprisals, strict=True)
    ]
    return Sample([Written(text, False) for text in texts], scores, prompts)


def test_what_only_averages_to_a_human_score_lies_farther():
    rng = np.random.default_rng(0)
    prompts = [" ".join(f"w{word}" for word in rng.integers(0, 999, 9)) for _ in range(60)]

    def human_like():
        texts = [
            " ".join(rng.choice([*prompt.split(), *map(str, range(40))], rng.integers(25, 35))) for prompt in prompts
        ]
        return texts, rng.normal(3, 0.3, 60)

    texts, surprisals = human_like()
    distance = Distance(replies(texts, prompts, surprisals), checked_weights(None, replies=True))
    texts, surprisals = human_like()
    loops = [
        " ".join(text.split()[:15] * 2 if row % 2 else sorted(set(text.split()))) for row, text in enumerate(texts)
    ]
    rows = {
        "planted": replies(texts, prompts, surprisals),
        "loops and gibberish": replies(loops, prompts, [5, 1] * 30),
        "early stopping": replies([" ".join(text.split()[:12]) for text in texts], prompts, surprisals),
        "shuffled": replies(texts[1:] + texts[:1], prompts, surprisals),
    }
    found = {name: distance.statistic(row)(np.ones(60, bool)) for name, row in rows.items()}
    assert per_text(rows["loops and gibberish"])[:, 0].mean() == 3
    assert all(own > 1.5 * found["planted"] for name, own in found.items() if name != "planted"), found


def test_the_distance_by_hand():
    distance = Distance(
        replies(["a"] * 2, ["b"] * 2, [1, 3]), checked_weights({"rep": 0, "unlikely": 0, "overlap": 0}, replies=False)
    )
    assert distance.between(per_text(replies(["a"] * 3, ["b"] * 3, [2] * 3)), distance.human) == pytest.approx(1 / 2)


def test_the_held_out_passages_share_no_group_with_the_search():
    books = read_corpus([toys.sentences(60, seed) for seed in range(12)], Columns())
    model = toys.table_model(toys.random_lookup())
    setup = Setup(Models(model, model, None), books, Cutting(**LENGTHS))
    searched, held = ({passage.group for passage in setup.draw(30, half).passages} for half in (0, 1))
    assert len(searched) == len(held) == 6
    assert not searched & held


def test_a_novel_among_notes_is_shared_between_the_halves():
    texts = [toys.sentences(600, 0), *(toys.sentences(2, seed) for seed in range(1, 5))]
    model = toys.table_model(toys.random_lookup())
    setup = Setup(Models(model, model, None), read_corpus(texts, Columns()), Cutting(**LENGTHS))
    searched, held = (len(setup.draw(10_000, half).passages) for half in (0, 1))
    assert searched == pytest.approx(held, rel=0.25)


def test_one_prompt_is_continued_afresh_in_the_held_out_half(tune, tmp_path):
    pairs = [{"prompt": "a", "reference": text} for text in planted("top-k:10")]
    found = tune(pairs, limit=8, families="top-k", out=tmp_path)
    searched = {
        json.loads(line)["text"] for file in tmp_path.glob("search/texts/*") for line in file.read_bytes().splitlines()
    }
    assert searched
    assert not searched & set(found.held_out.texts[found.best])


@pytest.mark.parametrize("sweep", ["top-p:0.5..0.9/5", "top-p:0.50..0.52/3", "temperature:0.7+top-p:0.5..0.9/5"])
def test_a_sweep_may_overlap_a_family(tune, sweep):
    found = tune(planted("top-p:0.8"), limit=16, families="top-p", strategies=sweep)
    assert set(found.families) == {"top-p", sweep}
    assert len({found.best, *found.ties}) == 1 + len(found.ties)


def test_a_winner_that_loses_is_not_advised(tune):
    found = tune(planted("top-p:0.95", 256), limit=128, families=[], strategies="top-k:2..3/2")
    assert "top-k" in found.best
    assert found.advised == "top-p:0.95"
    assert "On the held-out passages it loses to top-p:0.95." in found.to_dict()["findings"]
    assert "Use top-p:0.95" in str(found)


def test_a_baseline_is_kept_unless_it_is_beaten(tune):
    texts = planted("top-k:10")
    kept, beaten = (tune(texts, baseline=baseline, families="top-p") for baseline in ("top-k:10", "temperature:0.3"))
    assert kept.advised == "top-k:10" != kept.best
    assert "Keep top-k:10" in str(kept)
    assert beaten.advised == beaten.best


def test_an_engine_limits_the_search(tune):
    found = tune(planted("typical:0.5"), engine="vllm", limit=8)
    assert set(found.families) == {"temperature", "top-k", "top-p", "min-p"}
    assert found.to_dict()["exports"] == {"vllm": typica.export(found.best, "vllm")}
    assert any("too few to tell" in note for note in found.held_out.notes)


def test_exports_can_be_copied_whole_and_a_missing_one_is_explained(tune):
    found = tune(planted("typical:0.5"), families="typical", limit=8)
    lines = str(found).splitlines()
    assert json.loads(lines[lines.index("For transformers:") + 1]) == typica.export(found.best, "transformers")
    assert any(line.endswith(found.held_out.signature) for line in lines)
    assert f"{found.best} can't be exported: vllm" in str(found)
    assert f"{found.best} can&#39;t be exported: vllm" in found.held_out.to_html()


def test_the_findings_agree_with_the_tables_marks(tune):
    found = tune(planted("top-k:10"), baseline="top-k:20")
    marks = {name: row["distance"].mark for name, row in found.held_out.rows.items() if name != "human"}
    assert marks.pop(found.best) == "closest"
    assert {name: f"it beats {name}" in str(found) for name in marks} == {name: not own for name, own in marks.items()}


@pytest.mark.parametrize(("budget", "passages", "told"), [(30, 16, "5 times"), (150, 16, None), (1000, 88, None)])
def test_a_budget_far_below_the_smallest_search_is_told(budget, passages, told, caplog):
    assert passages_within(budget, seconds_a_passage=10) == passages
    assert [told in message for message in caplog.messages] == [True] if told else not caplog.messages


def test_it_resumes_to_the_same_result_with_the_size_it_chose(tune, tmp_path):
    run = partial(tune, planted("top-p:0.8"), limit=None, budget=0.01, out=tmp_path, families=["top-p", "eta"])
    first = run().to_dict()
    MODEL.network.started.clear()
    assert (run().to_dict(), MODEL.network.started) == (first, [])
    for file in tmp_path.glob("*/texts/*.jsonl"):
        file.write_bytes(file.read_bytes()[:200])
    assert run().to_dict() == first
    with pytest.raises(TypicaError, match="holds a run of typica tune"):
        typica.compare(MODEL, planted("top-p:0.8"), out=tmp_path, **LENGTHS)


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"data": [toys.sentences(9, seed).replace(".", " .") for seed in range(9)]}, "looks tokenised"),
        ({"data": planted("pure", 6)}, "Half of the data gives 3 passages"),
        ({"families": "typical", "engine": "vllm"}, "vllm can't run typical"),
        ({"families": "nucleus"}, "no family"),
        ({"strategies": "mirostat:3..5/3"}, "has state"),
        ({"weights": {"zipf": 1}}, "no figure 'zipf'"),
        ({"weights": {"rep": -1}}, "0 or more"),
        ({"weights": {"surprisal": 0, "rep": 0, "unlikely": 0}}, "give one of them a weight"),
        ({"baseline": "typical:0.9", "engine": "vllm"}, "can't run the baseline"),
        ({"baseline": "top-q:1"}, "did you mean"),
    ],
)
def test_mistakes(tune, tmp_path, options, advice):
    with pytest.raises(TypicaError, match=advice):
        tune(**{"data": planted("pure", 16), "out": tmp_path / "run", **options})
    assert not (tmp_path / "run").exists()


def test_the_command_with_a_rule_of_ones_own(tiny_folder, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "texts.json").write_text(json.dumps([toys.sentences(3, seed) for seed in range(16)]))
    (tmp_path / "rule.py").write_text(
        "import typica\n@typica.register('cool')\ndef cool(log_probs, by):\n    return by * log_probs\n"
    )
    arguments = "tune texts.json --family top-p --plugin rule.py -s cool:1..3/3 --weight rep=2"
    arguments += " --limit 8 --max-new-tokens 8 --prompt-tokens 8 -o run"
    assert main.run([*arguments.split(), "-m", str(tiny_folder)]) == 0
    stored, page = (
        json.loads((tmp_path / "run/tuning.json").read_bytes()),
        (tmp_path / "run/report.html").read_text("utf-8"),
    )
    assert {own["family"] for own in stored["families"]} == {"top-p", "cool:1..3/3"}
    assert f"Use {stored['best']}" in capsys.readouterr().out
    assert f"<h1>Use {stored['best']}</h1>" in page
    assert "REP of each family" in page
    assert "rep=2" in stored["held_out"]["signature"]
