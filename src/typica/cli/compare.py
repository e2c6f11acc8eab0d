"""`typica compare`."""

import json
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from typica.cli import options
from typica.cli.output import Output, notes
from typica.cli.progress import forecasting
from typica.corpus.columns import Columns
from typica.corpus.examples import read_corpus
from typica.defaults import DEFAULT_MODEL, DEFAULT_PASSAGES
from typica.errors import InputError
from typica.evaluation.folder import refuse_unusable
from typica.reports.cells import printable
from typica.strategy import sweep

_DATA, _TASK, _ELSEWHERE = "Reading the data", "Passages", "Other engines and models"


def compare(
    data: Annotated[
        list[Path], Argument(metavar="DATA...", help="Human text: files, folders, or hf:NAME@SPLIT for the hub.")
    ],
    strategy: Annotated[
        list[str] | None,
        Option(
            "-s",
            "--strategy",
            metavar="STEPS",
            show_default="a standard set",
            help="Such as top-p:0.9, or a sweep such as typical:0.2..0.95/6. Repeat it for several.",
        ),
    ] = None,
    human_only: Annotated[bool, Option("--human-only", help="Measure the human text alone.")] = False,
    out: Annotated[
        Path | None, Option("-o", "--out", metavar="DIR", help="Keep texts and reports here; the run resumes from it.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the table as JSON.")] = False,
    budget: options.Budget = None,
    seed: Annotated[int, Option(metavar="N", help="Chooses the passages and the draws.")] = 0,
    plugin: options.Plugins = None,
    limit: Annotated[int, Option(metavar="N", help="How many passages.", rich_help_panel=_TASK)] = DEFAULT_PASSAGES,
    max_new_tokens: Annotated[
        int | None,
        Option(
            metavar="N",
            min=1,
            help="A continuation's length, or a reply's cap.",
            rich_help_panel=_TASK,
            show_default="128 if the texts allow; 200 for replies",
        ),
    ] = None,
    prompt_tokens: Annotated[
        int | None,
        Option(metavar="N", min=1, help="Of a prompt cut from a document.", show_default="32", rich_help_panel=_TASK),
    ] = None,
    mode: Annotated[
        Literal["auto", "continuation", "reply"],
        Option(
            metavar="NAME", help="continuation (fixed length), reply (ends by itself) or auto.", rich_help_panel=_TASK
        ),
    ] = "auto",
    chat: Annotated[bool, Option("--chat", help="Put prompts in the chat template.", rich_help_panel=_TASK)] = False,
    template: Annotated[
        str | None,
        Option(metavar="TEXT", help=r"Such as 'summarize: {prompt}'; \n is a line break.", rich_help_panel=_TASK),
    ] = None,
    prompt_column: Annotated[
        str | None, Option(metavar="NAME", help="Holds the prompts.", rich_help_panel=_DATA)
    ] = None,
    reference_column: Annotated[
        str | None, Option(metavar="NAME", help="Holds what people wrote for them.", rich_help_panel=_DATA)
    ] = None,
    text_column: Annotated[
        str | None, Option(metavar="NAME", help="Holds plain documents, to be cut in two.", rich_help_panel=_DATA)
    ] = None,
    group_by: Annotated[
        str | None,
        Option(metavar="NAME", help="Marks texts that belong together, as by author.", rich_help_panel=_DATA),
    ] = None,
    detokenize: Annotated[
        bool, Option("--detokenize", help="Undo WritingPrompts' and WikiText's spacing.", rich_help_panel=_DATA)
    ] = False,
    export_prompts: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write the prompts as JSON Lines, and stop.", rich_help_panel=_ELSEWHERE),
    ] = None,
    generations: Annotated[
        list[Path] | None, Option(metavar="FILE", help="What another engine made of them.", rich_help_panel=_ELSEWHERE)
    ] = None,
    judge: Annotated[
        str | None, Option(metavar="NAME", help="Score with this model.", rich_help_panel=_ELSEWHERE)
    ] = None,
    mauve_model: Annotated[
        str | None, Option(metavar="NAME", help="Take MAUVE's features from this model.", rich_help_panel=_ELSEWHERE)
    ] = None,
    model: options.ModelName = DEFAULT_MODEL,
    precision: options.Precision = "auto",
    device: options.Device = "auto",
) -> None:
    """Measure strategies against human text."""
    for path in plugin or ():
        options.run_plugin(path)
    for text in strategy or ():
        sweep(text)
    if human_only and (strategy or generations):
        raise InputError("--human-only leaves out every other row; drop it, or drop the strategies and generations.")
    seconds = options.seconds(budget)
    if out:
        refuse_unusable(out)
    output = Output(export_prompts, [*data, *(plugin or ()), *(generations or ())])
    with notes.status("Reading"):
        corpus = read_corpus(
            data, Columns(prompt_column, reference_column, text_column, group_by), detokenize=detokenize
        )

    with notes.status("Starting"):
        from typica.evaluation.compare import Plan, Run
        from typica.evaluation.work import Models
        from typica.loading import load

    plan = Plan(
        [] if human_only else strategy or None, generations or [], limit, max_new_tokens, prompt_tokens, mode, chat,
        template and template.replace(r"\n", "\n"), seed, seconds, out,
    )  # fmt: skip
    loaded = cache(lambda name: load(name, device=device, precision=precision))
    run = Run(Models(loaded(model), loaded(judge or model), loaded(mauve_model) if mauve_model else None), corpus, plan)
    if corpus.columns:
        notes.print(printable(f"Columns: {corpus.columns}"), style="dim")
    for note in (*corpus.notes, *run.notes):
        notes.print(printable(note), style="yellow")
    if export_prompts:
        with output.closing():
            output.write(run.exported_prompts())
        notes.print(f"Wrote {len(run.passages):,} prompts.")
        return
    with forecasting(f"{len(run.rows)} rows of {len(run.passages):,} texts", seconds) as progress:
        comparison = run.finish(progress)
    if as_json:
        output.write(json.dumps(comparison.to_dict()) + "\n")
    else:
        output.show(comparison)
    notes.print(
        f"The report is {out / 'report.html'}." if out else "With -o DIR you get charts and samples.", style="dim"
    )
