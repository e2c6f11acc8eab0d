"""Cut a line that is too long for a translator."""

import re
from collections.abc import Callable, Iterator

_SENTENCE_END = re.compile(r"(?<=[.!?…])\s+|(?<=[.!?…][\"'”’»)])\s+|(?<=[。！？])")  # noqa: RUF001
_PAUSES = re.compile(r"(?<=[,;:])\s+"), re.compile(r"\s+")


def pieces_of(line: str, size: Callable[[str], int], most: int, level: int = 0) -> Iterator[str]:
    """Whole if it has at most `most` tokens; or else its sentences, and the halves of those that are still too long."""
    if not line or size(line) <= most or len(line) == 1:
        yield from filter(None, [line])
    elif level == 0:
        for sentence in _SENTENCE_END.split(line):
            yield from pieces_of(sentence, size, most, 1)
    else:
        middle = len(line) // 2
        cuts = ([found.span() for found in own.finditer(line, middle // 2, middle + middle // 2)] for own in _PAUSES)
        end, start = min(next(filter(None, cuts), [(middle, middle)]), key=lambda cut: abs(cut[0] - middle))
        for half in (line[:end], line[start:]):
            yield from pieces_of(half.strip(), size, most, 1)
