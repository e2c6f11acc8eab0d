"""The SQLite file in the user's data folder, which holds the studio's stories and the studies."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from platformdirs import user_data_path

from typica.errors import InputError, TypicaError, first_line

FILE = "studio.sqlite"
_PATIENCE = 30  # seconds, for another process's transaction

# Entry n takes a file from format n to format n + 1. A released entry is never edited.
_MIGRATIONS = [
    """
    CREATE TABLE stories (
        id INTEGER PRIMARY KEY, title TEXT NOT NULL, words INTEGER NOT NULL,
        saved REAL NOT NULL, revision INTEGER NOT NULL, writer TEXT NOT NULL, archived INTEGER NOT NULL,
        line_end TEXT NOT NULL, source TEXT, notice TEXT NOT NULL, text TEXT NOT NULL
    );
    CREATE TABLE versions (
        id INTEGER PRIMARY KEY AUTOINCREMENT, story INTEGER NOT NULL REFERENCES stories ON DELETE CASCADE,
        saved REAL NOT NULL, reason TEXT NOT NULL, words INTEGER NOT NULL, deflated BLOB NOT NULL
    );
    CREATE INDEX versions_of_story ON versions (story);
    CREATE TABLE studies (
        id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE COLLATE NOCASE, created REAL NOT NULL,
        design TEXT NOT NULL, source TEXT NOT NULL, systems TEXT NOT NULL, form TEXT NOT NULL
    );
    CREATE TABLE tasks (
        id INTEGER PRIMARY KEY, study INTEGER NOT NULL REFERENCES studies ON DELETE CASCADE,
        code TEXT NOT NULL UNIQUE, content TEXT NOT NULL
    );
    CREATE INDEX tasks_of_study ON tasks (study);
    CREATE TABLE raters (
        id INTEGER PRIMARY KEY, study INTEGER NOT NULL REFERENCES studies ON DELETE CASCADE,
        name TEXT NOT NULL, secret TEXT UNIQUE, UNIQUE (study, name)
    );
    CREATE TABLE assignments (
        rater INTEGER NOT NULL REFERENCES raters ON DELETE CASCADE,
        task INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
        position INTEGER, swapped INTEGER NOT NULL DEFAULT 0, answer TEXT, answered REAL, PRIMARY KEY (rater, task)
    );
    CREATE INDEX assignments_of_task ON assignments (task)
    """
]
FORMAT = len(_MIGRATIONS)


class StorageError(TypicaError):
    """The database can't be read or written."""


class MissingError(InputError):
    """Something that was asked for is not in the database."""


class Database:
    def __init__(self, folder: Path | None) -> None:
        self.file = (folder or user_data_path("typica", appauthor=False)) / FILE
        self._writers = threading.Lock()  # SQLite's own waiting is by sleeps, and starves some of many
        try:
            self.file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise StorageError(f"{self.file.parent} can't be made ({error.strerror}); give another --data.") from error
        with self._connected() as connection:
            self._format(connection)
            connection.execute("PRAGMA journal_mode = WAL")
        with self.writing() as connection:
            for migration in _MIGRATIONS[self._format(connection) :]:
                for statement in migration.split(";"):
                    connection.execute(statement)
            connection.execute(f"PRAGMA user_version = {FORMAT}")

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """One state of the file, whatever is written meanwhile."""
        with self._connected() as connection:
            connection.execute("BEGIN")
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """All or nothing, and on the disk by the time it ends."""
        with self._writers, self._connected() as connection:
            connection.execute("PRAGMA foreign_keys = ON")
            connection.execute("PRAGMA synchronous = FULL")
            connection.execute("BEGIN IMMEDIATE")
            yield connection
            connection.execute("COMMIT")

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.file, _PATIENCE, isolation_level=None)) as connection:
                connection.row_factory = sqlite3.Row
                yield connection
        except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
            raise  # no user's mistake
        except sqlite3.DatabaseError as error:
            raise StorageError(f"{self.file} can't be used ({first_line(error)}); check it and the disk.") from error

    def _format(self, connection: sqlite3.Connection) -> int:
        found: int = connection.execute("PRAGMA user_version").fetchone()[0]
        if found > FORMAT:
            raise StorageError(f"{self.file} was written by a newer Typica; upgrade, or give another --data.")
        return found
