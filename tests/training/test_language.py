"""What a language model is trained on, and against."""

import json
import math
import os

import pytest
import torch

import toys
import typica
from typica.cli import main
from typica.corpus.examples import Example as Text
from typica.corpus.splits import Split, split
from typica.training import unlikelihood
from typica.training.folder import save_model
from typica.training.language import LanguageRecipe
from typica.training.plan import Course
from typica.training.recipe import IGNORED, Example
from typica.training.start import Start, pretrained

PAIRS = [{"prompt": f"Story {seed}.", "reference": toys.sentences(2, seed)} for seed in range(40)]


def recipe_for(kind, texts, **options):
    start = Start(toys.tiny(kind), toys.byte_tokenizer(chat_template=toys.TEMPLATE), "toy")
    options = {"most_tokens": None, "chat": False, "template": None, "against": None} | options
    return LanguageRecipe(start, Split(texts, texts, []), **options)


@pytest.mark.parametrize("kind", ["llama", "t5"])
def test_the_loss_is_the_surprisal_of_references_alone_whatever_the_padding(kind):
    texts = [Text("", "", "Tell me:", " A cat went."), Text("", "", "And then?\n", "Nine boats went under, slowly.")]
    recipe = recipe_for(kind, texts)
    model = typica.load(recipe.module, tokenizer=recipe.tokenizer, precision="float32")
    ending = "" if kind == "t5" else "<end>"
    scored = typica.score(model, [text.text + ending for text in texts], prompts=[text.prompt for text in texts])
    expected = sum(sum(own.surprisals) for own in scored)
    assert recipe.loss(recipe.validation, None).surprisal.item() == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("prompt", [None, "Tell me:"])
def test_every_token_of_a_long_text_is_a_target_once(prompt):
    recipe = recipe_for("llama", [Text("", "", prompt, text := " " + toys.sentences(20))], most_tokens=32)
    assert [token for *_, target in recipe.examples for token in target] == [*recipe.tokenizer.encode(text), toys.END]
    assert max(len(given) + len(target) for _, given, target in recipe.examples) == 32


def test_templates_and_chat_shape_the_prompt():
    recipe = recipe_for("llama", [Text("", "", "cat", "Nine.")], chat=True, template="On {prompt}")
    assert recipe.tokenizer.decode(recipe.validation[0].given) == "<user>On cat<reply>"


def test_an_encoder_decoder_learns_to_continue_documents():
    recipe = recipe_for("t5", [Text("", "", None, "abcdefgh12345678")], most_tokens=8)
    halves = [[recipe.tokenizer.decode(list(part)) for part in own[::2]] for own in recipe.examples]
    assert halves == [["abcd", "efgh"], ["1234", "5678"]]


def test_token_level_counts_each_earlier_token_once_and_never_the_true_one():
    log_probs = torch.tensor([0.5, 0.3, 0.2]).log().expand(1, 6, 3)
    targets = torch.tensor([[IGNORED, 1, 1, 2, 1, IGNORED]])
    assert unlikelihood.token_level(log_probs, targets).item() == pytest.approx(-math.log(0.7) - math.log(0.8))


def test_certainty_costs_a_bounded_amount():
    log_probs = torch.tensor([0.0, -99]).expand(1, 2, 2)
    assert unlikelihood.token_level(log_probs, torch.tensor([[0, 1]])).item() == pytest.approx(-math.log(1e-5))


def test_only_later_copies_of_a_4_gram_are_marked():
    assert unlikelihood.repeated([1, 2, 3, 4, 9, 1, 2, 3, 4, 1, 2, 3]) == [False] * 5 + [True] * 4 + [False] * 3


def test_sequence_level_is_taken_over_the_greedy_continuation():
    module = toys.tiny("gpt2")
    model = typica.load(module, tokenizer=toys.byte_tokenizer(), precision="float32")
    (greedy,) = typica.generate(model, "A cat", "greedy", max_new_tokens=40, min_new_tokens=40)
    marks = unlikelihood.repeated(greedy.token_ids)
    expected = -sum(math.log1p(-math.exp(-own)) for own, mark in zip(greedy.surprisals, marks, strict=True) if mark)
    prefix = Example([], model.codec.plain_tokens("A cat"), [0] * 40)
    assert any(marks)
    assert unlikelihood.sequence_level(module, [prefix], [toys.END]).item() == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("llama", ["--lora", "--unlikelihood", "both", "--precision", "bfloat16"]),
        ("t5", ["--lora-rank", "4", "--unlikelihood", "sequence"]),
        ("bart", ["--unlikelihood", "token"]),
    ],
)
def test_each_kind_of_training_gives_a_model_that_loads_anywhere(kind, options, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    toys.save(toys.tiny(kind), tmp_path / "start")
    (tmp_path / "pairs.json").write_text(json.dumps(PAIRS))
    sizes = ["--steps", "6", "--batch-size", "2", "--learning-rate", "0.003"]
    assert main.run(["train", "lm", "pairs.json", "-m", "start", "-o", "out", *sizes, *options]) == 0
    os.chdir(tmp_path.parent)
    before, after = (
        typica.score(typica.load(tmp_path / name), " " + toys.sentences(2, 99), prompts="Story.")[0].perplexity
        for name in ("start", "out")
    )
    assert after < 0.9 * before


def book(name, text):
    return Text(name, name, None, text)


def long_book(seed):
    return " ".join(toys.sentences(4, f"{seed} {number}").replace(". ", ", ") for number in range(40))


def test_validation_shares_no_book_and_copies_are_dropped():
    books = [book(str(seed), long_book(seed)) for seed in range(40)]
    copy = book("copy", "Another edition. " + books[3].text.upper().replace(",", ";")[:-200])
    training, validation, notes = split([*books, copy], None, 0)
    assert (len(validation), sorted(training + validation)) == (2, sorted(books))
    assert notes == ["Skipped 1 with mostly the same text as another (copy)."]
    assert split(books, [copy], 0).training == books[:3] + books[4:]


def test_one_book_is_validated_on_its_end():
    (training,), (validation,), notes = split([whole := book("a", long_book(0))], None, 0)
    assert f"{training.text} {validation.text}" == whole.text
    assert 0.04 < len(validation.text) / len(whole.text) < 0.06
    assert "one source" in notes[0]


def test_books_without_spaces_are_split_and_known_as_copies():
    text = "".join(f"他在第{number}天打开门看见院子里有一只小猫。" for number in range(200))
    (training,), (validation,), _ = split([book("a", "第一章 " + text), book("b", text)], None, 0)
    assert len(validation.text) == pytest.approx(len(training.text) / 19, abs=2)


def test_an_omnibus_that_holds_a_validation_book_is_dropped():
    books = [book(str(seed), long_book(seed)) for seed in range(4)]
    omnibus = book("all", " ".join(own.text for own in books[:3]))
    assert split([omnibus, books[3]], [books[1]], 0).training == [books[3]]


def test_an_adapter_trains_on(tiny_folder, tiny_books, tmp_path):
    command = ["train", "lm", str(tiny_books), "--steps", "2", "--batch-size", "2", "--learning-rate", "0.003"]
    assert main.run([*command, "-m", str(tiny_folder), "--lora", "-o", str(tmp_path / "a")]) == 0
    assert main.run([*command, "-m", str(tmp_path / "a"), "-o", str(tmp_path / "b")]) == 0
    first, second = (json.loads((tmp_path / name / "typica.json").read_text())["course"] for name in "ab")
    assert second["validation"][0][1] == pytest.approx(dict(first["validation"])[first["kept"]], rel=1e-3)
    assert typica.load(tmp_path / "b").card["kind"] == "lm"


def test_saving_an_adapter_asks_the_hub_for_nothing(tiny_folder, tmp_path, monkeypatch):
    start, asked = pretrained(str(tiny_folder), "cpu", lora=2), []
    start.module.peft_config["default"].base_model_name_or_path = "an/owner-less-model"
    monkeypatch.setattr("peft.utils.save_and_load.check_file_exists_on_hf_hub", lambda *names: asked.append(names))
    texts = [book("a", "A cat.")]
    recipe = LanguageRecipe(start, Split(texts, texts, []), most_tokens=None, chat=False, template=None, against=None)
    save_model(tmp_path, recipe, Course())
    assert (asked, (tmp_path / "adapter_model.safetensors").exists()) == ([], True)
