"""The blocks against transformers, the kernels against the blocks, and the losses against their formulas."""

import copy

import numpy as np
import pytest
import torch
import transformers

from typica.training.recipe import Example
from typica.translation.autoregressive import Autoregressive
from typica.translation.blocks import Shape, Stack
from typica.translation.layout import Layout
from typica.translation.lean import make_lean
from typica.translation.methods import fertility
from typica.translation.parallel import Options
from typica.translation.training.alignment import align
from typica.translation.transformer import END, token_loss

SHAPE, CPU = Shape(50, 128, 2), torch.device("cpu")
SOURCES, TARGETS = [[5, 6, 7, 8, END], [9, END], [10, 11, END]], [[20, 21], [22], [23, 24, 25, 26, 27]]


def made(kind, *variant):
    torch.manual_seed(0)
    module = kind(SHAPE, *variant).eval()
    with torch.no_grad():
        for weight in module.parameters():
            weight += 0.05 * torch.randn_like(weight)
    return module


@torch.no_grad()
def test_a_teacher_is_the_bart_that_it_is_saved_as(tmp_path):
    teacher = made(Autoregressive)
    teacher.save_pretrained(tmp_path)
    bart = transformers.AutoModelForSeq2SeqLM.from_pretrained(tmp_path, attn_implementation="eager")
    logits = teacher.following(teacher.encode(SOURCES), *Layout.of(TARGETS, CPU)).split([*map(len, TARGETS)])
    for source, target, own, attended in zip(SOURCES, TARGETS, logits, teacher.attended(SOURCES, TARGETS), strict=True):
        read = bart(torch.tensor([source]), labels=torch.tensor([target]), output_attentions=True)
        assert torch.allclose(own, read.logits[0], atol=1e-4)
        assert attended.tolist() == read.cross_attentions[0][0].sum(0)[:, :-1].argmax(1).tolist()


@pytest.mark.parametrize(("precision", "within"), [("float32", 1e-4), ("bfloat16", 0.08)])
@torch.no_grad()
def test_the_kernels_compute_the_blocks(precision, within):
    plain = made(fertility.Method, {"copy": "fertility"})
    make_lean(lean := copy.deepcopy(plain), precision)
    copies, owners = [np.array(own) for own in ([0, 0, 1], [0], [0, 1, 1, 3, 3, 3], [1])], np.array([2, 1, 0, 0])
    expected, found = (own.logits(own._decode(own.encode(SOURCES), copies, owners)[0]) for own in (plain, lean))
    assert torch.allclose(found, expected, atol=within)


def test_a_token_attends_to_the_others_unless_it_is_alone():
    layout = Layout([3, 1], CPU)
    visible = Stack(SHAPE, "others", reads_source=False).opening(torch.zeros(4, 128), layout)[1]
    assert visible[0].int().tolist() == [[0, 1, 1], [1, 0, 1], [1, 1, 0]]
    assert visible[1, 0].int().tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    ("chances", "decode", "expected"),
    [
        ({1: 0.4, 3: 0.3, 4: 0.3}, "argmax", [1, 1]),
        ({1: 0.4, 3: 0.3, 5: 0.3}, "average", [3, 3]),
        ({0: 1}, None, [1, 0]),
    ],
)
@torch.no_grad()
def test_fertilities_are_chosen_as_asked_and_never_all_zero(chances, decode, expected):
    model = made(fertility.Method, {"copy": "fertility"})
    model.planner.weight.zero_()
    model.planner.bias.copy_(torch.tensor([chances.get(count, 1e-9) for count in range(50)]).log())
    ((found,),) = model.translate(model.encode(SOURCES[2:]), Options(decode), [0])
    assert (found.trace["fertilities"], len(found.tokens)) == (expected, sum(expected))


def test_the_smoothed_loss_and_its_gradient_are_pytorchs():
    logits, targets = torch.randn(5, 9, requires_grad=True), torch.tensor([0, 3, 3, 8, 1])
    own, expected = token_loss(logits, targets), torch.nn.functional.cross_entropy(logits, targets, label_smoothing=0.1)
    assert torch.allclose(own.objective / 5, expected)
    assert torch.allclose(*(torch.autograd.grad(loss, logits)[0] for loss in (own.objective / 5, expected)), atol=1e-6)


def test_fine_tuning_adds_the_teachers_cross_entropy_and_rewards_a_better_plan(monkeypatch):
    student, teacher = made(fertility.Method, {"copy": "fertility"}), made(Autoregressive)
    example = Example([9, END], [0, 0], [20, 21])
    source = student.encode([example.source])

    def cost(length):
        logits = student.logits(student._decode(source, [np.zeros(length, int)])[0])
        log_probs = teacher.following(teacher.encode([example.source]), logits.argmax(1), Layout([length], CPU))
        return -(logits.softmax(1) * log_probs.log_softmax(1)).sum(1).mean()

    monkeypatch.setattr(fertility, "_drawn", lambda *_: np.array([[3]]))
    monkeypatch.setattr(fertility, "_average", lambda _: np.array([1]))
    reinforced = (cost(3) - cost(1)).detach() * student.planner(source.states[0]).log_softmax(0)[3]
    expected = 0.75 * student.loss([example]).objective + 0.25 * 2 * (cost(2) + reinforced)
    found = student.fine_tuning_loss([example], teacher).objective
    assert torch.allclose(found, expected, atol=1e-4)
    assert torch.allclose(*(torch.autograd.grad(own, student.planner.bias)[0] for own in (found, expected)), atol=1e-5)


def test_the_aligner_finds_words_that_move_and_words_that_double():
    draws = np.random.default_rng(0)
    sources = [draws.choice(12, 4, replace=False).tolist() for _ in range(600)]
    expected = [[at for at in (0, 2, 1, 3) for _ in range(1 + (source[at] < 3))] for source in sources]
    targets = [
        [20 + source[at] + 20 * (at in own[:place]) for place, at in enumerate(own)]
        for source, own in zip(sources, expected, strict=True)
    ]
    assert np.mean([a.tolist() == b for a, b in zip(align(sources, targets, 60), expected, strict=True)]) > 0.98
