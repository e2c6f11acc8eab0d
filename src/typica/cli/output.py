"""Results go to standard output or a file, and everything else to standard error."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import typer
from rich.console import Console

from typica.errors import InputError

CLOSED_PIPE = 141  # as a shell reports SIGPIPE
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")

notes = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


class Output:
    """Every write is flushed. A file is opened by the first write, so a mistake found before it loses nothing."""

    def __init__(self, path: Path | None, inputs: Sequence[Path]) -> None:
        self.path = None if path == Path("-") else path
        self.file: TextIO | None = None if self.path else sys.stdout
        self.is_terminal = self.path is None and sys.stdout.isatty()
        if self.path is None:
            return
        if self.path.is_dir() or not self.path.parent.is_dir():
            raise InputError(f"{path} can't be written; name a file in a folder that exists.")
        if self.path.exists() and any(read.exists() and self.path.samefile(read) for read in inputs):
            raise InputError(f"{path} is also an input, and would be lost; write to another file.")

    def write(self, text: str, style: str | None = None) -> None:
        try:
            if self.path and self.file is None:
                self.file = self.path.open("w", encoding="utf-8")
            assert self.file is not None
            if self.is_terminal:  # a model's text is no command to the terminal
                text = _CONTROLS.sub("\N{REPLACEMENT CHARACTER}", text.replace("\r", ""))
                if style:
                    Console(file=self.file).out(text, style=style, end="", highlight=False)
                    return
            self.file.write(text)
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
