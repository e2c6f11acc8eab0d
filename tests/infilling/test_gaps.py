"""Finding a gap, and what counts as sitting well in it."""

import textwrap

import pytest

import toys
from typica import TypicaError
from typica.corpus.manuscripts import Manuscript
from typica.infilling.gap import Gap, words_of
from typica.infilling.marking import at_mark, at_words


@pytest.mark.parametrize("mark", ["[...]", "[…]", "[ . . . ]", "[ ... ]"])
def test_a_mark_as_editors_type_it(mark):
    assert at_mark(f"😀 a{mark}b", "it") == ("😀 a", None, "b", 3 + len(mark))


@pytest.mark.parametrize(
    "saved",
    [("\n", "\r"), ("\n", " \r\n"), ("é", "e\u0301"), (" ", "\xa0"), ("went.\n", "went."), ("went.\n", "went.\n \n")],
)
def test_the_model_sees_the_same_however_a_text_was_saved(saved):
    sides = "A café.\n\nThe cat ", " under it.\nNine went.\n"
    gap, other = Gap(*sides), Gap(*(side.replace(*saved) for side in sides))
    assert (other.left, other.right) == (gap.left, gap.right)


def test_a_fill_may_lead_up_to_words_but_not_say_their_phrase_first():
    gap = Gap("He saw she was innocent", " determined to save her life, and it was a sin.")
    assert gap.anticipates(", so he Determined to save the girl. He was")
    assert not gap.anticipates(", and it was a life to save. He was")


def test_words_are_found_across_a_wrapped_line_and_in_other_quotes():
    text = "He said “don’t\r\n  go” (twice) and left."
    assert at_words(text, '"don\'t go" (twice)', "it")[:3] == ("He said ", "“don’t\r\n  go” (twice)", " and left.")


def test_whole_words_come_before_parts_of_words():
    assert at_words("The cathedral cat.", "cat", "it").left == "The cathedral "
    assert at_words("The cathedral cat.", "thedr", "it")[:3] == ("The ca", "thedr", "al cat.")


@pytest.mark.parametrize(
    ("find", "cause"),
    [
        (lambda: at_mark("no gap", "it"), "no gap in it"),
        (lambda: at_mark("a [...]\nb\nc [...]", "it"), r"2 places .* \(lines 1, 3\)"),
        (lambda: at_words("a cat, a cat", "a cat", "it"), r"2 places .* \(line 1\)"),
        (lambda: at_words("The Cat sat", "the cat", "it"), "'The Cat', in another letter case"),
        (lambda: at_words("The cat", " ", "it"), "takes 1 to"),
    ],
)
def test_an_unclear_place_is_refused(find, cause):
    with pytest.raises(TypicaError, match=cause):
        find()


def test_a_model_sees_a_wrapped_book_as_paragraphs():
    text = "\n\n".join(toys.sentences(30, seed).replace(".", ",") for seed in range(4))
    wrapped = "\r\n\r\n".join("\r\n".join(textwrap.wrap(paragraph, 70)) for paragraph in text.split("\n\n"))
    cut = wrapped.index(" ", 1500)
    gap = Gap("\ufeff" + wrapped[:cut], wrapped[cut:])
    assert gap.left + gap.right == text
    assert gap.dressed("a\n\nb") == "a\r\n\r\nb"


def test_verse_keeps_its_lines():
    assert Gap("Roses are red,\nViolets are", " sweet,\nAnd so").left == "Roses are red,\nViolets are"


@pytest.mark.parametrize(
    ("left", "good", "bad", "right"),
    [
        ("She saw ", "a dog", " a dog", " there."),
        ("She saw", " a dog", " a dog ", ", and ran."),
        ("She saw", " a dog and", " a hound.", " then ran."),
        ("She saw", " only", " the", " the dog."),
        ("She saw", " a hound.", " a hound. ", "\n\nThen she ran."),
        ("She saw", " a dog.\n\nIt", " a dog.\nIt", " ran.\n\nSo did she."),
        ("She saw", " a gleam", " silver", ", as of silver."),
        ('"Come in,', '" she said, "and', ' and shut the door," she said,', ' sit down."'),
        ("“Come in,", "” she said.", " my dear.", "\n\nHe came."),
        ("He said,", " “Go away", " go away", ",” and left."),
        ("He came (late", " as ever)", " as ever", " and sat down."),
        ("It was late", " when he came.", " when he", ""),
        ("", "Long ago,", "long ago,", " there was a king."),
    ],
)
def test_flaws_of_spacing_capitals_and_quotes(left, good, bad, right):
    gap = Gap(left, right)
    assert (gap.flaws(good), bool(gap.flaws(bad))) == (0, True)


def test_five_words_in_a_row_are_a_copy():
    gap = Gap("It was the best of times, it was", " the age")
    assert gap.copies("and THE BEST of times; it")
    assert not gap.copies("the best of times indeed")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
def test_a_manuscript_is_written_back_byte_for_byte(tmp_path, encoding):
    text = "“Café,” she said.\r\nHe came\r [...] \tin, and sat down by the fire.\n" * 3
    data = ("\ufeff" * encoding.endswith("be") + text).encode(encoding)
    (file := tmp_path / "story.txt").write_bytes(data)
    manuscript = Manuscript.read(file)
    assert (manuscript.text, manuscript.encoded(text)) == (text, data)


def test_words_keep_their_marks_and_unspaced_scripts_can_be_copied():
    assert words_of("पुरानी किताब, Zoe\u0308’s") == ["पुरानी", "किताब", "zoe\u0308's"]
    assert Gap("他打开门看见院子里有一只小猫。", "").copies("她看见院子里很黑")
