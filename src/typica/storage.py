"""A folder that belongs to one run: its settings, its lock, and files that are written whole."""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from typica.errors import InputError, first_line

FORMAT = 1
_SETTINGS, _LOCK = "run.json", ".lock"
_SAME_MODEL_WITHIN = 0.02  # nats, on each token of the probe; processors differ by less


@contextmanager
def writing(file: Path) -> Iterator[None]:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise InputError(f"{file} can't be written ({error.strerror}); check the path and the disk.") from error


def write_whole(file: Path, text: str) -> None:
    """A reader finds the old file or the new one, never a part."""
    draft = file.with_name(f".{file.name}.part")
    with writing(file):
        draft.write_bytes(text.encode())
        draft.replace(file)


def appended_lines(file: Path | None) -> list[bytes]:
    """The whole lines of a file that a run adds to. A torn last one is cut off, so that the next can follow."""
    if file is None or not file.exists():
        return []
    *lines, torn = (data := file.read_bytes()).split(b"\n")
    if torn:
        os.truncate(file, len(data) - len(torn))
    return lines


def append_lines(file: Path, lines: Iterable[str]) -> None:
    with writing(file), file.open("ab") as opened:
        opened.write("".join(line + "\n" for line in lines).encode())


def remembered(file: Path | None, compute: Callable[[], Any]) -> Any:
    """What an earlier run stored in `file` as JSON, or else the result of `compute`, which is stored there."""
    if file is not None:
        with suppress(OSError, ValueError):
            return json.loads(file.read_bytes())
    value = compute()
    if file is not None:
        write_whole(file, json.dumps(value))
    return value


def refuse_unusable(folder: Path) -> None:
    is_other = folder.is_dir() and not (folder / _SETTINGS).exists()
    if folder.is_file() or (is_other and any(not file.name.startswith(".") for file in folder.iterdir())):
        raise InputError(f"{folder} holds something that is no run of Typica; name a new or empty folder.")


@contextmanager
def claim(folder: Path | None, settings: dict[str, Any]) -> Iterator[None]:
    """Hold a folder that is new, or was made with these settings."""
    if folder is None:
        yield
        return
    refuse_unusable(folder)
    lock, file = FileLock(folder / _LOCK, timeout=0), folder / _SETTINGS
    with writing(file):
        try:
            lock.acquire()
        except Timeout as error:
            raise InputError(f"Another run is using {folder}; wait for it, or name another folder.") from error
    try:
        if file.exists():
            _refuse_other_settings(file, settings)
        else:
            write_whole(file, json.dumps({"format": FORMAT, "settings": settings}, indent=2) + "\n")
        yield
    finally:
        lock.release()


def _refuse_other_settings(file: Path, settings: dict[str, Any]) -> None:
    try:
        run = json.loads(file.read_bytes())
        if run["format"] > FORMAT:
            raise InputError(f"{file.parent} was written by a newer Typica; upgrade, or name another folder.")
        stored = run["settings"]
        names = ["command", *settings]
        changed = next((name for name in names if not is_same(stored.get(name), settings.get(name))), None)
    except (AttributeError, KeyError, OSError, TypeError, UnicodeError, json.JSONDecodeError) as error:
        raise InputError(f"{file} is damaged ({first_line(error)}); name another folder.") from error
    if changed == "command":
        raise InputError(f"{file.parent} holds a run of typica {stored.get(changed, 'compare')}; name another folder.")
    if changed:
        before, now = (_in_words(side.get(changed)) for side in (stored, settings))
        difference = (
            f"another {changed}, though also named {now}" if before == now else f"{changed} {before}, not {now}"
        )
        raise InputError(f"{file.parent} holds a run with {difference}; use the same, or name another folder.")


def is_same(stored: Any, given: Any) -> bool:
    """Models and data are known by their content, since names and paths move."""
    if not isinstance(stored, dict) or not isinstance(given, dict):
        return bool(stored == given)
    if "digest" in given:
        return bool(stored["digest"] == given["digest"])
    before, now = stored["probe"], given["probe"]
    is_alike = len(before) == len(now) and np.allclose(before, now, rtol=0, atol=_SAME_MODEL_WITHIN)
    return bool(is_alike and stored["precision"] == given["precision"])


def _in_words(setting: Any) -> str:
    if isinstance(setting, dict):
        return f"{setting['name']} in {setting['precision']}" if "precision" in setting else str(setting["name"])
    return "none" if setting is None else repr(setting)
