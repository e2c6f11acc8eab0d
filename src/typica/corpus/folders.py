"""The files of a folder that may hold writing."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from typica.corpus.files import suffix_of
from typica.corpus.skips import Skips
from typica.corpus.tables import TABLES
from typica.errors import InputError

MOST_FILES, MOST_BYTES = 100_000, 2**30
_PROSE = (".txt", ".text", ".md", ".markdown", ".raw", ".tokens", ".docx")
_NOT_WRITING = re.compile(r"(readme|licen[cs]e)(\.\w+)?", re.I)


def files_in(folder: Path, skips: Skips) -> list[Path]:
    found = list(islice(_walk(folder), MOST_FILES + 1))
    if len(found) > MOST_FILES:
        raise InputError(f"{folder} holds more than {MOST_FILES:,} files; use a part of it.")
    files = []
    for file in sorted(found, key=Path.as_posix):
        if suffix_of(file) in (*_PROSE, *TABLES) and file.is_file() and not _NOT_WRITING.fullmatch(file.name):
            files.append(file)
        else:
            skips.add("a name that marks no text or table", str(file))
    if sum(file.stat().st_size for file in files) > MOST_BYTES:
        raise InputError(f"{folder} holds more than {MOST_BYTES // 2**30} GiB; use a part of it.")
    return files


def _walk(folder: Path) -> Iterator[Path]:
    """Hidden files and editors' locks are left out, and so are run folders, whose texts are a model's."""
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name[0] not in "._" and not Path(parent, name, "run.json").exists()]
        yield from (Path(parent, name) for name in files if name[0] not in ".~")
