"""Teach one model both stages, from spans cut anywhere in books."""

import random
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from typica.corpus import examples as corpus
from typica.corpus.splits import Split
from typica.errors import InputError
from typica.infilling.trained.script import CONTEXT, LONGEST, SHORTEST, Script
from typica.models.codec import plain_tokens
from typica.training.recipe import Example, Recipe
from typica.training.start import Start

_WORD_SHARE = 1 / 4  # of the examples; the others teach the span model
_SHORT_CONTEXT = 0.05  # the chance, on each side, of a gap near the end of its text
_VALIDATION_EXAMPLES = 192


class InfillerRecipe(Recipe):
    kind, learning_rate, batch_size = "infiller", 5e-4, 16

    def __init__(self, start: Start, texts: Split) -> None:
        self.module, self.tokenizer, _ = start
        self.books, held = (_Books(self.tokenizer, part) for part in (texts.training, texts.validation))
        config = self.module.generation_config
        counts = np.bincount(self.books.tokens, minlength=len(self.tokenizer)).tolist()
        self.script = Script(config.decoder_start_token_id, config.eos_token_id, len(self.tokenizer), counts)
        self.size = len(self.books.tokens) // ((SHORTEST + LONGEST) // 2)  # spans that cover the text once
        draws = random.Random(0)
        self.validation = [self._example(held, draws) for _ in range(_VALIDATION_EXAMPLES)]

    def batch(self, step: int, size: int, seed: int) -> list[Example]:
        draws = random.Random(f"{seed} {step}")
        return [self._example(self.books, draws) for _ in range(size)]

    def card(self) -> dict[str, Any]:
        return {"script": asdict(self.script)}

    def _example(self, books: "_Books", draws: random.Random) -> Example:
        left, span, right = books.cut(draws)
        rarest = self.script.rarest_first(span)
        if draws.random() < _WORD_SHARE:
            context, target = self.script.for_words(left, right, len(span)), rarest
        else:
            context, target = (
                self.script.for_span(left, right, len(span), rarest[: draws.randint(0, len(span) // 2)]),
                span,
            )
        return Example(context.source, context.tokens, [*target, self.script.end])


class _Books:
    def __init__(self, tokenizer: Any, examples: Sequence[corpus.Example]) -> None:
        books = [np.array(plain_tokens(tokenizer, example.text), np.int32) for example in examples]
        books = [book for book in books if len(book) >= SHORTEST]
        if not books:
            raise InputError(f"{examples[0].place} has no text of {SHORTEST} tokens; give whole stories or books.")
        self.tokens, self.edges = np.concatenate(books), np.cumsum([0, *map(len, books)])

    def cut(self, draws: random.Random) -> tuple[list[int], list[int], list[int]]:
        """A span with its two contexts. No boundary is respected but a book's."""
        book = int(np.searchsorted(self.edges, draws.randrange(len(self.tokens)), "right"))
        first, last = self.edges[book - 1 : book + 1].tolist()
        length = draws.randint(SHORTEST, min(LONGEST, last - first))
        start = draws.randint(first, last - length)
        before, after = (
            max(draws.randrange(-CONTEXT, CONTEXT), 0) if draws.random() < _SHORT_CONTEXT else CONTEXT for _ in "lr"
        )
        edges = max(start - before, first), start, start + length, min(start + length + after, last)
        left, span, right = (part.tolist() for part in np.split(self.tokens, edges)[1:-1])
        return left, span, right
