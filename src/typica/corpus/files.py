"""A file, or standard input, as bytes or text."""

import gzip
import re
import sys
import zlib
from pathlib import Path

from charset_normalizer import from_bytes

from typica.errors import InputError, first_line

MOST_BYTES = 256 * 2**20
STANDARD_INPUT = Path("-")
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_SAVE_AS = {
    r"\.(xls[xmb]?|ods|numbers)": "save it as CSV",
    r"\.(doc|odt|rtf|pages|pdf|epub|html?)": "save it as .docx or plain text",
    r"\.(zip|tar|tgz|bz2|xz|zst|7z)": "unpack it",
}


def name_of(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


def suffix_of(path: Path) -> str:
    """In lower case, and inside any .gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def refuse_if_large(path: Path, size: int) -> None:
    if size > MOST_BYTES:
        raise InputError(f"{name_of(path)} holds more than {MOST_BYTES // 2**20} MiB; use a part of it.")


def refuse_other_kinds(path: Path) -> None:
    for pattern, mend in _SAVE_AS.items():
        if re.fullmatch(pattern, suffix_of(path)):
            raise InputError(f"{path} is a {suffix_of(path)} file, which Typica doesn't read; {mend}.")


def read_bytes(path: Path) -> bytes:
    refuse_other_kinds(path)
    try:
        if path == STANDARD_INPUT:
            data = sys.stdin.buffer.read(MOST_BYTES + 1)
        else:
            refuse_if_large(path, path.stat().st_size)
            with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
                data = file.read(MOST_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} can't be unpacked ({first_line(error)}); copy or download it again.") from error
    except OSError as error:
        raise InputError(f"{name_of(path)} can't be read ({error.strerror}); check the path.") from error
    refuse_if_large(path, len(data))
    return data


def read_text(path: Path) -> str:
    """The text, with every line ending in a plain line feed."""
    return re.sub(r"\r\n?", "\n", decoded(read_bytes(path), path)[0])


def decoded(data: bytes, path: Path) -> tuple[str, str]:
    """The text as it stands, and its encoding."""
    matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=1.0, preemptive_behaviour=False)
    # Nearly any bytes are Windows-1252, and the library may rank that above UTF-8 that has few marks.
    is_utf_8 = any(own.encoding == "utf_8" for own in matches)
    match = next((own for own in matches if not (is_utf_8 and own.encoding == "cp1252")), None)
    if match is None:
        raise InputError(f"{name_of(path)} is not text in a known encoding; save it as UTF-8.")
    if "\0" in (text := str(match)):
        line = len(re.findall(r"\r\n?|\n", text[: text.index("\0")])) + 1
        raise InputError(
            f"{name_of(path)} is not text, since line {line} holds a NUL; remove that, or save it as UTF-8."
        )
    return text, match.encoding
