"""A book or a document as its author's paragraphs."""

import re
from itertools import pairwise
from pathlib import Path

from typica.corpus.files import read_bytes, read_text, suffix_of
from typica.corpus.word import WordFile

_GUTENBERG_START = re.compile(
    r"^(\*{3} ?START OF TH(E|IS) PROJECT GUTENBERG[^*]{0,300}\*{3}|\*END.THE SMALL PRINT).*", re.M
)
_GUTENBERG_END = re.compile(r"^[ *]{0,9}End of (th(e|is) )?Project Gutenberg", re.M | re.I)
_GUTENBERG_CREDITS = re.compile(r"\A\s*(?:Produced by|(?:This )?E-?text (?:was )?prepared by)(?:.+\n)+", re.I)
_GUTENBERG_NOTE = re.compile(r"Project\sGutenberg|gutenberg\.(org|net)", re.I)
_ILLUSTRATION = re.compile(r"\[Illustration[^\]]{0,1000}\]")
_WRAPPED_AT = range(40, 133)  # columns


def read_document(path: Path) -> str:
    """The text as it was typed. A Word file's paragraphs are parted by blank lines."""
    return WordFile(read_bytes(path), path).text() if suffix_of(path) == ".docx" else read_text(path)


def read_prose(path: Path) -> str:
    """The text without Project Gutenberg's wrapping, and with each paragraph on one line."""
    lines = [line.rstrip() for line in _without_gutenberg(read_document(path)).split("\n")]
    width = wrapping_width(lines)
    return re.sub(r"\n{3,}", "\n\n", _unwrapped(lines, width) if width else "\n".join(lines)).strip()


def _without_gutenberg(text: str) -> str:
    start = _GUTENBERG_START.search(text, 0, 30_000)
    if start is None:
        return text
    end = _GUTENBERG_END.search(text, start.end())
    book = _GUTENBERG_CREDITS.sub("", text[start.end() : end.start() if end else None])
    paragraphs = _ILLUSTRATION.sub("", book).split("\n\n")
    return "\n\n".join(paragraph for paragraph in paragraphs if not _GUTENBERG_NOTE.search(paragraph))


def wrapping_width(lines: list[str]) -> int | None:
    """In hard-wrapped text, most lines that another follows are nearly full, and stop inside a sentence."""
    followed = [line for line, following in pairwise(lines) if line and following]
    if not followed:
        return None
    width = sorted(map(len, followed))[len(followed) * 9 // 10]
    broken = sum(len(line) > 0.75 * width and line.rstrip("\"'”’)")[-1:] not in ".!?" for line in followed)
    return width if width in _WRAPPED_AT and broken > len(followed) / 2 else None


def _unwrapped(lines: list[str], width: int) -> str:
    """A break stays after a short line, as in verse, and before a line that is indented further."""
    parts = []
    for line, following in pairwise([*lines, ""]):
        is_full = len(line) + len(following.lstrip().partition(" ")[0]) > 0.7 * width
        indents = _indent(following) > _indent(line)
        parts += [" ".join(line.split()), " " if line and following and is_full and not indents else "\n"]
    return "".join(parts)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
