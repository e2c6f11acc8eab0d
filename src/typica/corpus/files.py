"""A file, or standard input, as text."""

import re
import sys
from pathlib import Path

from charset_normalizer import from_bytes

from typica.errors import InputError

MOST_BYTES = 256 * 2**20
STANDARD_INPUT = Path("-")
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def name_of(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


def read_text(path: Path) -> str:
    """The text, with every line ending in a plain line feed."""
    try:
        with path.open("rb") if path != STANDARD_INPUT else sys.stdin.buffer as file:
            data = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"{name_of(path)} can't be read ({error.strerror}); check the path.") from error
    if len(data) > MOST_BYTES:
        raise InputError(f"{name_of(path)} is larger than {MOST_BYTES // 2**20} MiB; split it.")
    match = from_bytes(data, cp_isolation=_ENCODINGS, threshold=1.0, preemptive_behaviour=False).best()
    if match is None or "\0" in str(match):
        raise InputError(f"{name_of(path)} is not text in a known encoding; save it as UTF-8.")
    return re.sub(r"\r\n?", "\n", str(match))
