"""What `compare` and `tune` share: their options for data and passages, and what they say about them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from typica.cli.output import notes
from typica.corpus.columns import Columns
from typica.corpus.examples import Corpus, read_corpus
from typica.reports.cells import printable

READING, CUTTING = "Reading the data", "Passages"

Sources = Annotated[list[Path], Argument(metavar="DATA...", help="Human text: files, folders, or hf:NAME@SPLIT.")]
Folder = Annotated[
    Path | None, Option("-o", "--out", metavar="DIR", help="Keep texts and reports here; the run resumes from it.")
]
Seed = Annotated[int, Option(metavar="N", help="Chooses the passages and the draws.")]
Ray = Annotated[str | None, Option(metavar="ADDRESS", help="Share the work over a Ray cluster; local starts one.")]
MaxNewTokens = Annotated[
    int | None,
    Option(
        metavar="N",
        min=1,
        help="A continuation's length, or a reply's cap.",
        show_default="128 if the texts allow; 200 for replies",
        rich_help_panel=CUTTING,
    ),
]
PromptTokens = Annotated[
    int | None,
    Option(metavar="N", min=1, help="Of a prompt cut from a document.", show_default="32", rich_help_panel=CUTTING),
]
Mode = Annotated[
    Literal["auto", "continuation", "reply"],
    Option(
        metavar="NAME", help="continuation (fixed length), reply (ends by itself) or auto.", rich_help_panel=CUTTING
    ),
]
Chat = Annotated[bool, Option("--chat", help="Put prompts in the chat template.", rich_help_panel=CUTTING)]
Template = Annotated[
    str | None,
    Option(
        metavar="TEXT",
        help=r"Such as 'summarize: {prompt}'; \n is a line break.",
        parser=lambda text: text.replace(r"\n", "\n"),
        rich_help_panel=CUTTING,
    ),
]
PromptColumn = Annotated[str | None, Option(metavar="NAME", help="Holds the prompts.", rich_help_panel=READING)]
ReferenceColumn = Annotated[str | None, Option(metavar="NAME", help="Holds the human text.", rich_help_panel=READING)]
TextColumn = Annotated[
    str | None, Option(metavar="NAME", help="Holds documents to cut in two.", rich_help_panel=READING)
]
GroupBy = Annotated[
    str | None, Option(metavar="NAME", help="Marks texts that belong together.", rich_help_panel=READING)
]
Detokenize = Annotated[
    bool, Option("--detokenize", help="Undo WritingPrompts' and WikiText's spacing.", rich_help_panel=READING)
]


def read(data: list[Path], columns: Columns, detokenize: bool) -> Corpus:
    with notes.status("Reading"):
        return read_corpus(data, columns, detokenize=detokenize)


def announce(corpus: Corpus, more: Sequence[str] = ()) -> None:
    if corpus.columns:
        notes.print(printable(f"Columns: {corpus.columns}"), style="dim")
    for note in (*corpus.notes, *more):
        notes.print(printable(note), style="yellow")


def point_to(out: Path | None) -> None:
    notes.print(
        f"The report is {out / 'report.html'}." if out else "With -o DIR you get charts and samples.", style="dim"
    )
