"""How a second model reads a fill, and the text after it."""

from collections.abc import Iterator, Sequence
from os.path import commonprefix

from typica.decoding.branches import read_branches
from typica.decoding.results import Scored
from typica.evaluation.gaps.spans import Span
from typica.models.model import Model

JOIN_TOKENS = 10
_UNSETTLED = 3  # tokens at the end of a left context, which a fill may merge with


def judged(judge: Model, spans: Sequence[Span], fills: Sequence[tuple[int, str]]) -> Iterator[tuple[Scored, float]]:
    """For each fill, which names its span: its own tokens, and the log-probability of the ten after the gap.

    Those ten are the author's passage's, so they are the same after every fill.
    """
    codec, joins = judge.codec, []
    for left, text, right, _ in spans:
        context = codec.context(left + text, chat=False)
        joins.append(codec.continuation(left + text, right, context, chat=False)[:JOIN_TOKENS])
    lefts = [codec.context(span.left, chat=False) for span in spans]
    shared = [left._replace(tokens=left.tokens[: max(len(left.tokens) - _UNSETTLED, 1)]) for left in lefts]
    branches, starts = [], []
    for at, text in fills:
        tokens, read = codec.context(spans[at].left + text, chat=False).tokens, len(shared[at].tokens)
        branches.append((at, tokens[read:] + joins[at]))
        starts.append(max(len(commonprefix([tokens, lefts[at].tokens])) - read, 0))  # noqa: RUF071 (no paths)
    for (at, _), start, scored in zip(fills, starts, read_branches(judge, shared, branches), strict=True):
        own = slice(start, len(scored.token_ids) - len(joins[at]))
        fill = Scored(scored.token_ids[own], scored.surprisals[own], scored.entropies[own])
        yield fill, -sum(scored.surprisals[own.stop :])
