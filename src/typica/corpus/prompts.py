"""A file of prompts: one on each line, or JSON records."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from typica.corpus.files import name_of, read_text
from typica.errors import InputError

_FIELDS = ("prompt", "messages", "text")
_JSON = (".json", ".jsonl", ".ndjson")
_OTHER_FORMATS = re.compile(r"\.([ct]sv|xlsx?|od[st]|parquet|docx?|rtf|pdf|gz|zip)")
_NOT_BLANK = re.compile(r"\S")


class Entry(NamedTuple):
    place: str  # the words that begin a message about it
    prompt: str | list[dict[str, str]]


def read_prompts(path: Path) -> list[Entry]:
    """The prompts in order. Blank lines are skipped, and a line of plain text loses its outer spaces."""
    name, suffix = name_of(path), path.suffix.lower()
    if _OTHER_FORMATS.fullmatch(suffix):
        raise InputError(f"{name} is a {suffix} file; give plain text with one prompt a line, or JSON Lines.")
    text = read_text(path)
    if suffix in _JSON:
        entries = [_entry(place, record) for place, record in _records(text, name)]
    else:
        lines = enumerate(map(str.strip, text.split("\n")), 1)
        entries = [Entry(f"Line {number} of {name}", line) for number, line in lines if line]
    if not entries:
        raise InputError(f"There is no prompt in {name}; write one on each line.")
    return entries


def _records(text: str, name: str) -> Iterator[tuple[str, object]]:
    """JSON values one after another, each on one line or several. A list stands for its items."""
    decoder, end, line = json.JSONDecoder(), 0, 1
    while found := _NOT_BLANK.search(text, end):
        line += text.count("\n", end, found.start())
        try:
            value, end = decoder.raw_decode(text, found.start())
        except (RecursionError, ValueError) as error:
            cause = error.msg if isinstance(error, json.JSONDecodeError) else "too deep or too large"
            raise InputError(
                f"The record at line {line} of {name} is not JSON ({cause}); mend or remove it."
            ) from error
        if isinstance(value, list):
            yield from ((f"Item {number} of the list in {name}", item) for number, item in enumerate(value, 1))
        else:
            yield f"Line {line} of {name}", value
        line += text.count("\n", found.start(), end)


def _entry(place: str, record: object) -> Entry:
    if isinstance(record, dict):
        fields = {key.strip().lower(): value for key, value in record.items()}
        field = next((field for field in _FIELDS if field in fields), None)
        if field is None:
            has = ", ".join(map(repr, list(record)[:8])) or "none"
            raise InputError(f"{place} has no field named prompt, messages or text (it has {has}); rename one.")
        record = fields[field]
    if isinstance(record, str) and record:
        return Entry(place, record)
    if isinstance(record, list) and record and all(map(is_message, record)):
        return Entry(place, record)
    raise InputError(
        f"{place} has {json.dumps(record)[:40]} for a prompt; give text, or messages with a role and a content."
    )


def is_message(item: object) -> bool:
    return isinstance(item, Mapping) and all(isinstance(item.get(key), str) for key in ("role", "content"))
