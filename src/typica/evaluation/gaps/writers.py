"""The rows of an infilling comparison: each a way to fill the same gaps."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from typica.decoding.generation import generate
from typica.defaults import DEFAULT_STRATEGY
from typica.evaluation.folder import plain_key
from typica.evaluation.gaps.spans import Span, opening
from typica.infilling.infill import NoFillError, infill
from typica.infilling.order import DEFAULT_LENGTH, Order, make_order
from typica.infilling.trained import stages
from typica.infilling.trained.script import LONGEST, SHORTEST
from typica.models.model import Model
from typica.reports.results import HUMAN

LEFT_ONLY, STOCK = "left only", "stock infill"
PAPER_ROWS = {
    "BASE beam:10": stages.Method("base", "beam:10"),
    "BASE top-k:10": stages.Method("base", "top-k:10"),
    "BASE pure": stages.Method("base", "pure"),
    "HIER-max": stages.Method("hier-max", "beam:10"),
    "HIER-3": stages.Method("hier-3", "beam:10"),
}


class Writer(NamedTuple):
    name: str
    write: Callable[[Sequence[Span]], list[str]]
    read: Callable[[Sequence[Span]], list[list[float]]] | None = None  # its surprisals of the author's spans

    @property
    def key(self) -> str:
        return plain_key(self.name)


def writers(stock: Model | None, infiller: Model | None, seed: int) -> list[Writer]:
    rows = [Writer(HUMAN, lambda spans: [span.text for span in spans])]
    if stock:
        rows += [Writer(LEFT_ONLY, partial(_continued, stock, seed)), Writer(STOCK, partial(_infilled, stock, seed))]
    if infiller:
        for name, method in PAPER_ROWS.items():
            settings = infiller, method, seed
            rows.append(Writer(name, partial(_as_in_paper, *settings), partial(_surprisals, *settings)))
    return rows


def _length(model: Model, span: Span) -> int:
    return len(model.codec.plain_tokens(span.text))


def _order(model: Model, seed: int, span: Span) -> Order:
    return make_order(model, span.left, span.right, length=_length(model, span), seed=seed)


def _continued(model: Model, seed: int, spans: Sequence[Span]) -> list[str]:
    size = DEFAULT_LENGTH[1] + 6  # enough to see a word end, also in a finer tokenizer than the judge's
    prompts = [span.left for span in spans]
    texts = generate(model, prompts, DEFAULT_STRATEGY, max_new_tokens=size, min_new_tokens=size, seed=seed)
    return [opening(model, own.text, _length(model, span)) for own, span in zip(texts, spans, strict=True)]


def _infilled(model: Model, seed: int, spans: Sequence[Span]) -> list[str]:
    texts = [""] * len(spans)
    for at, span in enumerate(spans):
        with suppress(NoFillError):
            texts[at] = infill(model, span.left, span.right, n=1, seed=seed)[0].text
    return texts


def _as_in_paper(model: Model, method: stages.Method, seed: int, spans: Sequence[Span]) -> list[str]:
    """One draw, with nothing but the length bin to say where it ends."""
    orders = [_order(model, seed, span) for span in spans]
    written = stages.write(method, orders, [0] * len(orders), (SHORTEST, LONGEST))
    return [own.span.text for own in written]


def _surprisals(model: Model, method: stages.Method, seed: int, spans: Sequence[Span]) -> list[list[float]]:
    return stages.surprisals(method, [_order(model, seed, span) for span in spans], [span.text for span in spans])
