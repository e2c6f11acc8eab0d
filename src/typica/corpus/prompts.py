"""A file of prompts: one on each line, or a table."""

from pathlib import Path
from typing import NamedTuple

from typica.corpus.chat import Messages
from typica.corpus.files import name_of, suffix_of
from typica.corpus.prose import read_document
from typica.corpus.records import CONVERSATIONS
from typica.corpus.skips import Skips
from typica.corpus.tables import TABLES, read_table
from typica.errors import InputError

_COLUMNS = ("prompt", *CONVERSATIONS, "text")


class Entry(NamedTuple):
    place: str  # the words that begin a message about it
    prompt: str | Messages


def read_prompts(path: Path) -> list[Entry]:
    """The prompts in order. Blank lines are skipped, and a line of plain text loses its outer spaces."""
    if suffix_of(path) in TABLES:
        entries = _from_table(path)
    else:
        lines = enumerate(map(str.strip, read_document(path).split("\n")), 1)
        entries = [Entry(f"Line {number} of {name_of(path)}", line) for number, line in lines if line]
    if not entries:
        raise InputError(f"There is no prompt in {name_of(path)}; write one on each line.")
    return entries


def _from_table(path: Path) -> list[Entry]:
    table, entries, skips = read_table(path, _COLUMNS), [], Skips()
    if table.records and not table.first_of(_COLUMNS):
        raise table.lacks("no column named prompt, messages or text", "rename one")
    for record in table.records:
        column = next((column for column in _COLUMNS if column in record.fields), "")
        if prompt := record.text_or_messages(column):
            entries.append(Entry(record.place, prompt))
        else:
            skips.add("no prompt", record.place)
    skips.announce()
    return entries
