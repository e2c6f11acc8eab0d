"""Spans of human text, each with its two contexts."""

import random
import re
from dataclasses import replace
from typing import NamedTuple

from typica.corpus.examples import Corpus
from typica.errors import InputError
from typica.evaluation.passages import FEWEST_PASSAGES, draw_passages
from typica.evaluation.task import Task
from typica.infilling.order import DEFAULT_LENGTH
from typica.models.model import Model

_WORD_END = re.compile(r"(?<=\S)(?=\s)|(?<=\w)(?=[,.;:!?][\s\"'”’])|(?<=[\u3000-\u9fff])")


class Span(NamedTuple):
    left: str
    text: str
    right: str
    group: str


def draw_spans(judge: Model, corpus: Corpus, context: int, limit: int, seed: int) -> tuple[list[Span], list[str]]:
    """In the judge's tokens. Spans end where words do, so that every tokenizer has a boundary there."""
    shortest, longest = DEFAULT_LENGTH
    documents = replace(corpus, examples=[example._replace(prompt=None) for example in corpus.examples])
    task = Task(replies=False, chat=False, new_tokens=longest + context, prompt_tokens=context)
    try:
        passages, notes = draw_passages(judge, documents, task, limit=limit, seed=seed, template=None)
    except InputError as error:
        raise InputError(
            f"{corpus.name} gives fewer than {FEWEST_PASSAGES} passages of {longest + 2 * context} tokens; "
            "give more text, or lower --prompt-tokens."
        ) from error
    spans, draws = [], random.Random(seed)
    for left, following, _, group in passages:
        text = opening(judge, following, draws.randint(shortest, longest), shortest)
        spans.append(Span(str(left), text, opening(judge, following[len(text) :], context), group))
    return spans, notes


def opening(model: Model, text: str, tokens: int, least: int = 1) -> str:
    """Up to the last word that ends within `tokens`, unless that leaves fewer than `least`."""
    ends = [found.start() for found in _WORD_END.finditer(text)]
    sizes = {end: len(model.codec.plain_tokens(text[:end])) for end in ends[: tokens + 1]}
    enough = [end for end, size in sizes.items() if size >= least]
    cut = len(model.codec.decode(model.codec.plain_tokens(text)[:tokens]))  # for a text with no such word
    return text[: max((end for end in enough if sizes[end] <= tokens), default=min(enough, default=cut))]
