"""The `typica` command, and how it ends."""

import io
import logging
import os
import signal
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

import typica
from typica.cli import study, train
from typica.cli.compare import compare
from typica.cli.export import export
from typica.cli.generate import generate
from typica.cli.infill import infill
from typica.cli.inspect import inspect
from typica.cli.output import INTERRUPTED, notes
from typica.cli.studio import studio
from typica.cli.translate import translate
from typica.cli.tune import tune
from typica.errors import TypicaError
from typica.reports.cells import printable

MISTAKE = 2

app = typer.Typer(
    add_completion=False, pretty_exceptions_enable=False, context_settings={"help_option_names": ["-h", "--help"]}
)
for command in (generate, inspect, compare, tune, export, infill, translate, studio):
    app.command()(command)
app.add_typer(train.app, name="train")
app.add_typer(study.app, name="study")


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context, version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False
) -> None:
    """Make language models write more like people."""
    if version or context.invoked_subcommand is None:
        typer.echo(f"typica {typica.__version__}" if version else context.get_help())
        raise typer.Exit


class _AsNotes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        notes.print(printable(record.getMessage()))


def run(arguments: Sequence[str]) -> int:
    """Run a command line, and return its exit status."""
    try:
        return int(app(list(arguments), prog_name="typica", standalone_mode=False) or 0)
    except (TypicaError, typer.TyperException) as error:
        message = error.format_message() if isinstance(error, typer.TyperException) else str(error)
        notes.print(printable(message), style="red")
        return MISTAKE


def _interrupt(*_: object) -> None:
    # An exception would be swallowed by a compiler's callback, or wait for a download. All output is flushed already.
    if sys.stderr.isatty():
        os.write(sys.stderr.fileno(), b"\x1b[0m\x1b[?25h\n")  # plain style, cursor shown
    os._exit(INTERRUPTED)


def main() -> None:
    signal.signal(signal.SIGINT, _interrupt)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    logging.getLogger("typica").addHandler(_AsNotes())
    sys.exit(run(sys.argv[1:]))
