"""Where in a writer's text the gap is."""

import re
from itertools import islice
from typing import NamedTuple

from typica.errors import InputError

MARK = "[...]"
_MARKS = re.compile(r"\[ ?(?:\. ?\. ?\.|…) ?\]")  # word processors make an ellipsis of three dots
_ALIKE = {mark: f"[{kind}]" for kind in ("'‘’", '"“”') for mark in kind}  # noqa: RUF001
_MOST_CHARACTERS, _LISTED = 10_000, 5


class Marked(NamedTuple):
    left: str
    span: str | None  # the words to replace; None for a gap
    right: str
    end: int  # of the mark or the span, in the text


def at_mark(text: str, name: str) -> Marked:
    found = _only(_MARKS, text, name, f"the mark {MARK}", "leave one, or name words with --replace")
    if found is None:
        raise InputError(f"There is no gap in {name}; mark one with {MARK}, or name words with --replace.")
    return Marked(text[: found.start()], None, text[found.end() :], found.end())


def at_words(text: str, words: str, name: str) -> Marked:
    """Line breaks, and the kind of quotation marks, need not be typed as the text has them."""
    if not words.strip() or len(words) > _MOST_CHARACTERS:
        raise InputError(
            f"--replace takes 1 to {_MOST_CHARACTERS:,} characters of the text, not {len(words.strip()):,}."
        )
    pattern = r"\s+".join("".join(_ALIKE.get(char) or re.escape(char) for char in word) for word in words.split())
    for edges in (r"(?<!\w){}(?!\w)", "{}"):  # part of a word only if no whole words match
        if found := _only(re.compile(edges.format(pattern)), text, name, f"{words!r:.60}", "quote more of the place"):
            return Marked(text[: found.start()], found[0], text[found.end() :], found.end())
    case = re.search(pattern, text, re.I)
    mend = f"it has {' '.join(case[0].split())!r:.60}, in another letter case" if case else "copy the words exactly"
    raise InputError(f"{words!r:.60} is not in {name}; {mend}.")


def _only(pattern: re.Pattern[str], text: str, name: str, what: str, mend: str) -> re.Match[str] | None:
    found = list(islice(pattern.finditer(text), _LISTED + 1))
    if len(found) > 1:
        lines = dict.fromkeys(str(text.count("\n", 0, match.start()) + 1) for match in found[:_LISTED])
        count = len(found) if len(found) <= _LISTED else f"more than {_LISTED}"
        where = f"line{'s' * (len(lines) > 1)} {', '.join(lines)}"
        raise InputError(f"There are {count} places with {what} in {name} ({where}); {mend}.")
    return found[0] if found else None
