"""`typica inspect`."""

import json
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from typica.cli import options
from typica.cli.output import Output, notes
from typica.cli.progress import forecasting
from typica.corpus.prose import read_prose
from typica.defaults import DEFAULT_MODEL
from typica.errors import InputError, StrategyError
from typica.reports import formats, terminal
from typica.strategy import sweep

MOST_CHARACTERS = 2_000_000
_LISTED_TOKENS = 40  # a text this short gets its table too


def inspect(
    text: Annotated[str | None, Argument(metavar="TEXT", help="The text. Without it, standard input.")] = None,
    file: Annotated[Path | None, Option("-f", "--file", metavar="FILE", help="A text file or a .docx.")] = None,
    strategy: Annotated[
        list[str] | None,
        Option("-s", "--strategy", metavar="STEPS", help="Mark the tokens that it could never have written."),
    ] = None,
    prompt: Annotated[str, Option(metavar="TEXT", help="What the text continues or answers.", show_default=False)] = "",
    chat: Annotated[bool, Option("--chat", help="Read the text as the reply in the model's chat template.")] = False,
    tint: Annotated[
        Literal["epsilon", "surprisal", "entropy"], Option(metavar="NAME", help="epsilon, surprisal or entropy.")
    ] = "epsilon",
    table: Annotated[bool, Option("--table", help="List every token's figures, however long the text.")] = False,
    as_json: Annotated[bool, Option("--json", help="Write one JSON object.")] = False,
    out: Annotated[
        Path | None, Option("-o", "--out", metavar="FILE", help="Write to a file: a page if .html, JSON if .json.")
    ] = None,
    plugin: options.Plugins = None,
    model: options.ModelName = DEFAULT_MODEL,
    precision: options.Precision = "auto",
    device: options.Device = "auto",
) -> None:
    """Show how surprising a model finds each token of a text."""
    for path in plugin or ():
        options.run_plugin(path)
    strategies = [own for written in strategy or () for own in sweep(written)]
    if search := next((own for own in strategies if own.search), None):
        raise StrategyError(f"{search} chooses among whole texts, and rules out no single token; name a sampling step.")
    if file and text is not None:
        raise InputError("There is both a text and a file; give one of them.")
    text = read_prose(file) if file else options.literal_text(text)
    if not text:
        raise InputError('The text is empty; give one, as in: typica inspect "Once upon a time".')
    if len(text) > MOST_CHARACTERS:
        raise InputError(f"inspect takes at most {MOST_CHARACTERS:,} characters, not {len(text):,}; use a part.")
    output = Output(out, [*(plugin or ()), *([file] if file else ())])

    with notes.status("Starting"):
        from typica.evaluation import inspection
        from typica.loading import load

    loaded = load(model, device=device, precision=precision)
    with forecasting("Reading") as progress:
        found = inspection.inspect(loaded, text, strategies, prompt=prompt, chat=chat, progress=progress)
    suffix = out.suffix.lower() if out else ""
    with output.closing():
        if as_json or suffix == ".json":
            output.write(json.dumps(formats.inspection_as_dict(found)) + "\n")
        elif suffix in (".html", ".htm"):
            from typica.reports.pages import inspection_page

            output.write(inspection_page(found, tint))
        else:
            if output.has_colour:
                output.show(terminal.tinted_text(found, tint))
            if table or not output.has_colour or len(found.tokens) <= _LISTED_TOKENS:
                output.write("\n" * output.has_colour + "\n".join(terminal.token_lines(found)) + "\n")
    notes.print("\n".join(terminal.summary_lines(found)))
