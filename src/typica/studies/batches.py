"""Read answers from a spreadsheet, or from a crowd platform's batch with several tasks in a row."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from typica.corpus.records import Record, column_key
from typica.corpus.tables import read_table
from typica.errors import InputError
from typica.studies.forms import CRITERIA, Question

_RATERS = ("rater", "workerid", "worker_id", "participant_id", "prolific_pid", "annotator")
_KNOWN = ("task", "task_1", "input.task", "input.task_1", "input.out0", *_RATERS, *CRITERIA, "choice", "typicality")
_COLUMN = re.compile(r"(?:(?:input|answer)\.)?(?P<name>.*?)_?(?P<slot>\d*)", re.S)
_NUMBERED = re.compile(r"(?P<number>\d)(?:[.,]0*)?(?:\s*[-–:.,)]?\s*(?P<label>[^\W\d].*))?")
_BLANKS = ("", "na", "n/a", "nan", "null", "-", "{}")


@dataclass(frozen=True)
class Entry:
    """One rater's cells for one task. A column that is only `Answer.7` has the name ""."""

    place: str
    rater: str
    cells: dict[str, str]

    def level(self, question: Question, column: str) -> int | None:
        """From its number or its label; None where no answer was given."""
        written, labels = self.cells.get(column, "").strip(), [own["label"] for own in question["levels"]]
        keys = [*map(column_key, labels)]
        if column_key(written) in keys:
            return keys.index(column_key(written)) + 1
        if written.lower() in _BLANKS:
            return None
        found = _NUMBERED.fullmatch(written)
        level = int(found["number"]) if found else 0
        if found and 1 <= level <= len(keys) and column_key(found["label"] or keys[level - 1]) == keys[level - 1]:
            return level
        raise InputError(
            f"{self.place} has {written!r:.40} for {question['key']}; "
            f"write 1 to {len(labels)} or one of {', '.join(labels)}, or leave it empty."
        )


@dataclass(frozen=True)
class Batch:
    name: str
    entries: list[Entry]
    columns: set[str]  # without prefix and number
    rejected: int  # rows


def read_batch(path: Path, rater: str | None) -> Batch:
    """`rater` gave the answers of the rows that name nobody."""
    table = read_table(path, _KNOWN)
    slots: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for column in table.columns:
        if parts := _COLUMN.fullmatch(column):
            slots[parts["slot"]].append((parts["name"], column))
    slots = {slot: own for slot, own in slots.items() if {"task", "out"} & dict(own).keys()}
    if not slots:
        raise table.lacks("no column named task", "keep that column of the sheet from 'typica study export'")
    records = [own for own in table.records if own.text("assignmentstatus").strip().lower() != "rejected"]
    entries = [
        Entry(record.place, _rater(record) or (rater or "").strip(), _cells(record, own))
        for record in records
        for own in slots.values()
    ]
    columns = {name for own in slots.values() for name, _ in own}
    return Batch(table.name, entries, columns, len(table.records) - len(records))


def _rater(record: Record) -> str:
    name = next(filter(None, (record.text(column).strip() for column in (*_RATERS, "answer.rater"))), "")
    return re.sub(r"\A'(?=[-=+@])", "", name)  # as `as_sheet` guards it


def _cells(record: Record, columns: list[tuple[str, str]]) -> dict[str, str]:
    """A platform returns the sheet's empty answer columns beside its own, under the same names."""
    return {name: text for name, column in columns if (text := record.text(column)).strip()}
