"""Results go to standard output or a file, and everything else to standard error."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import typer
from rich.console import Console, RenderableType

from typica.corpus.files import decoded
from typica.errors import InputError
from typica.reports.cells import printable
from typica.reports.terminal import as_plain_text

INTERRUPTED, CLOSED_PIPE = 130, 141  # as a shell reports SIGINT and SIGPIPE

notes = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def refuse_to_overwrite(path: Path, inputs: Sequence[Path]) -> None:
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"{path} can't be written; name a file in a folder that exists.")
    if path.exists() and any(read.exists() and path.samefile(read) for read in inputs):
        raise InputError(f"{path} is also an input, and would be lost; write to another file.")


class Output:
    """Every write is flushed. A file is opened by the first write, so a mistake found before it loses nothing."""

    def __init__(self, path: Path | None, inputs: Sequence[Path]) -> None:
        self.path = None if path == Path("-") else path
        self.file: TextIO | None = None if self.path else sys.stdout
        self.is_terminal = self.path is None and sys.stdout.isatty()
        self.has_colour = self.is_terminal and Console().color_system is not None and not Console().no_color
        if self.path:
            refuse_to_overwrite(self.path, inputs)

    def show(self, view: RenderableType) -> None:
        """Its text has been made printable already."""
        if self.is_terminal:
            Console().print(view, crop=False)  # lines meant for copying are left for the terminal to wrap
        else:
            self.write(as_plain_text(view))

    def write(self, text: str, style: str | None = None) -> None:
        with self._opened() as file:
            if self.is_terminal and style:
                Console(file=file).out(printable(text), style=style, end="", highlight=False)
            else:
                file.write(printable(text) if self.is_terminal else text)

    def write_bytes(self, data: bytes) -> None:
        """Untouched, unless a terminal would obey them."""
        if self.is_terminal:
            self.write(decoded(data, Path())[0].removesuffix("\n") + "\n")
        else:
            with self._opened() as file:
                file.buffer.write(data)

    @contextmanager
    def _opened(self) -> Iterator[TextIO]:
        try:
            if self.path and self.file is None:
                self.file = self.path.open("w", encoding="utf-8")
            assert self.file is not None
            yield self.file
            self.file.flush()
        except OSError as error:
            if self.file is not None:  # or closing it would fail again
                os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())
            if isinstance(error, BrokenPipeError):
                raise typer.Exit(CLOSED_PIPE) from error
            raise InputError(f"{self.path or 'Standard output'} can't be written ({error.strerror}).") from error

    @contextmanager
    def closing(self) -> Iterator[None]:
        try:
            yield
        finally:
            if self.path and self.file:
                self.file.close()
