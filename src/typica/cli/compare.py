"""`typica compare`."""

import json
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from typica.cli import options, passages
from typica.cli.output import Output, notes
from typica.cli.progress import forecasting
from typica.corpus.columns import Columns
from typica.defaults import DEFAULT_MODEL, DEFAULT_PASSAGES
from typica.errors import InputError
from typica.evaluation.kinds import refuse_unused
from typica.storage import refuse_unusable
from typica.strategy import sweep

_ELSEWHERE = "Other engines and models"


def compare(
    data: passages.Sources,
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
    task: Annotated[
        Literal["generate", "infill"], Option(metavar="NAME", help="generate, or infill to fill gaps in the text.")
    ] = "generate",
    human_only: Annotated[bool, Option("--human-only", help="Measure the human text alone.")] = False,
    out: passages.Folder = None,
    as_json: Annotated[bool, Option("--json", help="Print the table as JSON.")] = False,
    budget: options.Budget = None,
    seed: passages.Seed = 0,
    ray: passages.Ray = None,
    plugin: options.Plugins = None,
    limit: Annotated[
        int, Option(metavar="N", help="How many passages.", rich_help_panel=passages.CUTTING)
    ] = DEFAULT_PASSAGES,
    max_new_tokens: passages.MaxNewTokens = None,
    prompt_tokens: passages.PromptTokens = None,
    mode: passages.Mode = "auto",
    chat: passages.Chat = False,
    template: passages.Template = None,
    prompt_column: passages.PromptColumn = None,
    reference_column: passages.ReferenceColumn = None,
    text_column: passages.TextColumn = None,
    group_by: passages.GroupBy = None,
    detokenize: passages.Detokenize = False,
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
    infiller: Annotated[
        str | None, Option(metavar="DIR", help="For --task infill: add the paper's rows.", rich_help_panel=_ELSEWHERE)
    ] = None,
    model: options.ModelName = DEFAULT_MODEL,
    precision: options.Precision = "auto",
    device: options.Device = "auto",
) -> None:
    """Measure strategies against human text."""
    given: dict[str, object] = {
        "--strategy": strategy,
        "--human-only": human_only,
        "--ray": ray,
        "--plugin": plugin,
        "--chat": chat,
    }
    given |= {"--max-new-tokens": max_new_tokens, "--mode": mode != "auto", "--template": template}
    given |= {"--export-prompts": export_prompts, "--generations": generations, "--mauve-model": mauve_model}
    refuse_unused(task, {"--infiller": infiller}, given)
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
    corpus = passages.read(data, Columns(prompt_column, reference_column, text_column, group_by), detokenize)

    with notes.status("Starting"):
        from typica.evaluation.compare import Run
        from typica.evaluation.gaps.run import GapRun
        from typica.evaluation.setup import Cutting, Setup
        from typica.evaluation.worker import Models
        from typica.loading import load

    loaded = cache(lambda name: load(name, device=device, precision=precision))
    if task == "infill":
        trained, judging = (loaded(name) if name else None for name in (infiller, judge))
        gaps = GapRun(loaded(model), trained, judging, corpus, prompt_tokens, limit, seed)
        passages.announce(corpus, gaps.notes)
        with forecasting(f"{len(gaps.rows)} rows of {len(gaps.spans):,} fills", seconds) as progress:
            comparison = gaps.finish(out, seconds, progress)
    else:
        models = Models(loaded(model), loaded(judge or model), loaded(mauve_model) if mauve_model else None)
        setup = Setup(models, corpus, Cutting(max_new_tokens, prompt_tokens, mode, chat, template, seed))
        run = Run(setup, [] if human_only else strategy or None, generations or [], limit)
        passages.announce(corpus, run.notes)
        if export_prompts:
            with output.closing():
                output.write(run.exported_prompts())
            notes.print(f"Wrote {len(run.passages):,} prompts.")
            return
        with forecasting(f"{len(run.rows)} rows of {len(run.passages):,} texts", seconds) as progress:
            comparison = run.finish(out, seconds, ray, progress)
    if as_json:
        output.write(json.dumps(comparison.to_dict()) + "\n")
    else:
        output.show(comparison)
    passages.point_to(out)
