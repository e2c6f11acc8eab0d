"""`translate`."""

import logging
from collections.abc import Iterable, Sequence

from typica.decoding.arguments import as_texts
from typica.models.model import Model
from typica.translation.parallel import Options
from typica.translation.translator import BATCH_SIZE, Translator, text_of

_NAMED = 5  # lines, in a warning


def translate(
    model: Model,
    sentences: str | Iterable[str],
    *,
    strategy: str | None = None,
    decode: str | None = None,
    samples: int | None = None,
    teacher: Model | None = None,
    template: str | None = None,
    batch_size: int = BATCH_SIZE,
    seed: int = 0,
) -> list[str]:
    """One translation for each sentence, an empty one too. What is too long is cut at its sentences, with a warning.

    An autoregressive model takes a `strategy`, by default "beam:4". A fertility model takes `decode`: "argmax",
    "average", or "npd", in which its teacher, or the given `teacher`, chooses among `samples`. `template` holds
    "{prompt}" and the words that a model such as T5 needs around it.
    """
    translator = Translator(model, strategy, Options(decode, samples), teacher, template, seed)
    lines = list(translator.lines(as_texts("sentences", sentences), batch_size))
    report_long([number for number, pieces in enumerate(lines, 1) if len(pieces) > 1], translator)
    return [*map(text_of, lines)]


def report_long(numbers: Sequence[int], translator: Translator) -> None:
    if numbers:
        named = ", ".join(map(str, numbers[:_NAMED])) + f" and {len(numbers) - _NAMED:,} more" * (len(numbers) > _NAMED)
        logging.getLogger("typica").warning(
            "Translated in pieces, since %s takes %d tokens at once: line%s %s.",
            *(translator.model.name, translator.longest, "s" * (len(numbers) > 1), named),
        )
