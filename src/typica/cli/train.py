"""`typica train`: one subcommand for each recipe."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from typica.cli import options, passages
from typica.cli.output import notes
from typica.corpus.columns import Columns
from typica.errors import InputError
from typica.storage import refuse_unusable

DEFAULT_START, DEFAULT_INFILLER_BUDGET = "google-t5/t5-small", "1h"
_TRAINING = "Training"

Folder = Annotated[Path, Option("-o", "--out", metavar="DIR", help="Gets the model; the run resumes from it.")]
Validation = Annotated[
    list[Path] | None,
    Option(metavar="DATA", help="Validate on this.", show_default="5 % of DATA", rich_help_panel=passages.READING),
]
Budget = Annotated[str | None, Option(metavar="TIME", help="Train for so long, such as 30m.")]
Steps = Annotated[int | None, Option(metavar="N", min=1, help="Train for so many batches.")]
BatchSize = Annotated[
    int | None,
    Option(metavar="N", min=1, max=65_536, help="Examples a step, over all processes.", rich_help_panel=_TRAINING),
]
LearningRate = Annotated[
    float | None, Option(metavar="RATE", min=1e-9, max=1, help="Adam's, at its peak.", rich_help_panel=_TRAINING)
]
Seed = Annotated[int, Option(metavar="N", help="Chooses the split and the batches.", rich_help_panel=_TRAINING)]

app = typer.Typer(help="Fine-tune a language model, or train an infiller.", no_args_is_help=True)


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
    from typica.cli.training import Session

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
