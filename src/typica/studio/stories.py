"""Stories in the database, with their earlier versions."""

import secrets
import sqlite3
import time
import zlib
from typing import Any, NamedTuple

from typica.database import MissingError
from typica.errors import InputError

MOST_CHARACTERS = 5_000_000
AUTOMATIC = "Autosave"
_VERSION_EVERY = 5 * 60  # seconds of writing
_A_LARGE_CUT = 200  # characters
_LATEST_KEPT = 100  # automatic versions; of the older ones, each day keeps its last
_SUMMARY = "id, title, words, saved, archived"


class ConflictError(InputError):
    """The story has changed since the sender read it."""


class TooLargeError(InputError):
    """Past a stated limit."""


class Draft(NamedTuple):
    """A story before it is stored."""

    title: str
    text: str = ""  # with plain line feeds
    line_end: str = "\n"  # of its file, and so of an export
    source: str | None = None  # tells a file that was opened before
    notice: str = ""


class Change(NamedTuple):
    """`text` takes the place of a range, counted in UTF-16 code units as browsers count."""

    start: int
    end: int
    text: str


def add(connection: sqlite3.Connection, draft: Draft) -> int:
    """A file that was opened before, and is still the same, leads back to its story."""
    if known := connection.execute("SELECT id FROM stories WHERE source = ?", (draft.source,)).fetchone():
        connection.execute("UPDATE stories SET archived = 0 WHERE id = ?", (known["id"],))
        return int(known["id"])
    story = 1 + secrets.randbits(48)  # so that a tab left open can't take another folder's story for its own
    connection.execute(
        """INSERT INTO stories (id, title, text, line_end, source, notice, words, saved, revision, writer, archived)
        VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0, '', 0)""",
        (story, *draft, _counted(draft.text), time.time()),
    )
    keep(connection, story, draft.text, "As opened")
    return story


def listed(connection: sqlite3.Connection) -> list[dict[str, Any]]:
    return [dict(row) for row in connection.execute(f"SELECT {_SUMMARY} FROM stories ORDER BY saved DESC")]


def read(connection: sqlite3.Connection, story: int) -> dict[str, Any]:
    query = f"SELECT {_SUMMARY}, revision, writer, line_end, notice, text FROM stories WHERE id = ?"
    if (row := connection.execute(query, (story,)).fetchone()) is None:
        raise MissingError("There is no such story; it may have been deleted in another tab.")
    return dict(row)


def save(connection: sqlite3.Connection, story: int, revision: int, writer: str, change: Change) -> int:
    """`writer` names the tab, which can then tell its own save, whose answer it missed, from another's."""
    stored = read(connection, story)
    if stored["revision"] != revision:
        raise ConflictError("This story was changed in another tab.")
    text = _changed(stored["text"], change)
    last = connection.execute("SELECT max(saved) FROM versions WHERE story = ?", (story,)).fetchone()[0] or 0
    if time.time() - last > _VERSION_EVERY or change.end - change.start > _A_LARGE_CUT or writer != stored["writer"]:
        keep(connection, story, stored["text"], AUTOMATIC)
    connection.execute(
        "UPDATE stories SET text = ?, words = ?, saved = ?, revision = revision + 1, writer = ? WHERE id = ?",
        (text, _counted(text), time.time(), writer, story),
    )
    return revision + 1


def describe(connection: sqlite3.Connection, story: int, **fields: str | bool | None) -> None:
    """Set the title, the notice or whether it is archived."""
    read(connection, story)
    connection.execute(
        """UPDATE stories SET title = coalesce(:title, title), archived = coalesce(:archived, archived),
        notice = coalesce(:notice, notice) WHERE id = :id""",
        fields | {"id": story},
    )


def delete(connection: sqlite3.Connection, story: int) -> None:
    if not read(connection, story)["archived"]:
        raise ConflictError("Only an archived story can be deleted; archive it first.")
    connection.execute("DELETE FROM stories WHERE id = ?", (story,))


def keep(connection: sqlite3.Connection, story: int, text: str, reason: str) -> bool:
    """Add a version, unless the latest is the same, and say whether no version had this text."""
    words, deflated = _counted(text), zlib.compress(text.encode(), 1)
    query = "SELECT deflated, reason FROM versions WHERE story = ? ORDER BY id DESC LIMIT 1"
    latest = connection.execute(query, (story,)).fetchone()
    if not text or (latest and latest["deflated"] == deflated and reason in (AUTOMATIC, latest["reason"])):
        return False
    twin = connection.execute("SELECT 1 FROM versions WHERE story = ? AND deflated = ?", (story, deflated)).fetchone()
    connection.execute(
        "INSERT INTO versions (story, saved, reason, words, deflated) VALUES (?, ?, ?, ?, ?)",
        (story, time.time(), reason, words, deflated),
    )
    connection.execute(
        """WITH own AS (SELECT id, saved FROM versions WHERE story = ? AND reason = ?)
        DELETE FROM versions WHERE id IN (SELECT id FROM own ORDER BY id DESC LIMIT -1 OFFSET ?)
        AND id NOT IN (SELECT max(id) FROM own GROUP BY date(saved, 'unixepoch'))""",
        (story, AUTOMATIC, _LATEST_KEPT),
    )
    return twin is None


def versions(connection: sqlite3.Connection, story: int) -> list[dict[str, Any]]:
    query = "SELECT id, saved, reason, words FROM versions WHERE story = ? ORDER BY id DESC"
    return [dict(row) for row in connection.execute(query, (story,))]


def version(connection: sqlite3.Connection, story: int, number: int) -> str:
    row = connection.execute("SELECT deflated FROM versions WHERE story = ? AND id = ?", (story, number)).fetchone()
    if row is None:
        raise MissingError("That version is no longer kept; choose another.")
    return zlib.decompress(row["deflated"]).decode()


def _changed(text: str, change: Change) -> str:
    units = text.encode("utf-16-le")
    if not change.start <= change.end <= len(units) // 2:
        raise InputError("The change lies outside the story; load the page again.")
    try:
        return units[: 2 * change.start].decode("utf-16-le") + change.text + units[2 * change.end :].decode("utf-16-le")
    except UnicodeDecodeError as error:
        raise InputError("The change would split a character; load the page again.") from error


def _counted(text: str) -> int:
    if len(text) > MOST_CHARACTERS:
        raise TooLargeError(f"A story has at most {MOST_CHARACTERS:,} characters, not {len(text):,}; split it.")
    return len(text.split())
