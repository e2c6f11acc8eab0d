"""Studies in the database."""

import json
import re
import secrets
import sqlite3
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from typica.corpus.files import suffix_of
from typica.corpus.tables import TABLES
from typica.database import MissingError
from typica.errors import InputError
from typica.studies.forms import Design, Form
from typica.studies.tasks import Assignment, Task

Answer = list[int | None]  # a level for each question, in the task's own order of texts
_NAME = re.compile(r"\w[\w .+-]{0,79}")


class Rating(NamedTuple):
    rater: str
    task: int  # a place in the study's tasks
    answer: Answer


class Rater(NamedTuple):
    name: str
    secret: str | None  # of the link; none for a rater from a file
    done: int
    tasks: int


@dataclass(frozen=True)
class Study:
    name: str
    design: Design
    source: str
    systems: list[str]  # in A/B, the first is the baseline
    form: Form
    tasks: list[Task]
    codes: list[str] = field(default_factory=list)  # by which files name the tasks
    ratings: list[Rating] = field(default_factory=list)


def free_name(connection: sqlite3.Connection, name: str | None, default: str) -> str:
    def is_taken(own: str) -> bool:
        return bool(connection.execute("SELECT 1 FROM studies WHERE name = ?", (own,)).fetchone())

    if name is None:
        stem = "-".join(re.findall(r"\w+", default))[:70] or "study"
        return next(own for count in range(1, 10**6) if not is_taken(own := f"{stem}-{count}".removesuffix("-1")))
    if not _NAME.fullmatch(name) or suffix_of(Path(name)) in TABLES:
        raise InputError("A study's name has 1 to 80 letters, digits, spaces, dots and dashes, and is no file's name.")
    if is_taken(name):
        raise InputError(f"There is a study named {name} already; give another name.")
    return name


def add(connection: sqlite3.Connection, study: Study, hands: Sequence[Sequence[Assignment]]) -> None:
    """With a private link for each hand of tasks."""
    fields = free_name(connection, study.name, ""), time.time(), study.design, study.source
    own = connection.execute(
        "INSERT INTO studies (name, created, design, source, systems, form) VALUES (?, ?, ?, ?, ?, ?)",
        (*fields, json.dumps(study.systems), json.dumps(study.form)),
    ).lastrowid
    # A code begins with a letter, or a spreadsheet might take it for a number.
    contents = ((own, f"t{secrets.token_hex(7)}", json.dumps(asdict(task))) for task in study.tasks)
    connection.executemany("INSERT INTO tasks (study, code, content) VALUES (?, ?, ?)", contents)
    tasks = _task_ids(connection, own)
    for number, hand in enumerate(hands, 1):
        rater = connection.execute(
            "INSERT INTO raters (study, name, secret) VALUES (?, ?, ?)", (own, f"rater-{number}", secrets.token_hex(16))
        ).lastrowid
        connection.executemany(
            "INSERT INTO assignments (rater, task, position, swapped) VALUES (?, ?, ?, ?)",
            ((rater, tasks[task], position, swapped) for position, (task, swapped) in enumerate(hand)),
        )


def add_ratings(connection: sqlite3.Connection, name: str, ratings: Sequence[Rating]) -> None:
    own = _row(connection, name)["id"]
    tasks = _task_ids(connection, own)
    names = dict.fromkeys((own, rating.rater) for rating in ratings)
    connection.executemany("INSERT OR IGNORE INTO raters (study, name) VALUES (?, ?)", names)
    known = dict(connection.execute("SELECT name, id FROM raters WHERE study = ?", (own,)).fetchall())
    connection.executemany(
        """INSERT INTO assignments (rater, task, answer, answered) VALUES (?, ?, ?, ?)
        ON CONFLICT (rater, task) DO UPDATE SET answer = excluded.answer, answered = excluded.answered""",
        ((known[rater], tasks[task], json.dumps(answer), time.time()) for rater, task, answer in ratings),
    )


def remove_ratings(connection: sqlite3.Connection, name: str, ratings: Sequence[Rating]) -> None:
    own = _row(connection, name)["id"]
    tasks = _task_ids(connection, own)
    connection.executemany(
        """UPDATE assignments SET answer = NULL
        WHERE task = ? AND rater = (SELECT id FROM raters WHERE study = ? AND name = ?)""",
        ((tasks[task], own, rater) for rater, task, _ in ratings),
    )


def read(connection: sqlite3.Connection, name: str) -> Study:
    row = _row(connection, name)
    stored = connection.execute("SELECT * FROM tasks WHERE study = ? ORDER BY id", (row["id"],)).fetchall()
    places = {task["id"]: place for place, task in enumerate(stored)}
    answers = connection.execute(
        """SELECT name, task, answer FROM raters JOIN assignments ON rater = id
        WHERE study = ? AND answer IS NOT NULL ORDER BY id, task""",
        (row["id"],),
    )
    return Study(
        name=row["name"],
        design=row["design"],
        source=row["source"],
        systems=json.loads(row["systems"]),
        form=json.loads(row["form"]),
        tasks=[Task(**json.loads(task["content"])) for task in stored],
        codes=[task["code"] for task in stored],
        ratings=[Rating(rater, places[task], json.loads(answer)) for rater, task, answer in answers],
    )


def raters(connection: sqlite3.Connection, name: str) -> list[Rater]:
    rows = connection.execute(
        """SELECT name, secret, count(answer), count(task) FROM raters LEFT JOIN assignments ON rater = id
        WHERE study = ? GROUP BY id ORDER BY id""",
        (_row(connection, name)["id"],),
    )
    return [Rater(*row) for row in rows]


def listed(connection: sqlite3.Connection) -> list[dict[str, Any]]:
    rows = connection.execute(
        """SELECT studies.name, design, source, created, count(DISTINCT rater) AS raters, count(answer) AS done,
            count(task) AS tasks
        FROM studies LEFT JOIN raters ON study = studies.id LEFT JOIN assignments ON rater = raters.id
        GROUP BY studies.id ORDER BY studies.id DESC"""
    )
    return [dict(row) for row in rows]


def study_with(connection: sqlite3.Connection, code: str) -> str | None:
    query = "SELECT name FROM tasks JOIN studies ON study = studies.id WHERE code = ?"
    return next((row["name"] for row in connection.execute(query, (code,))), None)


def delete(connection: sqlite3.Connection, name: str) -> None:
    connection.execute("DELETE FROM studies WHERE id = ?", (_row(connection, name)["id"],))


def _row(connection: sqlite3.Connection, name: str) -> sqlite3.Row:
    safe = name.encode(errors="replace").decode()
    row: sqlite3.Row | None = connection.execute("SELECT * FROM studies WHERE name = ?", (safe,)).fetchone()
    if row is None:
        names = ", ".join(
            own["name"] for own in connection.execute("SELECT name FROM studies ORDER BY id DESC LIMIT 10")
        )
        mend = f"choose from {names}" if names else "make one with 'typica study create'"
        raise MissingError(f"There is no study named {name!r:.90}; {mend}.")
    return row


def _task_ids(connection: sqlite3.Connection, study: int | None) -> list[int]:
    return [row[0] for row in connection.execute("SELECT id FROM tasks WHERE study = ? ORDER BY id", (study,))]
