"""The methods that take several passes, and the born-again teacher."""

import json
import math
import re

import numpy as np
import pytest
import torch

import typica
from typica import TypicaError
from typica.cli import main
from typica.translation import traces
from typica.translation.blocks import Shape
from typica.translation.layout import Layout
from typica.translation.methods import mask_predict, refine
from typica.translation.parallel import LONGEST, LengthHead, Options
from typica.translation.training.alignment import conditional_entropy
from typica.translation.transformer import END, MASK

LOG_PROBS, ENTROPIES = [-0.1, -3, -0.5, -2, -0.2], [0.5, 0.4, 3, 0.1, 2]


@pytest.fixture(scope="module")
def undistilled(train):
    """They learn from references with two translations, so one pass mixes them."""
    return {method: train("--method", method, "--steps", 800, "--no-distill") for method in ("mask-predict", "refine")}


@pytest.mark.parametrize(("method", "options", "left"), [("mask-predict", {"lengths": 1}, 0.2), ("refine", {}, 0.9)])
def test_more_passes_mend_mixed_translations(undistilled, language, method, options, left):
    """Refinement mends fewer, since it may change both halves of a phrase at once."""
    model, sources = typica.load(undistilled[method]), [source for source, _ in language.pairs(1000, 1)]
    texts = (typica.translate(model, sources, passes=passes, **options) for passes in (1, 10))
    after_one, after_ten = (len(sources) - sum(map(language.is_right, sources, own)) for own in texts)
    assert after_one > 30
    assert after_ten < left * after_one


@pytest.mark.parametrize(("method", "options"), [("mask-predict", {"policy": "uniform", "passes": 3}), ("refine", {})])
def test_batching_changes_nothing(undistilled, language, method, options):
    model, sources = typica.load(undistilled[method]), [source for source, _ in language.pairs(40, 2)]
    assert typica.translate(model, sources, **options) == typica.translate(model, sources, batch_size=1, **options)


def test_a_fixed_point_stops_early(undistilled, capsys):
    main.run(["translate", "now\nthanka youa thankb youb", "-m", str(undistilled["refine"]), "--trace", "--json"])
    plain, mixed = (json.loads(line)["trace"][0]["passes"] for line in capsys.readouterr().out.splitlines())
    assert plain == [[" jetzt"]] * 2
    assert len(mixed) < 10
    assert mixed[-1] == mixed[-2]


def test_a_trace_marks_what_each_pass_changed():
    passes = [[" Danke", " Dank", "e", "!"], [" Danke", " sch", "ön", "!"], [" Danke", " sch", "ön", "."]]
    assert [*traces.as_lines({"passes": passes})] == ["  1  Danke Danke!", "  2  Danke [schön]!", "  3  Danke schön[.]"]


@torch.no_grad()
def masks(policy, passes, monkeypatch):
    """The places that each pass predicts in five tokens, whose confidence and entropy never change."""
    model, seen = mask_predict.Method(Shape(50, 64, 1), {}).eval(), []
    model.planner.differences.bias[LONGEST + 4] = 99

    def predict(drafts, masked, *_):
        seen.append(np.flatnonzero(masked).tolist())
        drafts.log_probs[:], drafts.entropies[:] = LOG_PROBS, ENTROPIES

    monkeypatch.setattr(model, "_predict", predict)
    model.translate(model.encode([[7, END]]), Options(passes=passes, lengths=1, policy=policy), [0])
    return seen


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ("mask-predict", [[1, 2, 3], [1]]),
        ("least-confident", [[1, 2, 3], [1]]),
        ("lowest-entropy", [[0, 1, 3], [3]]),
        ("highest-entropy", [[0, 2, 4], [2]]),
        ("left-to-right", [[0, 1, 2], [0]]),
    ],
)
def test_each_policy_picks_its_positions(policy, expected, monkeypatch):
    assert masks(policy, 3, monkeypatch) == [[0, 1, 2, 3, 4], *expected]


def test_the_schedules(monkeypatch):
    assert [*map(len, masks("mask-predict", 10, monkeypatch))] == [5, 4, 3, 2, 1]  # each of them once
    assert [mask_predict.how_many(25, done, 10, "mask-predict") for done in (0, 1, 9)] == [25, 22, 2]
    assert [*map(len, masks("uniform", 5, monkeypatch))] == [5, 4, 3, 2, 1]
    assert [*map(len, masks("uniform", 1, monkeypatch))] == [5]
    counts = np.bincount(np.concatenate(masks("uniform", 1000, monkeypatch)))
    assert counts.max() - counts.min() < 80


@torch.no_grad()
def test_the_length_with_the_best_mean_log_probability_wins():
    torch.manual_seed(0)
    model = mask_predict.Method(Shape(50, 64, 1), {}).eval()
    source = model.encode([[7, 8, 9, END]])
    owners, layout = model.planner.likeliest(source, 5)
    states = model.reread(model.decoder, torch.full([layout.lengths.sum()], MASK), layout, source, owners)
    log_probs, tokens = model.logits(states).log_softmax(1).max(1)
    ((found,),) = model.translate(source, Options(passes=1), [0])
    assert len(set(layout.lengths)) == 5
    assert found.tokens == layout.split(tokens.numpy())[layout.means(log_probs).argmax()].tolist()


def test_any_two_lengths_have_a_class():
    source, lengths = Layout([2, LONGEST + 1, 9], torch.device("cpu")), np.array([LONGEST, 1, 8])
    classes = LengthHead.classes(source, lengths)
    assert 0 <= classes.min() < classes.max() < LengthHead(64).differences.out_features
    assert LengthHead.lengths(source.lengths, classes).tolist() == lengths.tolist()


def test_corruption_replaces_repeats_and_swaps():
    torch.manual_seed(0)
    spoilt = [refine.corrupted([0, 1], 10**9) for _ in range(1200)]
    shares = [spoilt.count(own) / 1200 for own in ([0, 1], [0, 0], [1, 0])]
    assert shares == pytest.approx([1 / 2 * 5 / 6, 1 / 6 * 5 / 6, 1 / 6 * 5 / 6], abs=0.04)


def test_conditional_entropy_is_a_mean_over_source_tokens():
    assert conditional_entropy([[1]] * 4 + [[2]], [[5], [5], [6], [6], [7]], 9) == pytest.approx(math.log(2) / 2)


def test_a_born_again_teacher_distils_and_the_entropy_falls(train, distilled, language, capsys):
    options = "--method", "mask-predict", "--teacher", distilled / "teacher", "--born-again", 2, "--steps", 300
    options += "--layers", 2
    folder = train(*options)
    references, *taught = map(float, re.findall(r"entropy of .*: ([\d.]+) nats", capsys.readouterr().out))
    assert len(taught) == 3
    assert max(taught) < 0.9 * references
    assert json.loads((folder / "born-again-2/config.json").read_text())["decoder_layers"] == 1  # the teacher's
    record = json.loads((folder / "born-again-2.jsonl").read_text().splitlines()[0])
    assert typica.translate(typica.load(folder / "born-again-2"), record["source"]) == [record["text"]]
    assert language.is_right("please now", typica.translate(typica.load(folder), "please now", lengths=1)[0])
    (folder / "born-again-1.jsonl").unlink()
    train(*options, out=folder, status=2)
    assert "lacks born-again-1.jsonl" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("method", "options", "cause"),
    [("refine", {"lengths": 2}, "takes no lengths"), ("mask-predict", {"policy": "best"}, "one of mask-predict")],
)
def test_an_option_that_does_not_apply_is_refused(undistilled, method, options, cause):
    with pytest.raises(TypicaError, match=cause):
        typica.translate(typica.load(undistilled[method]), "now", **options)
