"""`typica train translator`."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from typica.cli import options, training
from typica.cli.output import Output, notes
from typica.cli.progress import forecasting, in_words
from typica.cli.training import BatchSize, Folder, LearningRate, Seed, Steps
from typica.corpus.bitext import held_out, read_bitext
from typica.reports.cells import printable
from typica.storage import claim, refuse_unusable
from typica.training.plan import Plan
from typica.translation.methods import AUTOREGRESSIVE, PARALLEL
from typica.translation.training.order import LAYERS, VOCABULARY, WIDTH, WIDTH_UNIT, Order

if TYPE_CHECKING:
    from typica.models.model import Model
    from typica.training.recipe import Recipe

DEFAULT_BUDGET = "1h"
_PARALLEL, _SIZE = "A parallel model", "Size"


def translator(
    source: Annotated[Path, Argument(metavar="SOURCE", help="A sentence on each line.")],
    target: Annotated[Path, Argument(metavar="TARGET", help="Its translation on the same line.")],
    out: Folder,
    method: Annotated[str, Option(metavar="NAME", help=f"{', '.join([AUTOREGRESSIVE, *PARALLEL])}.")] = "fertility",
    budget: Annotated[
        str | None, Option(metavar="TIME", help="Train for so long, over all stages.", show_default=DEFAULT_BUDGET)
    ] = None,
    steps: Steps = None,
    validation: Annotated[
        tuple[Path, Path] | None, Option(metavar="SOURCE TARGET", help="Validate on these.", show_default="2 %")
    ] = None,
    teacher: Annotated[
        str | None, Option(metavar="NAME", help="An autoregressive translator.", show_default="one is trained first")
    ] = None,
    template: Annotated[str | None, Option(metavar="TEXT", help="What the teacher reads around {prompt}.")] = None,
    no_distill: Annotated[bool, Option("--no-distill", help="Learn the references, not a teacher's texts.")] = False,
    no_fine_tune: Annotated[
        bool, Option("--no-fine-tune", help="Leave out the last stage, against the teacher.", rich_help_panel=_PARALLEL)
    ] = False,
    born_again: Annotated[
        int,
        Option(metavar="N", min=0, max=20, help="Retrain the teacher on its own texts.", rich_help_panel=_PARALLEL),
    ] = 0,
    aligner: Annotated[
        Literal["ibm", "attention"] | None,
        Option(metavar="NAME", help="Fertilities from ibm, or the teacher's attention.", rich_help_panel=_PARALLEL),
    ] = None,
    copy: Annotated[
        Literal["fertility", "uniform"] | None,
        Option(metavar="NAME", help="The decoder's input: by fertility, or uniform.", rich_help_panel=_PARALLEL),
    ] = None,
    width: Annotated[
        int | None, Option(metavar="N", min=WIDTH_UNIT, max=2048, show_default=str(WIDTH), rich_help_panel=_SIZE)
    ] = None,
    layers: Annotated[
        int | None,
        Option(metavar="N", min=1, max=24, help="On each side.", show_default=str(LAYERS), rich_help_panel=_SIZE),
    ] = None,
    vocabulary: Annotated[
        int | None,
        Option(
            "--vocabulary-size", metavar="N", min=300, max=100_000, show_default=str(VOCABULARY), rich_help_panel=_SIZE
        ),
    ] = None,
    batch_size: BatchSize = None,
    learning_rate: LearningRate = None,
    seed: Seed = 0,
    precision: options.Precision = "auto",
    device: options.Device = "auto",
) -> None:
    """Train a translator from two files of sentences: subwords, teacher, distillation, alignment and student."""
    variant: dict[str, str] = {"copy": copy} if copy else {}
    sizes = width, layers, vocabulary
    order = Order(
        method.lower(), teacher, template, not no_distill, not no_fine_tune, aligner, variant, *sizes, born_again
    )
    seconds = options.seconds(DEFAULT_BUDGET if budget is None and steps is None else budget)
    refuse_unusable(out)
    bitext, held = read_bitext(source, target), validation and read_bitext(*validation)
    parts = (bitext.pairs, held.pairs) if held else held_out(bitext, seed)
    accelerator = training.begin(device, seed)
    from typica.translation.training.pipeline import FINE_TUNED, Pipeline
    from typica.translation.training.recipe import TranslatorRecipe as Usual
    from typica.translation.training.teachers import Given

    plan = Plan(steps, seconds, batch_size or Usual.batch_size, learning_rate or Usual.learning_rate, seed, precision)
    host = _Host(accelerator, plan, out)
    notes.print(f"Pairs: {len(parts[0]):,} to train on, {len(parts[1]):,} to validate on.", style="dim")
    for note in [*bitext.notes, *(held.notes if held else ())]:
        host.note(note)
    given = Given.of(host.load(teacher), template, source, target) if teacher else None
    if given and given.template and not template:
        notes.print(printable(f"The teacher reads {given.template!r}; --template changes that."), style="dim")
    pipeline = Pipeline(order, given, out, seed, host)
    settings: dict[str, Any] = {"command": "train translator", "data": bitext.identity()}
    settings |= {"validation": held and held.identity()}
    settings |= {"method": order.method, "teacher": given and given.identity(), "template": given and given.template}
    settings |= {"distillation": order.distils, "fine-tuning": FINE_TUNED in pipeline.stages}
    settings |= {"aligner": aligner or "ibm", "born-again rounds": born_again or None}
    settings |= {**pipeline.variant, "width": width, "layers": layers, "vocabulary size": vocabulary}
    settings |= {"batch size": plan.batch_size, "learning rate": plan.learning_rate, "seed": seed}
    with claim(out if host.is_main else None, settings):
        accelerator.wait_for_everyone()
        pipeline.run(parts)
    accelerator.end_training()
    if host.is_main:
        Output(None, ()).write(printable(f"The model is in {out}.\n"))


@dataclass
class _Host:
    accelerator: Any
    plan: Plan
    out: Path

    @property
    def is_main(self) -> bool:
        return bool(self.accelerator.is_main_process)

    def fit(self, stage: str, recipe: "Recipe", share: float, rate: float) -> None:
        whole = self.plan
        steps, budget = whole.steps and math.ceil(share * whole.steps), whole.budget and share * whole.budget
        plan = replace(whole, steps=steps, budget=budget, learning_rate=rate * whole.learning_rate)
        notes.print(f"Stage: {stage}" + (f", for {in_words(budget)}" if budget else ""), style="bold")
        settings = {"command": f"train translator ({stage})"}
        course = training.watched(recipe, plan, self.accelerator, self.out / stage, settings, is_a_stage=True)
        self.accelerator.wait_for_everyone()
        self.report(f"{stage.capitalize()}: {training.outcome(course, should_fall=rate == 1)}")

    def report(self, text: str) -> None:
        if self.is_main:
            Output(None, ()).write(text + "\n")

    @contextmanager
    def alone(self, doing: str) -> Iterator[Callable[[float, float], None]]:
        with self.accelerator.main_process_first(), forecasting(doing) as progress:
            yield progress

    def load(self, name: str) -> "Model":
        from typica.loading import load

        return load(name, device=str(self.accelerator.device))

    def note(self, text: str) -> None:
        notes.print(printable(text), style="yellow")
