"""How a translation came about, in the tokens' own words."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby, pairwise
from typing import Any

from typica.models.codec import Codec
from typica.translation.translator import Piece


def traced(codec: Codec, piece: Piece) -> dict[str, Any]:
    def words(tokens: Sequence[int]) -> list[str]:
        return [codec.decode([token]) for token in tokens]

    trace = piece.trace or {}
    passes = {"passes": [*map(words, trace["passes"])]} if "passes" in trace else {}
    return {"source": words(codec.plain_tokens(piece.source)), "tokens": words(piece.tokens), **trace, **passes}


def as_lines(trace: dict[str, Any]) -> Iterator[str]:
    return _by_pass(trace["passes"]) if "passes" in trace else _by_fertility(trace)


def _by_pass(passes: list[list[str]]) -> Iterator[str]:
    """A line for each pass, with brackets around the tokens that it changed."""
    for number, (before, after) in enumerate(pairwise([passes[0], *passes]), 1):
        line = ""
        for is_changed, run in groupby(zip(before, after, strict=True), lambda pair: pair[0] != pair[1]):
            text = "".join(token for _, token in run)
            line += f"{' ' * text.startswith(' ')}[{text.removeprefix(' ')}]" if is_changed else text
        yield f"  {number:{len(str(len(passes)))}}  {line.strip()}"


def _by_fertility(trace: dict[str, Any]) -> Iterator[str]:
    """A line for each source token: its fertility, and the tokens that stand where it was copied."""
    width = max(len(word.strip()) for word in trace["source"])
    spans = pairwise(accumulate(trace["fertilities"], initial=0))
    for word, (start, end) in zip(trace["source"], spans, strict=True):
        written = "·".join(trace["tokens"][start:end]).replace("· ", " ").strip()
        yield f"  {word.strip():{width}}  {end - start}  {written}".rstrip()
