"""Read answers from a spreadsheet, or from a crowd platform's batch with several tasks in a row."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from typica.corpus.records import Record, Table, column_key
from typica.corpus.tables import read_table
from typica.errors import InputError
from typica.studies.forms import CRITERIA, Question

_RATERS = ("rater", "workerid", "worker_id", "participant_id", "prolific_pid", "annotator")
_ANSWERS = (*CRITERIA, "choice", "typicality")
_KNOWN = ("task", "task_1", "input.task", "input.task_1", "input.out0", "humanjudgement", *_RATERS, *_ANSWERS)
_COLUMN = re.compile(r"(?:(?:input|answer)\.)?(?P<name>.*?)_?(?P<slot>\d*)", re.S)
_NUMBERED = re.compile(r"(?P<number>\d)(?:[.,]0*)?(?:\s*[-–:.,)]?\s*(?P<label>[^\W\d].*))?")
_BLANKS = ("", "na", "n/a", "nan", "none", "null", "-", "{}")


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
    columns: set[str]  # that every task has, without prefix and number
    rejected: list[Entry]


def read_batch(path: Path, rater: str | None) -> Batch:
    """`rater` gave the answers of the rows that name nobody."""
    table = read_table(path, _KNOWN)
    slots, entries = _slots(table), dict[bool, list[Entry]]({False: [], True: []})
    for record in table.records:
        is_rejected, name = record.text("assignmentstatus").strip().lower() == "rejected", _rater(record) or rater or ""
        entries[is_rejected] += [Entry(record.place, name.strip(), _cells(record, own)) for own in slots]
    return Batch(table.name, entries[False], set.intersection(*(set(dict(own)) for own in slots)), entries[True])


def _slots(table: Table) -> list[list[tuple[str, str]]]:
    """For each task of a row, its columns, each after its name without prefix and number."""
    if "humanjudgement" in table.columns:
        raise InputError(f"{table.name} holds means, not ratings; give it to 'typica study report' as it is.")
    numbered = defaultdict(list)
    for column in table.columns:
        if parts := _COLUMN.fullmatch(column):
            numbered[parts["slot"]].append((parts["name"], column))
    slots = [own for own in numbered.values() if {"task", "out"} & dict(own).keys()]
    if not slots:
        raise table.lacks("no column named task", "keep that column of the sheet from 'typica study export'")
    strays = (column for own in numbered.values() if own not in slots for name, column in own if name in _ANSWERS)
    if stray := next(strays, None):
        raise InputError(f"{table.name} has {stray}, but no task of that number; number answers as their tasks are.")
    return slots


def _rater(record: Record) -> str:
    name = next(filter(None, (record.text(column).strip() for column in (*_RATERS, "answer.rater"))), "")
    return re.sub(r"\A'(?=[-=+@])", "", name)  # as `as_sheet` guards it


def _cells(record: Record, columns: list[tuple[str, str]]) -> dict[str, str]:
    """A platform returns the sheet's empty answer columns beside its own, under the same names."""
    return {name: text for name, column in columns if (text := record.text(column)).strip()}
