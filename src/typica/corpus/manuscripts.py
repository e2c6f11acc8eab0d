"""A writer's file, read so that it can be written back with nothing changed but the gap."""

from pathlib import Path
from typing import NamedTuple

from typica.corpus.files import decoded, name_of, read_bytes, suffix_of
from typica.corpus.prose import read_document
from typica.errors import InputError


class Manuscript(NamedTuple):
    name: str
    text: str  # with its own line ends
    encoding: str = "utf_8"
    mark: bytes = b""  # of the byte order

    @classmethod
    def read(cls, path: Path) -> "Manuscript":
        if suffix_of(path) == ".docx":
            return cls(name_of(path), read_document(path))
        data = read_bytes(path)
        text, encoding = decoded(data, path)
        if encoding in ("utf_16", "utf_32"):  # left to itself, Python would write this machine's byte order
            encoding += "_le" if data.endswith(text.encode(f"{encoding}_le")) else "_be"
        return cls(name_of(path), text, encoding, data[: len(data) - len(text.encode(encoding))])

    def encoded(self, text: str) -> bytes:
        """Another text, saved as this one was."""
        try:
            return self.mark + text.encode(self.encoding)
        except UnicodeEncodeError as error:
            raise InputError(
                f"{self.name} is saved as {self.encoding}, which lacks {text[error.start]!r}; save it as UTF-8."
            ) from error
