"""A teacher's translations of the training sentences, kept as they come."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

from typica.errors import InputError
from typica.storage import append_lines, appended_lines
from typica.translation.translator import Translator, text_of

_KEPT_EVERY = 512  # sentences


def distilled(
    teacher: Callable[[], Translator], sources: Sequence[str], file: Path, progress: Callable[[float, float], None]
) -> dict[str, str]:
    """By source. The teacher is asked for only if something is lacking."""
    done = _stored(file)
    lacking = [source for source in dict.fromkeys(sources) if source not in done]
    translator = teacher() if lacking else None
    for start in range(0, len(lacking), _KEPT_EVERY):
        assert translator
        progress(start, len(lacking))
        batch = lacking[start : start + _KEPT_EVERY]
        fresh = dict(zip(batch, map(text_of, translator.lines(batch)), strict=True))
        append_lines(file, (json.dumps({"source": source, "text": text}) for source, text in fresh.items()))
        done |= fresh
    return done


def _stored(file: Path) -> dict[str, str]:
    try:
        return {record["source"]: record["text"] for record in map(json.loads, appended_lines(file))}
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{file} is damaged; delete it, and it is made again.") from error
