"""The rows of a table, whatever its format."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from typica.corpus.chat import Messages, as_messages
from typica.errors import InputError

MOST_RECORDS = 2_000_000


class NoSuchColumnError(InputError):
    """A table holds something else than was looked for."""


@lru_cache(4096)
def column_key(name: str) -> str:
    """Names are the same in any letter case, and with any marks between their words."""
    return re.sub(r"[\s_-]+", "_", name.strip().lower())


class Record(NamedTuple):
    place: str  # the words that begin a message about it
    fields: dict[str, object]  # by `column_key`

    def text(self, column: str) -> str:
        """Empty where the cell is."""
        value = self.fields.get(column)
        if value is None or value != value:  # pandas marks a gap with NaN
            return ""
        if not isinstance(value, str | int | float):
            raise InputError(f"{self.place} has {_excerpt(value)} as its {column}; give text.")
        return str(value)

    def text_or_messages(self, column: str) -> str | Messages:
        value = self.fields.get(column)
        if isinstance(value, str) and column in CONVERSATIONS and value.lstrip().startswith("["):  # JSON in a cell
            try:
                value = json.loads(value)
            except (RecursionError, ValueError) as error:
                raise InputError(f"{self.place} has {column} that are not JSON; mend or remove it.") from error
        if not isinstance(value, list | tuple):
            return self.text(column)
        if (messages := as_messages(value)) is None:
            raise InputError(
                f"{self.place} has {_excerpt(value)} as its {column}; give text, or messages with a role and a content."
            )
        return messages


CONVERSATIONS = ("messages", "conversations", "conversation")


@dataclass(frozen=True)
class Table:
    name: str
    records: list[Record]
    columns: list[str]

    @classmethod
    def of(cls, name: str, rows: Iterable[tuple[str, object]]) -> "Table":
        """Each row has a place and is a mapping, a text or a conversation."""
        records: list[Record] = []
        for place, row in rows:
            if len(records) == MOST_RECORDS:
                raise InputError(f"{name} has more than {MOST_RECORDS:,} rows; use a part of it.")
            records.append(Record(place, _fields(place, row)))
        return cls(name, records, list({column: None for record in records for column in record.fields}))

    def named(self, name: str) -> str:
        """The column that the user named."""
        if column_key(name) not in self.columns:
            raise self.lacks(f"no column named {name!r}", "check the spelling")
        return column_key(name)

    def first_of(self, usual: Iterable[str]) -> str | None:
        return next((column for column in usual if column in self.columns), None)

    def lacks(self, what: str, mend: str) -> NoSuchColumnError:
        has = ", ".join(f"{column!r:.40}" for column in self.columns[:12]) or "none"
        return NoSuchColumnError(f"{self.name} has {what} (it has {has}); {mend}.")


def _fields(place: str, row: object) -> dict[str, object]:
    if isinstance(row, Mapping):
        fields = {column_key(str(name)): value for name, value in row.items()}
        if len(fields) < len(row):
            raise InputError(f"{place} has two fields whose names differ only in case or spacing; rename one.")
        return fields
    if isinstance(row, str) or row is None:
        return {"text": row}
    if as_messages(row) is None:
        raise NoSuchColumnError(f"{place} is {_excerpt(row)}; give text, or a record with named fields.")
    return {"messages": row}


def _excerpt(value: object) -> str:
    return json.dumps(value, default=str, skipkeys=True)[:40]
