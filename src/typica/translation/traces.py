"""How a translation came about, in the tokens' own words."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any

from typica.models.codec import Codec
from typica.translation.translator import Piece


def traced(codec: Codec, piece: Piece) -> dict[str, Any]:
    def words(tokens: Sequence[int]) -> list[str]:
        return [codec.decode([token]) for token in tokens]

    return {"source": words(codec.plain_tokens(piece.source)), "tokens": words(piece.tokens), **(piece.trace or {})}


def as_lines(trace: dict[str, Any]) -> Iterator[str]:
    """A line for each source token: its fertility, and the tokens that stand where it was copied."""
    width = max(len(word.strip()) for word in trace["source"])
    spans = pairwise(accumulate(trace["fertilities"], initial=0))
    for word, (start, end) in zip(trace["source"], spans, strict=True):
        written = "·".join(trace["tokens"][start:end]).replace("· ", " ").strip()
        yield f"  {word.strip():{width}}  {end - start}  {written}".rstrip()
