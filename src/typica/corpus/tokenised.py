"""Notice and undo the tokenisation in which WritingPrompts and WikiText were released."""

import html
import re
from collections.abc import Iterable
from itertools import islice

_RULES = [
    (re.compile(pattern, re.M), replacement)
    for pattern, replacement in (
        (r"<\\?newline>", "\n"),
        (r"[ \t\xa0]+", " "),
        (r"^ | $", ""),
        (r"\A(?:\[ ?[A-Z]{2} ?\] ?)+| ?\[ ?WP ?\]\Z", ""),  # the subreddit's tags
        (r"^(?:= )+(.{1,200}?)(?: =)+$", r"\1"),  # WikiText's headings
        (r" @([-.,])@ ", r"\1"),
        (r"`` ?", '"'),
        (r"(?<=\S) ''(?=\s|$|[,.;:!?)])", '"'),
        (r"(?<!\S)'' |''", '"'),
        (r"(?<=\w) ([’]) (?=(?:s|t|d|m|ll|re|ve)\b)", r"\1"),
        (r"(?i)(?<=\S) (n['’]t|['’](?:s|t|d|m|ll|re|ve))\b(?!['’-])", r"\1"),
        (r"(?<!\S)('\w[^'\n]{0,500}) '(?!\w)", r"\1'"),
        (r"(?<=s) '(?= \w)", "'"),
        (r"(?i)\b(gon|wan) (na)\b|\b(got) (ta)\b", r"\1\2\3\4"),
        (r" ([,.;:!?%]+)(?!\w)", r"\1"),
        (r" ([)\]}”])", r"\1"),
        (r"([(\[{“]) ", r"\1"),
        (r"([$£€#]) (?=\d)", r"\1"),
        (r'(?<![^\s(\[])" ([^"\n]{1,2000}?) ?"(?!\w)', r'"\1"'),
        (r"(?<![^\s(\[\"])(\*{1,2}) ([^*\n]{1,500}?) \1(?!\w)", r"\1\2\1"),
        (r"\b(https?): //", r"\1://"),
        (r"\n{3,}", "\n\n"),
    )
]
_SIGNS = re.compile(r"\w [,.](?=\s|$)| n't\b|@-@|<\\?newline>")
_PLAIN = re.compile(r"\w[,.](?=\s|$)")
_ENTITY = re.compile(r"& ?(amp|gt|lt|nbsp|quot|#x?[0-9A-Fa-f]{2,6}) ?;")


def detokenize(text: str) -> str:
    text = _ENTITY.sub(lambda found: html.unescape(f"&{found[1]};"), text)
    for pattern, replacement in _RULES:
        text = pattern.sub(replacement, text)
    return text.strip()


def looks_tokenised(texts: Iterable[str]) -> bool:
    sample = "\n".join(text[:20_000] for text in islice(texts, 200))
    return len(_SIGNS.findall(sample)) > 2 + len(_PLAIN.findall(sample)) / 25
