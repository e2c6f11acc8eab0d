"""The paper's infiller: its examples, and a tiny one at work."""

import json
import re
from collections import Counter

import pytest
import torch

import toys
import typica
from typica import TypicaError
from typica.corpus.columns import Columns
from typica.corpus.examples import read_corpus
from typica.corpus.splits import split
from typica.infilling.order import make_order
from typica.infilling.trained import stages
from typica.infilling.trained.recipe import InfillerRecipe
from typica.infilling.trained.script import FIRST_BIN, GAP, WORDS, Script
from typica.infilling.trained.start import from_pretrained, from_scratch
from typica.models.codec import plain_tokens
from typica.training.start import Start, pretrained

LEFT, RIGHT = "The grey boat went slowly. A cat", " under the river. Nine went."
HARD = "ly, “Zoë”\n\n\tsaid {it}  twice ~ 😀 "


def test_five_length_bins():
    script = Script(0, 1, 100, [])
    bins = [script.for_span([], [], length, ()).source[1] - 100 - FIRST_BIN for length in range(5, 51)]
    assert Counter(bins) == {0: 9, 1: 9, 2: 9, 3: 9, 4: 10}


def test_examples_are_the_papers(tiny_books):
    texts = split(read_corpus(tiny_books, Columns()).examples, None, 0)
    recipe = InfillerRecipe(from_pretrained(Start(toys.tiny("t5"), toys.byte_tokenizer(), "toy")), texts)
    marks, counts, lengths, shares = recipe.script.first_mark, recipe.script.counts, set(), set()
    books = ["".join(map(chr, plain_tokens(recipe.tokenizer, book.text))) for book in texts.training]
    for source, given, (*target, end) in recipe.batch(0, 2000, 0):
        divider, gap = source.index(marks + WORDS), source.index(marks + GAP)
        words, left, right = source[:divider], source[divider + 2 : gap], source[gap + 1 : -1]
        assert max(len(left), len(right)) <= 50
        assert end == toys.END
        if given[-1] == marks + WORDS:
            assert [counts[token] for token in target] == sorted(counts[token] for token in set(target))
        else:
            assert any("".join(map(chr, left + target + right)) in book for book in books)
            assert words == recipe.script.rarest_first(target)[: len(words)]
            lengths.add(len(target))
            shares.add(len(words) / len(target))
    assert (lengths, min(shares), max(shares)) == (set(range(5, 51)), 0, 0.5)


def test_from_scratch_has_the_papers_size_and_is_the_same_each_time():
    starts = []
    for _ in range(2):
        torch.manual_seed(0)
        starts.append(from_scratch([toys.sentences(200)]))
    config, tokenizer = starts[0].module.config, starts[0].tokenizer
    assert (config.encoder_layers, config.decoder_layers, config.d_model, config.decoder_ffn_dim) == (6, 6, 512, 2048)
    assert tokenizer.decode(plain_tokens(tokenizer, HARD)) == HARD
    assert starts[0].identity() == starts[1].identity()


@pytest.mark.checkpoint
def test_t5_learns_to_spell_anything_and_keeps_its_pieces():
    start = pretrained("google-t5/t5-small", "cpu")
    tokenizer = from_pretrained(start).tokenizer
    assert tokenizer.decode(plain_tokens(tokenizer, HARD)) == HARD
    assert plain_tokens(tokenizer, " The lighthouse keeper.") == plain_tokens(start.tokenizer, "The lighthouse keeper.")


def test_training_lowers_the_loss(tiny_infiller):
    losses = [loss for _, loss in json.loads((tiny_infiller / "typica.json").read_text())["course"]["validation"]]
    assert (len(losses), losses[-1] < losses[0] / 2) == (11, True)


@pytest.mark.parametrize(("name", "most"), [("base", 0), ("hier-3", 3), ("hier-max", 10)])
def test_each_method_passes_on_so_many_subwords(tiny_infiller, name, most):
    orders = [make_order(typica.load(tiny_infiller), LEFT, RIGHT, length=20, seed=0)] * 8
    written = stages.write(stages.Method(name, "greedy"), orders, range(8), (3, 5))
    assert max(len(own.subwords) for own in written) == most
    assert (len({tuple(own.subwords) for own in written}) > 1) == bool(most)


@pytest.mark.parametrize("options", [{}, {"method": "HIER-max"}, {"method": "base"}, {"strategy": "top-k:10"}])
def test_the_same_call_runs_a_trained_model(tiny_infiller, options):
    model = typica.load(tiny_infiller)
    fills = typica.infill(model, LEFT + " ", RIGHT, length=(5, 12), n=2, seed=0, **options)
    assert fills == typica.infill(model, LEFT + " ", RIGHT, length=(5, 12), n=2, seed=0, **options)
    assert all(fill.text == fill.text.strip() != "" for fill in fills)


def test_the_writers_words_appear_in_a_trained_models_fills(tiny_infiller):
    fills = typica.infill(typica.load(tiny_infiller), LEFT, RIGHT, words="zebra", n=2, seed=0)
    assert all(re.search(r"\bzebra\b", LEFT + fill.text + RIGHT, re.I) for fill in fills)


@pytest.mark.parametrize(("options", "cause"), [({"method": "hier"}, "one of hier-3"), ({"length": 90}, "at most 50")])
def test_mistakes_are_named(tiny_infiller, options, cause):
    with pytest.raises(TypicaError, match=cause):
        typica.infill(typica.load(tiny_infiller), LEFT, RIGHT, **options)


def test_an_infiller_trains_on_with_its_marks_and_writes_nothing_else(tiny_infiller):
    before = (start := pretrained(str(tiny_infiller), "cpu")).module.get_input_embeddings().weight.clone()
    assert from_pretrained(start).module.get_input_embeddings().weight.equal(before)
    with pytest.raises(TypicaError, match="only fills gaps"):
        typica.generate(typica.load(tiny_infiller), LEFT)
