"""Add a file's answers to their study: all of them, or none."""

import sqlite3
from pathlib import Path
from typing import NamedTuple

from typica.errors import InputError
from typica.studies import published, store
from typica.studies.batches import Batch, Entry
from typica.studies.store import Answer, Rating, Study


class Imported(NamedTuple):
    study: str
    added: int
    known: int  # answers that the study had already
    blank: int


def import_batch(connection: sqlite3.Connection, batch: Batch, name: str | None, *, replace: bool) -> Imported:
    """A batch in HUSE's own layout brings its texts, and becomes a study of the given `name`."""
    if "task" in batch.columns:
        study = store.read(connection, name or _study_of(connection, batch))
        places = {code: place for place, code in enumerate(study.codes)}
        tasks = [places.get(_code(entry)) for entry in batch.entries]
        columns = [question["key"] for question in study.form["questions"]]
        if not batch.columns.intersection(columns):
            raise InputError(f"{batch.name} has no column of answers; name them {', '.join(columns)}.")
    else:
        study, tasks = published.study_of(batch, store.free_name(connection, name, Path(batch.name).stem))
        store.add(connection, study, [])
        columns = [""]
    questions = list(zip(study.form["questions"], columns, strict=True))
    answers = [[entry.level(*question) for question in questions] for entry in batch.entries]
    given = [own for own in zip(batch.entries, tasks, answers, strict=True) if any(own[2])]
    if not given:
        raise InputError(f"{batch.name} holds no answers; fill in {', '.join(filter(None, columns)) or 'some'}.")
    fresh = _fresh(study, given, replace=replace)
    store.add_ratings(connection, study.name, fresh)
    return Imported(study.name, len(fresh), len(given) - len(fresh), len(answers) - len(given))


def _code(entry: Entry) -> str:
    return entry.cells.get("task", "").strip().lower()


def _study_of(connection: sqlite3.Connection, batch: Batch) -> str:
    for code in dict.fromkeys(map(_code, batch.entries[:100])):
        if name := store.study_with(connection, code):
            return name
    raise InputError(f"The tasks of {batch.name} belong to no study here; give the --data folder that has it.")


def _fresh(study: Study, given: list[tuple[Entry, int | None, Answer]], *, replace: bool) -> list[Rating]:
    known = {(rater, task): answer for rater, task, answer in study.ratings}
    fresh: dict[tuple[str, int], Answer] = {}
    for entry, task, answer in given:
        if task is None:
            raise InputError(f"{entry.place} has the task {_code(entry)!r:.40}, which {study.name} lacks; mend it.")
        if not entry.rater:
            raise InputError(f"{entry.place} names no rater; fill in a column named rater, or give --rater NAME.")
        key = entry.rater, task
        earlier = known.get(key, [None] * len(answer))
        if any(old and new and old != new for old, new in zip(earlier, answer, strict=True)):
            if study.tasks[task].expected:  # rows share checks, and one miss is a miss
                answer = earlier if set(earlier) - {None, study.tasks[task].expected} else answer
            elif not replace:
                raise InputError(
                    f"{entry.place} has another answer than {entry.rater:.40} gave to that task before; "
                    "remove one, or let the later one count with --replace."
                )
        if (merged := [new or old for old, new in zip(earlier, answer, strict=True)]) != earlier:
            known[key] = fresh[key] = merged
    return [Rating(rater, task, answer) for (rater, task), answer in fresh.items()]
