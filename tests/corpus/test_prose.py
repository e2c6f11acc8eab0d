import gzip
import textwrap
from pathlib import Path

import docx
import pytest

from typica.corpus.columns import Columns
from typica.corpus.examples import read_corpus
from typica.corpus.files import decoded
from typica.corpus.prose import read_prose
from typica.corpus.tokenised import detokenize, looks_tokenised

PARAGRAPHS = [
    "The café by the ferry opened before dawn, when the river was still grey and the first carts were coming down "
    "the hill, and it stayed open until the last boat had been tied up for the night and the lamps were out.",
    "“Is anyone there?” she asked.",
    "Nobody answered, so she went round to the back, where the cook was asleep on a sack of flour with his cap over "
    "his eyes and a cat on his knees, and she waited there a long while for one of them to wake.",
]
CLEAN = "\n\n".join(PARAGRAPHS)
WRAPPED = "\n\n".join(textwrap.fill(paragraph, 68) for paragraph in PARAGRAPHS)
FORMS = {
    "clean.txt": CLEAN.encode(),
    "windows.txt": WRAPPED.replace("\n", " \r\n").encode("utf-8-sig"),
    "latin.txt": WRAPPED.encode("cp1252"),
    "packed.txt.gz": gzip.compress(WRAPPED.encode("utf-16")),
    "new.txt": f"Title: A\n*** START OF THIS PROJECT GUTENBERG EBOOK A ***\n\nProduced by B\nand C\n\n{WRAPPED}\n\n"
    "[Illustration: a\ncat]\n\nEnd of Project Gutenberg's A\n\n"
    "*** END OF THIS PROJECT GUTENBERG EBOOK ***\nTerms".encode(),
    "old.txt": f"Terms\n*END*THE SMALL PRINT! Ver.04.29.93*END*\n\n{WRAPPED}\n\n"
    "End of The Project Gutenberg Etext".encode(),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_of_a_book_reads_alike(tmp_path, name):
    (tmp_path / name).write_bytes(FORMS[name])
    assert read_prose(tmp_path / name) == CLEAN


def test_a_word_document(tmp_path):
    document = docx.Document()
    for paragraph in PARAGRAPHS:
        document.add_paragraph(paragraph[:9]).add_run(paragraph[9:]).italic = True
        document.add_paragraph()
    document.save(tmp_path / "a.docx")
    assert read_prose(tmp_path / "a.docx") == CLEAN


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(PARAGRAPHS),
        "The rain came down\non field and town\nand no one wore a hat",
        "A line that is a whole sentence, and long enough.\n" * 5 + "End.",
    ],
)
def test_lines_that_were_meant_stay(tmp_path, text):
    (tmp_path / "a.txt").write_text(text, "utf-8")
    assert read_prose(tmp_path / "a.txt") == text


def test_documents_parted_by_an_end_token(tmp_path):
    (tmp_path / "a.txt").write_text("One.\n<|endoftext|>\nTwo.\n<|endoftext|>\n")
    assert [example.text for example in read_corpus(tmp_path / "a.txt", Columns()).examples] == ["One.", "Two."]


def test_a_folder(tmp_path):
    names = {
        "b.txt": "B",
        "deep/a.md": "A",
        ".hidden.txt": "C",
        "README.md": "D",
        "cover.png": "E",
        "list.csv": "year\n1",
    }
    for name, text in (names | {"run/run.json": "{}", "run/table.md": "F"}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    corpus = read_corpus(tmp_path, Columns())
    assert [example.text for example in corpus.examples] == ["B", "A"]
    assert [note.partition(" (")[0] for note in corpus.notes] == [
        "Skipped 2 with a name that marks no text or table",
        "Skipped 1 with no column of human text",
    ]


def test_real_books_lose_their_wrapping(data):
    for number in (778, 1448, 3536, 8933, 11):
        text = read_prose(next(data.glob(f"books/train/*_{number}.txt")))
        assert "gutenberg" not in text.lower()
        assert "\r" not in text
        assert len(text) / text.count("\n") > 80


@pytest.mark.parametrize(
    ("tokenised", "plain"),
    [
        ("[ WP ] You did n't , did you ?", "You didn't, did you?"),
        ("`` I 'm gon na go , '' he said . <newline> <newline> It 's $ 5 .", "\"I'm gonna go,\" he said.\n\nIt's $5."),
        (
            ' = = Life = = \n A well @-@ known 1 @,@ 000 @.@ 5 " word " ( sic ) .',
            'Life\nA well-known 1,000.5 "word" (sic).',
        ),
        ("the boys ' den , or 'home ' <\\newline> R &amp; D", "the boys' den, or 'home'\nR & D"),
        ("I ’ m sure .", "I’m sure."),
    ],
)
def test_detokenizing(tokenised, plain):
    assert detokenize(tokenised) == plain
    assert detokenize(plain) == plain


def test_only_tokenised_text_earns_the_hint():
    tokenised = CLEAN.replace(",", " ,").replace(".", " .")
    assert detokenize(tokenised) == detokenize(CLEAN) == CLEAN
    assert not looks_tokenised([CLEAN])
    assert "--detokenize" in read_corpus([tokenised], Columns()).notes[0]
    assert read_corpus([tokenised], Columns(), detokenize=True).notes == []


@pytest.mark.parametrize("mark", "\N{MINUS SIGN}—…€é“×")
def test_utf_8_with_few_marks_is_not_taken_for_windows_1252(mark):
    text = "HumanJudgement, ModelProbability, Label, LengthOfUtterance\n" + f"4.25,{mark}32.2418,False,8\n" * 20
    assert decoded(text.encode(), Path()) == (text, "utf_8")
