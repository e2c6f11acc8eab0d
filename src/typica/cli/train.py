"""`typica train`: one subcommand for each recipe."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

from typica.cli import options, passages
from typica.cli.output import notes
from typica.cli.train_translator import translator
from typica.cli.training import TRAINING, BatchSize, Folder, LearningRate, Seed, Session, Steps
from typica.corpus.columns import Columns
from typica.defaults import DEFAULT_MODEL
from typica.errors import InputError
from typica.reports.cells import printable
from typica.storage import refuse_unusable

DEFAULT_START, DEFAULT_INFILLER_BUDGET = "google-t5/t5-small", "1h"
RANK = 16

Validation = Annotated[
    list[Path] | None,
    Option(metavar="DATA", help="Validate on this.", show_default="5 % of DATA", rich_help_panel=passages.READING),
]

app = typer.Typer(help="Fine-tune a language model, or train an infiller or a translator.", no_args_is_help=True)
app.command()(translator)


@app.command()
def infiller(
    data: passages.Sources,
    out: Folder,
    budget: Annotated[
        str | None, Option(metavar="TIME", help="Train for so long.", show_default=DEFAULT_INFILLER_BUDGET)
    ] = None,
    steps: Steps = None,
    from_scratch: Annotated[
        bool, Option("--from-scratch", help="Start from random weights, as the paper did.")
    ] = False,
    validation: Validation = None,
    text_column: passages.TextColumn = None,
    group_by: passages.GroupBy = None,
    detokenize: passages.Detokenize = False,
    batch_size: BatchSize = None,
    learning_rate: LearningRate = None,
    seed: Seed = 0,
    model: options.ModelName = DEFAULT_START,
    precision: options.Precision = "auto",
    device: options.Device = "auto",
) -> None:
    """Train the two-stage story infiller on books."""
    if from_scratch and model != DEFAULT_START:
        raise InputError("--from-scratch starts from no model; drop it, or drop -m.")
    seconds = options.seconds(DEFAULT_INFILLER_BUDGET if budget is None and steps is None else budget)
    refuse_unusable(out)
    session = Session(data, validation, Columns(None, None, text_column, group_by), detokenize, seed, device)
    with notes.status("Tokenising"):
        from typica.infilling.trained import start as starts
        from typica.infilling.trained.recipe import InfillerRecipe
        from typica.training.start import pretrained

        if from_scratch:
            start = starts.from_scratch(example.text for example in session.texts.training)
        else:
            start = starts.from_pretrained(pretrained(model, device))
        recipe = InfillerRecipe(start, session.texts)
    session.run(recipe, start, out, {}, steps, seconds, batch_size, learning_rate, precision)


@app.command()
def lm(
    data: passages.Sources,
    out: Folder,
    budget: Annotated[str | None, Option(metavar="TIME", help="Train for so long.", show_default="one pass")] = None,
    steps: Steps = None,
    lora: Annotated[bool, Option("--lora", help="Train small adapters, and leave the weights as they are.")] = False,
    unlikelihood: Annotated[
        Literal["token", "sequence", "both"] | None,
        Option(metavar="LEVEL", help="Also train against repetition: token, sequence or both."),
    ] = None,
    validation: Validation = None,
    prompt_column: passages.PromptColumn = None,
    reference_column: passages.ReferenceColumn = None,
    text_column: Annotated[
        str | None, Option(metavar="NAME", help="Holds documents.", rich_help_panel=passages.READING)
    ] = None,
    group_by: passages.GroupBy = None,
    detokenize: passages.Detokenize = False,
    max_tokens: Annotated[
        int | None,
        Option(metavar="N", min=8, help="Of an example.", show_default="256", rich_help_panel=passages.CUTTING),
    ] = None,
    chat: passages.Chat = False,
    template: passages.Template = None,
    batch_size: BatchSize = None,
    learning_rate: LearningRate = None,
    lora_rank: Annotated[
        int | None,
        Option(metavar="N", min=1, max=1024, help="Implies --lora.", show_default=str(RANK), rich_help_panel=TRAINING),
    ] = None,
    seed: Seed = 0,
    model: options.ModelName = DEFAULT_MODEL,
    precision: options.Precision = "auto",
    device: options.Device = "auto",
) -> None:
    """Fine-tune a language model on texts, or on prompts with their references."""
    seconds, rank = options.seconds(budget), lora_rank or (RANK if lora else None)
    refuse_unusable(out)
    columns = Columns(prompt_column, reference_column, text_column, group_by)
    session = Session(data, validation, columns, detokenize, seed, device)
    from typica.training.language import LanguageRecipe
    from typica.training.start import pretrained

    start = pretrained(model, device, lora=rank)
    with notes.status("Tokenising"):
        recipe = LanguageRecipe(
            start, session.texts, most_tokens=max_tokens, chat=chat, template=template, against=unlikelihood
        )
    for note in recipe.cutter.notes():
        notes.print(printable(note), style="yellow")
    settings: dict[str, object] = {"LoRA rank": rank, "unlikelihood": unlikelihood, "max tokens": recipe.cutter.most}
    settings |= {"chat": chat, "template": template}
    session.run(recipe, start, out, settings, steps, seconds, batch_size, learning_rate, precision)
