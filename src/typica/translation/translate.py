"""`translate`."""

import logging
from collections.abc import Iterable, Iterator

from typica.decoding.arguments import as_texts
from typica.models.model import Model
from typica.translation.parallel import Options
from typica.translation.translator import BATCH_SIZE, Piece, Translator, refuse_unused, text_of

_NAMED = 5  # lines, in a warning


def translate(
    model: Model,
    sentences: str | Iterable[str],
    *,
    strategy: str | None = None,
    decode: str | None = None,
    samples: int | None = None,
    passes: int | None = None,
    lengths: int | None = None,
    policy: str | None = None,
    teacher: Model | None = None,
    template: str | None = None,
    batch_size: int = BATCH_SIZE,
    seed: int | None = 0,
) -> list[str]:
    """One translation for each sentence, an empty one too. What is too long is cut at its sentences, with a warning.

    An autoregressive model takes a `strategy`, by default "beam:4". A fertility model takes `decode`: "argmax",
    "average", or "npd", in which its teacher, or the given `teacher`, chooses among `samples`. A refining model
    takes the most `passes`, and a masked one also how many `lengths` to try and the `policy` that chooses what to mask.
    `template` holds "{prompt}" and the words that a model such as T5 needs around it.
    """
    translator = Translator(model, strategy, Options(decode, samples, passes, lengths, policy), teacher, template, seed)
    refuse_unused([translator])
    return [*map(text_of, reporting(translator, translator.lines(as_texts("sentences", sentences), batch_size)))]


def reporting(translator: Translator, lines: Iterable[list[Piece]]) -> Iterator[list[Piece]]:
    """The same lines, and after the last a warning about those that were too long."""
    parted, cut = list[int](), list[int]()
    for number, pieces in enumerate(lines, 1):
        parted += [number] * (len(pieces) > 1)
        cut += [number] * any(piece.is_cut for piece in pieces)
        yield pieces
    name = translator.model.name
    _warn(f"Translated in pieces, since {name} takes {translator.longest} tokens at once", parted)
    _warn(f"Cut off, since {name} had not ended at its limit", cut)


def _warn(what: str, numbers: list[int]) -> None:
    if numbers:
        named = ", ".join(map(str, numbers[:_NAMED])) + f" and {len(numbers) - _NAMED:,} more" * (len(numbers) > _NAMED)
        logging.getLogger("typica").warning("%s: line%s %s.", what, "s" * (len(numbers) > 1), named)
