"""A gap as a model should see it, and whether a text sits well in it."""

import re
from functools import cached_property
from unicodedata import normalize

import regex

from typica.corpus.prose import wrapping_width

REACH = 3000  # characters on each side; nothing farther off is read
COPIED_WORDS = 5  # in a row, which make a copy
_PHRASE_WORDS, _COMING_WORDS, _SMALL_WORD = 3, 14, 3  # the last in letters
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"  # each character counts as a word
_LETTERS = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]+"
WORD = regex.compile(rf"[{_UNSPACED}]|{_LETTERS}(?:['’-]{_LETTERS})*", regex.VERSION1)

_SOFT_BREAK = re.compile(r"(?<!\n)\n(?!\n)")
_BREAKS = re.compile(r"\n+")
_OPENING = r'“|(?<![^\s(\[—])"(?=\S)|(?<=--)"(?=\w)'
_PAIRS = [re.compile(rf'(?P<opens>{_OPENING})|["”]'), re.compile(r"(?P<opens>\()|\)")]
_SLIPS = re.compile(
    r"""[ ][ ,;:!?)”\n] | [ ]\.(?![.\d]) | [(“][ ] | \n[ ,.;:!?] | \n{3}  # stray white space
    | [,;:][,.;:] | \.,["”]  # marks that clash
    | [a-z]{2}[,;.!?][A-Za-z]{2}  # no space after a mark
    | [a-z]{4}\.["”]?[ ][a-z] | \n\n[a-z] | \A[\sa-z]  # no capital
    | [a-z,]\n\n  # a paragraph that stops short
    | (?i:\b(\w+)[ ]\1\b | \b(\w{4,})\W+(?:\w+\W+){0,3}\2\b)  # a word again, too soon
    """,
    re.VERBOSE,
)
_CLOSED = re.compile(r"[.!?…。！？][\"'”’)*_]*\s*\Z")  # noqa: RUF001


class Gap:
    """`left` and `right` have plain line ends, single spaces, and each paragraph on one line."""

    def __init__(self, left: str, right: str) -> None:
        left, right = left[-REACH:], right[:REACH]
        self.line_end = next((end for end in ("\r\n", "\n", "\r") if end in left + right), "\n")
        sides = [normalize("NFC", re.sub(r"\r\n?", "\n", side.replace("\ufeff", ""))) for side in (left, right)]
        sides = [re.sub(r"[^\S\n]*\n[^\S\n]*", "\n", side) for side in sides]
        if wrapping_width(f"{left} {right}".splitlines()):
            sides = [_SOFT_BREAK.sub(" ", side) for side in sides]
        left, right = (re.sub(r"\n{3,}", "\n\n", re.sub(r"[ \t\xa0]+", " ", side)) for side in sides)
        self.left, self.right = left.lstrip(), right.rstrip()

    def dressed(self, text: str) -> str:
        """With the writer's own line ends."""
        return text.replace("\n", self.line_end)

    def flaws(self, text: str) -> int:
        """Slips of spacing and capitals in and at the edges of `text`, and quotes or brackets left unpaired."""
        before = self.left[-40:]
        passage, end = before + text + self.right[:40], len(before) + len(text)
        slips = sum(slip.end() > len(before) and slip.start() < end for slip in _SLIPS.finditer(passage))
        unfinished = not self.right and not _CLOSED.search(text)
        breaks = {run[0] for run in _BREAKS.finditer(passage) if run.end() > len(before) and run.start() < end}
        breaks_otherwise = bool(breaks - self._breaks)
        return slips + unfinished + breaks_otherwise + self.unpaired(text)

    def copies(self, text: str) -> bool:
        return not self._runs.isdisjoint(runs_of(text, COPIED_WORDS))

    def anticipates(self, text: str) -> bool:
        """Whether `text` has a phrase that the first words after the gap then say again."""
        return not self._coming.isdisjoint(runs_of(text, _PHRASE_WORDS))

    def whole_words(self, text: str, reach: int) -> str:
        """The words that begin in the first `reach` characters of `text`, and lie wholly inside the gap."""
        before = self.left[-1:]
        found, end = WORD.finditer(before + text + self.right[:1]), len(before) + len(text)
        return " ".join(word[0] for word in found if 0 <= word.start() - len(before) < reach and word.end() <= end)

    def unpaired(self, text: str) -> int:
        """Quotation marks and brackets that open twice, close twice, or are open at the end of a paragraph."""
        before, after = self.left.rpartition("\n")[2], self.right.partition("\n")[0]
        count, passage = 0, before + text + after
        for pair in _PAIRS:
            # A context that was cut inside a quotation doesn't show where that began.
            is_open = False if "\n" in self.left or self.left[:1].isupper() or not self.left else None
            for mark in re.finditer(rf"{pair.pattern}|\n", passage):
                opens, counts = bool(mark["opens"]), mark.start() >= len(before)
                count += counts and (bool(is_open) if mark[0] == "\n" else is_open == opens)
                is_open = opens
                if mark.start() >= len(before) + len(text):
                    break
            else:
                count += bool(is_open) and ("\n" in self.right or not self.right or bool(_CLOSED.search(after)))
        return count

    @cached_property
    def _breaks(self) -> set[str]:
        return set(_BREAKS.findall(f"{self.left} {self.right}"))

    @cached_property
    def _coming(self) -> set[tuple[str, ...]]:
        runs = runs_of(" ".join(words_of(self.right)[:_COMING_WORDS]), _PHRASE_WORDS)
        return {run for run in runs if sum(len(word) > _SMALL_WORD for word in run) > 1}

    @cached_property
    def _runs(self) -> set[tuple[str, ...]]:
        return runs_of(self.left, COPIED_WORDS) | runs_of(self.right, COPIED_WORDS)


def words_of(text: str) -> list[str]:
    return list(WORD.findall(text.lower().replace("’", "'")))


def runs_of(text: str, length: int) -> set[tuple[str, ...]]:
    words = words_of(text)
    return {tuple(words[start : start + length]) for start in range(len(words) - length + 1)}
