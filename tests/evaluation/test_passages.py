from collections import Counter
from itertools import pairwise

import pytest

import toys
from typica import TypicaError
from typica.corpus.columns import Columns
from typica.corpus.examples import read_corpus
from typica.corpus.pairs import joined
from typica.evaluation.passages import choose_task, draw_passages

MODEL = toys.table_model(toys.random_lookup(), window=200)


def draw(data, limit=100, seed=0, new_tokens=24, template=None, mode="auto"):
    corpus = read_corpus(data, Columns())
    task = choose_task(MODEL, corpus, mode=mode, chat=False, new_tokens=new_tokens, prompt_tokens=None)
    return task, *draw_passages(MODEL, corpus, task, limit=limit, seed=seed, template=template)


def test_one_book_is_cut_into_contiguous_blocks_of_passages_that_do_not_overlap():
    book = toys.sentences(400)
    task, passages, notes = draw([book])
    spans = sorted((book.index(own.prompt + own.human), own) for own in passages)
    assert len(passages) == 100
    assert all(start + len(own.prompt + own.human) <= after for (start, own), (after, _) in pairwise(spans))
    assert all(own.prompt[0].isupper() and own.human[0] == " " for own in passages)
    assert {len(task.tokenised(MODEL, own.prompt, own.human)[1]) for own in passages} <= {23, 24}  # é is two bytes
    parts = [int(own.group.rpartition(" ")[2]) for _, own in spans]
    assert parts == sorted(parts)
    assert set(parts) == set(range(1, 11))
    assert "holds for it only" in notes[0]


@pytest.mark.parametrize("note", [1, 3])
def test_a_few_notes_beside_a_book_make_no_sample_of_sources(note):
    _, passages, notes = draw([toys.sentences(300), *(toys.sentences(note, seed) for seed in range(1, 5))], 60)
    assert max(Counter(own.group for own in passages).values()) <= 6
    assert "one source" in notes[0]


def test_groups_give_equally_and_a_larger_limit_only_adds():
    books = [toys.sentences(size, size) for size in (40, 50, 60, 70, 400)]
    _, passages, notes = draw(books, 20)
    assert set(Counter(own.group for own in passages).values()) == {4}
    assert notes == []
    assert draw(books, 30)[1][:20] == passages != draw(books, 20, seed=1)[1]


def test_short_texts_get_a_shorter_task_unless_one_is_asked_for():
    texts = [toys.sentences(9, seed)[:70] for seed in range(8)]
    task, passages, _ = draw(texts, new_tokens=None)
    assert (task.prompt_tokens, task.new_tokens, len(passages)) == (8, 32, 8)
    with pytest.raises(TypicaError, match=r"lower --max-new-tokens.*Skipped 8 with fewer than 100 tokens"):
        draw(texts, new_tokens=100)


def test_what_does_not_fit_is_counted():
    rows = [{"prompt": f"Story {seed}.", "reference": toys.sentences(5, seed)} for seed in range(5)]
    rows += [{"prompt": "x" * 180, "reference": "y" * 99}, {"prompt": "Short.", "reference": "No."}]
    _, passages, notes = draw(rows, template="Task: {prompt}")
    assert sorted(own.prompt for own in passages) == [f"Task: Story {seed}.\n" for seed in range(5)]
    assert sorted(note.partition(" (")[0] for note in notes) == [
        "Skipped 1 with a prompt too long for the window of 200 tokens",
        "Skipped 1 with fewer than 24 tokens to continue with",
    ]
    assert Counter(own.capped for own in draw(rows, mode="reply")[1]) == {True: 5, False: 1}


def test_text_without_spaces():
    book = "".join(chr(0x4E00 + index * 7 % 999) + "。" * (index % 9 == 0) for index in range(999))
    assert all(own.prompt + own.human in book for own in draw([book], 10)[1])


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (("She saw", "a cat"), ("She saw", " a cat")),
        (("She saw ", "a cat"), ("She saw", " a cat")),
        (("Write.", " Once"), ("Write.", " Once")),
        (("Write.", "Once"), ("Write.\n", "\nOnce")),
        (("Story:\n", "Once"), ("Story:\n", "Once")),
    ],
)
def test_a_prompt_and_its_text_read_on(given, expected):
    assert joined(*given) == expected
