"""Infilling with a causal model: a toy that spells, and real ones."""

import re

import pytest
import torch
import transformers

import toys
import typica
from typica import TypicaError
from typica.infilling.gap import Gap
from typica.infilling.infill import best_of
from typica.infilling.order import Candidate, make_order, worth_keeping
from typica.infilling.stock.seams import Seams
from typica.infilling.stock.search import candidates

LEFT, RIGHT = "The grey boat went slowly. A cat", " under the river. Nine went."
SMOL = "HuggingFaceTB/SmolLM2-135M"


def is_prose(text):
    known = "cat|nine|river|went|under|a|the|grey|boat|slowly|café"
    return re.fullmatch(rf"(?:(?:{known})(?:\. | |\.\n\n|\.\Z))+", text, re.I)


def test_a_gap_may_begin_and_end_anywhere():
    """The search is not exhaustive, so it may miss the one word that fits now and then."""
    passages = []
    for start in range(1, 16):
        text = toys.sentences(5, start)
        left, right = text[:start], text[start + 22 :]
        passages.append(left + typica.infill(toys.speller(), left, right, n=1, seed=0)[0].text + right)
    assert sum(map(bool, map(is_prose, passages))) >= 14


@pytest.mark.parametrize(("left", "right"), [("", RIGHT), (LEFT, ""), (LEFT + " ", "Nine went."), ("A ca", "ver.")])
def test_gaps_at_either_end_and_between_spaces(left, right):
    (fill,) = typica.infill(toys.speller(), left, right, n=1, seed=0)
    assert is_prose(left + fill.text + right)
    assert Gap(left, right).flaws(fill.text) == 0


def test_fills_differ_and_follow_the_seed():
    fills = typica.infill(toys.speller(), LEFT, RIGHT, seed=1)
    assert len({fill.text for fill in fills}) == 5
    assert fills == typica.infill(toys.speller(), LEFT, RIGHT, seed=1)
    assert fills[:2] == typica.infill(toys.speller(), LEFT, RIGHT, n=2, seed=1)
    assert fills != typica.infill(toys.speller(), LEFT, RIGHT, seed=2)
    assert all(word.lower() in fill.text.lower() for fill in fills for word in fill.words)


@pytest.mark.parametrize(("length", "least", "most"), [((4, 8), 4, 8), (20, 14, 26), ([6, 6], 6, 6)])
def test_lengths_are_kept(length, least, most):
    model = toys.table_model(toys.random_lookup(4, spread=0.3), toys.letter_tokenizer("abc"))
    fills = typica.infill(model, "abc", "cab", length=length, seed=0)
    assert all(least <= len(fill.text) <= most for fill in fills)


@pytest.mark.parametrize("words", [["zebra"], ["Zoë 😀", "boat"], ["grey boat", "river", "cat"]])
def test_the_writers_words_always_appear_whole(words):
    for fill in typica.infill(toys.speller(), LEFT + " ", RIGHT, words=words, n=3, seed=0):
        assert fill.words[: len(words)] == words
        assert all(re.search(rf"(?<!\w){word}(?!\w)", LEFT[-1] + " " + fill.text + RIGHT[0], re.I) for word in words)


def test_the_ending_is_the_one_that_the_right_context_follows():
    """Only "ab" leads on to "cc", which shows at the second c."""

    def lookup(tokens):
        return torch.tensor([-20.0, 0, 0, 9 if tokens[-3:] == (1, 2, 3) else -9 if tokens[-1] == 3 else -2])

    model = toys.table_model(lookup, toys.letter_tokenizer("abc"))
    assert typica.infill(model, "a", "cc", length=(3, 9), n=1, seed=0)[0].text.endswith("ab")


def test_a_fill_with_words_of_its_own_passes_one_that_repeats_a_better_fills():
    merits = {" stood quietly by": 0, " quietly there stood": -0.5, " ran home": -1}
    order = make_order(toys.speller(), LEFT, RIGHT, seed=0)
    fills = best_of(order, [Candidate(text, "", merit) for text, merit in merits.items()], 2)
    assert [fill.text for fill in fills] == [" stood quietly by", " ran home"]


def test_the_context_is_read_once_and_shows_what_follows_later():
    model, right = toys.table_model(toys.speller().network.lookup), RIGHT + " Slowly went a zebra."
    order = make_order(model, LEFT, right, seed=0)
    list(candidates(order, 0))
    assert [contexts for contexts, _ in model.network.started] == [1]
    shown = model.codec.decode(Seams(order).context)
    assert "zebra.\n\nThe grey boat" in shown
    assert "under" not in shown


def test_a_whole_novel_may_surround_the_gap():
    novel = toys.sentences(100) * 2000
    near = novel[-3000:] + LEFT, RIGHT + novel[:3000]
    assert typica.infill(toys.speller(), novel + LEFT, RIGHT + novel, n=1, seed=0) == typica.infill(
        toys.speller(), *near, n=1, seed=0
    )


def test_a_replaced_span_gives_the_length():
    order = make_order(toys.speller(), LEFT, RIGHT, replace="went slowly")
    assert (order.shortest, order.longest) == (8, 16)


@pytest.mark.parametrize("kind", ["gpt2", "gpt_neox"])
def test_both_paths_with_a_short_window(kind):
    model = typica.load(
        toys.tiny(kind, max_position_embeddings=48, vocab_size=5), tokenizer=toys.letter_tokenizer("abc ")
    )
    assert typica.infill(model, "a cab " * 90, " abc" * 90, length=(3, 6), n=1, seed=0)[0].text
    with pytest.raises(TypicaError, match="no room for context"):
        typica.infill(model, "a", "b", length=40)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"left": "", "right": " "}, "no text on either side"),
        ({"left": None}, "left must be a string"),
        ({"right": "\ud83d"}, "no Unicode character"),
        ({"length": (9, 3)}, "smaller number first"),
        ({"length": 10**9}, "at most 200 tokens"),
        ({"length": "long"}, "whole number"),
        ({"n": 10**6}, "at most 100 fills"),
        ({"words": ["a", " "]}, "empty"),
        ({"words": "incomprehensible", "length": (2, 4)}, "words take 17 tokens"),
        ({"keep": True}, "no words to keep"),
        ({"method": "base"}, "no trained infiller"),
    ],
)
def test_mistakes_are_named(options, cause):
    with pytest.raises(TypicaError, match=cause):
        typica.infill(toys.speller(), **{"left": LEFT, "right": RIGHT} | options)


def test_an_untrained_encoder_decoder_is_refused():
    with pytest.raises(TypicaError, match="wasn't trained to infill"):
        typica.infill(typica.load(toys.tiny("t5"), tokenizer=toys.byte_tokenizer()), LEFT, RIGHT)


@pytest.mark.checkpoint
@pytest.mark.parametrize("name", [SMOL, "openai-community/gpt2"])
def test_real_models_finish_words_on_both_sides(real, name):
    left, right = "She counted her hens: six, seven, eight, ni", "utiful morning, and the sun was warm."
    (fill,) = typica.infill(real(name), left, right, length=(6, 14), n=1, seed=0)
    assert re.fullmatch(r"(?s)ne\W.* [bB]ea", fill.text)


@pytest.mark.checkpoint
def test_names_and_rare_words_are_offered(real):
    span = "Then Dorothy didn't dare, but put her silver thimble into the hand of Toto's old friend and went"
    gap = Gap("It was late, and Dorothy was tired. ", " home.")
    assert worth_keeping(real(SMOL), gap, span) == ["Dorothy", "dare", "thimble", "Toto"]


@pytest.mark.parametrize(("word", "right"), [("I", " It was late."), ("花园", "花园里很安静。")])
def test_the_right_context_never_stands_in_for_a_word(word, right):
    fills = typica.infill(toys.speller(), LEFT + " ", right, words=word, n=2, seed=0)
    assert all(word in fill.text for fill in fills)


@pytest.mark.parametrize(("left", "right"), [("", " b"), ("A", "b A"), ("A ", ", b"), ("A\n", "\nb")])
def test_a_tokenizer_that_spaces_every_text_adds_nothing_at_the_seams(left, right):
    pieces = ["</s>", "<s>", "<unk>", *(f"<0x{byte:02X}>" for byte in range(256)), "▁", "A", "b", "▁A", "▁b"]
    vocab = {piece: token for token, piece in enumerate(pieces)}
    tokenizer = transformers.LlamaTokenizer(vocab=vocab, merges=[("▁", "A"), ("▁", "b")])
    seams = Seams(make_order(toys.table_model(toys.random_lookup(len(vocab)), tokenizer), left, right))
    read, near = (b"".join(seams.pieces[token] for token in tokens) for tokens in (seams.context, seams.near))
    assert re.search(rb"\n\n ?" + re.escape(left.encode()) + rb"\Z", read + seams.owed_bytes)
    assert near == right.encode()
