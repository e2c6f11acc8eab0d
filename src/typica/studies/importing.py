"""Add a file's answers to their study: all of them, or none."""

import sqlite3
from pathlib import Path
from typing import NamedTuple

from typica.errors import InputError
from typica.studies import published, store
from typica.studies.batches import Batch, Entry
from typica.studies.store import Answer, Rating, Study

Given = tuple[Entry, int, Answer]  # with its task


class Imported(NamedTuple):
    study: str
    added: int
    known: int  # answers that the study had already
    blank: int
    withdrawn: int  # answers that the study had, and the file marks as rejected


def import_batch(connection: sqlite3.Connection, batch: Batch, name: str | None, *, replace: bool) -> Imported:
    """A batch in HUSE's own layout brings its texts, and becomes a study of the given `name`."""
    if "task" in batch.columns:
        study = store.read(connection, name or _study_of(connection, batch))
        places = {code: place for place, code in enumerate(study.codes)}
        tasks = [places.get(_code(entry)) for entry in batch.entries]
        columns = [question["key"] for question in study.form["questions"]]
        if lacking := next((column for column in columns if column not in batch.columns), None):
            raise InputError(f"{batch.name} lacks a column for {lacking}; give each task {', '.join(columns)}.")
    else:
        study, tasks = published.study_of(batch, store.free_name(connection, name, Path(batch.name).stem))
        store.add(connection, study, [])
        places, columns = {}, [""]
    given = _given(study, batch, tasks, columns)
    if not given and not batch.rejected:
        raise InputError(f"{batch.name} holds no answers; fill in {', '.join(filter(None, columns)) or 'some'}.")
    fresh = _fresh(study, given, replace=replace)
    store.add_ratings(connection, study.name, fresh)
    rejected = {(entry.rater, places.get(_code(entry))) for entry in batch.rejected}
    rejected -= {(entry.rater, task) for entry, task, _ in given}
    withdrawn = [rating for rating in study.ratings if rating[:2] in rejected]
    store.remove_ratings(connection, study.name, withdrawn)
    return Imported(study.name, len(fresh), len(given) - len(fresh), len(tasks) - len(given), len(withdrawn))


def _given(study: Study, batch: Batch, tasks: list[int | None], columns: list[str]) -> list[Given]:
    """The answers, and the checks that were passed over in a row with answers."""
    questions = list(zip(study.form["questions"], columns, strict=True))
    answers = [[entry.level(*question) for question in questions] for entry in batch.entries]
    worked = {entry.place for entry, answer in zip(batch.entries, answers, strict=True) if any(answer)}
    given = []
    for entry, task, answer in zip(batch.entries, tasks, answers, strict=True):
        if any(answer) or (entry.place in worked and task is not None and study.tasks[task].expected):
            if task is None:
                raise InputError(f"{entry.place} has the task {_code(entry)!r:.40}, which {study.name} lacks; mend it.")
            if not entry.rater:
                raise InputError(f"{entry.place} names no rater; fill in a column named rater, or give --rater NAME.")
            given.append((entry, task, answer))
    return given


def _code(entry: Entry) -> str:
    return entry.cells.get("task", "").strip().lower()


def _study_of(connection: sqlite3.Connection, batch: Batch) -> str:
    for code in dict.fromkeys(map(_code, [*batch.entries[:100], *batch.rejected[:100]])):
        if name := store.study_with(connection, code):
            return name
    raise InputError(f"The tasks of {batch.name} belong to no study here; give the --data folder that has it.")


def _fresh(study: Study, given: list[Given], *, replace: bool) -> list[Rating]:
    stored = {(rater, task): answer for rater, task, answer in study.ratings}
    read: dict[tuple[str, int], Answer] = {}
    for entry, task, answer in given:
        key, check = (entry.rater, task), study.tasks[task]
        earlier = read.get(key) or (None if replace and check.expected else stored.get(key))
        if earlier and check.expected:  # rows share checks, and one miss is a miss
            answer = earlier if check.is_missed_by(earlier) else answer
        elif earlier:
            if not replace and any(old and new and old != new for old, new in zip(earlier, answer, strict=True)):
                raise InputError(
                    f"{entry.place} has another answer than {entry.rater:.40} gave to that task before; "
                    "remove one, or let the later one count with --replace."
                )
            answer = [new or old for old, new in zip(earlier, answer, strict=True)]
        read[key] = answer
    return [Rating(*key, answer) for key, answer in read.items() if answer != stored.get(key)]
