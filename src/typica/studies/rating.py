"""All that a rater's link can read and write. Nothing here tells which system wrote a text, or what is a check."""

import json
import sqlite3
import time
from typing import Any

from typica.database import MissingError
from typica.errors import InputError
from typica.studies.forms import Form


def booklet(connection: sqlite3.Connection, secret: str) -> dict[str, Any]:
    rater, form = _rater(connection, secret)
    rows = connection.execute(
        """SELECT content, swapped, answer FROM assignments JOIN tasks ON task = id
        WHERE rater = ? AND position IS NOT NULL ORDER BY position""",
        (rater,),
    )
    tasks = []
    for content, swapped, answer in rows:
        task = json.loads(content)
        shown = {"before": task["before"], "texts": task["texts"][:: -1 if swapped else 1], "after": task["after"]}
        tasks.append(shown | {"answer": answer and _mirrored(json.loads(answer), swapped)})
    return {"form": form, "tasks": tasks}


def record(connection: sqlite3.Connection, secret: str, position: int, levels: list[int]) -> None:
    rater, form = _rater(connection, secret)
    sizes = [len(question["levels"]) for question in form["questions"]]
    if len(levels) != len(sizes) or not all(1 <= level <= size for level, size in zip(levels, sizes, strict=True)):
        raise InputError(f"An answer is one level from 1 to {sizes[0]} for each of {len(sizes)} questions.")
    query = "SELECT task, swapped FROM assignments WHERE rater = ? AND position = ?"
    if (found := connection.execute(query, (rater, position)).fetchone()) is None:
        raise MissingError("You have no such task; load the page again.")
    connection.execute(
        "UPDATE assignments SET answer = ?, answered = ? WHERE rater = ? AND task = ?",
        (json.dumps(_mirrored(levels, found["swapped"])), time.time(), rater, found["task"]),
    )


def _mirrored(levels: list[int], swapped: bool) -> list[int]:
    return [3 - level for level in levels] if swapped else levels


def _rater(connection: sqlite3.Connection, secret: str) -> tuple[int, Form]:
    query = "SELECT raters.id, form FROM raters JOIN studies ON study = studies.id WHERE secret = ?"
    if (found := connection.execute(query, (secret,)).fetchone()) is None:
        raise MissingError("This link leads to no study; check that you have all of it, or ask for a new one.")
    return found["id"], json.loads(found["form"])
