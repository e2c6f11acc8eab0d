"""What every `typica train` command does around its recipe: read, watch, pause and report."""

import ctypes
import math
import platform
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event, current_thread, main_thread
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from typica.cli import passages
from typica.cli.output import INTERRUPTED, Output, notes
from typica.cli.progress import in_words, progress_bar
from typica.corpus.columns import Columns
from typica.corpus.splits import split
from typica.reports.cells import printable
from typica.training.plan import Course, Plan

if TYPE_CHECKING:
    from typica.training.recipe import Recipe
    from typica.training.start import Start

_ECHO_WITHIN = 1.0  # seconds in which a launcher passes on a signal that its processes had too
TRAINING = "Training"

Folder = Annotated[Path, Option("-o", "--out", metavar="DIR", help="Gets the model; the run resumes from it.")]
Steps = Annotated[int | None, Option(metavar="N", min=1, help="Train for so many batches.")]
BatchSize = Annotated[
    int | None,
    Option(metavar="N", min=1, max=65_536, help="Examples a step, over all processes.", rich_help_panel=TRAINING),
]
LearningRate = Annotated[
    float | None, Option(metavar="RATE", min=1e-9, max=1, help="Adam's, at its peak.", rich_help_panel=TRAINING)
]
Seed = Annotated[int, Option(metavar="N", help="Chooses the split and the batches.", rich_help_panel=TRAINING)]


class Session:
    def __init__(
        self,
        data: list[Path],
        validation: list[Path] | None,
        columns: Columns,
        detokenize: bool,
        seed: int,
        device: str,
    ) -> None:
        corpus = passages.read(data, columns, detokenize)
        held = passages.read(validation, columns, detokenize) if validation else None
        self.texts, self.seed, self.device = split(corpus.examples, held.examples if held else None, seed), seed, device
        self.sources = {
            "data": {"name": corpus.name, "digest": corpus.digest},
            "validation": held and {"name": held.name, "digest": held.digest},
        }
        self.accelerator = begin(device, seed)
        passages.announce(corpus, [*(held.notes if held else ()), *self.texts.notes])

    def run(
        self,
        recipe: "Recipe",
        start: "Start",
        out: Path,
        own_settings: dict[str, Any],
        steps: int | None,
        budget: float | None,
        batch_size: int | None,
        learning_rate: float | None,
        precision: str,
    ) -> None:
        """With neither `steps` nor a `budget`, one pass over the data."""
        from typica.training.folder import PLOT

        size, rate = batch_size or recipe.batch_size, learning_rate or recipe.learning_rate
        steps = steps or (None if budget else math.ceil(recipe.size / size))
        plan = Plan(steps, budget, size, rate, self.seed, precision)
        settings = {"command": f"train {recipe.kind}", "model": start.identity(), **self.sources, **own_settings}
        settings |= {"batch size": size, "learning rate": rate, "seed": self.seed}
        texts = f"Texts: {len(self.texts.training):,} to train on, {len(self.texts.validation):,} to validate on."
        notes.print(texts, style="dim")
        course = watched(recipe, plan, self.accelerator, out, settings)
        self.accelerator.end_training()
        if self.accelerator.is_main_process:
            kept = f" It is that of step {course.kept:,}, since later ones did worse." * (course.kept != course.step)
            Output(None, ()).write(printable(f"{outcome(course, recipe.keeps_best)}\nThe model is in {out}.{kept}\n"))
            notes.print(printable(f"The loss is plotted in {out / PLOT}."), style="dim")


def begin(device: str, seed: int) -> Any:
    """Join the other processes, if there are any, and give the accelerator."""
    with notes.status("Starting"):
        import torch

        from typica.training.learner import join_processes

    _reuse_freed_memory()
    accelerator = join_processes(device)
    notes.quiet = not accelerator.is_main_process
    torch.manual_seed(seed % 2**63)  # for the weights that a recipe adds
    return accelerator


def watched(
    recipe: "Recipe", plan: Plan, accelerator: Any, out: Path, settings: dict[str, Any], *, is_a_stage: bool = False
) -> Course:
    """Train to the end, or pause and leave the program."""
    from typica.training.learner import Learner
    from typica.training.loop import train

    learner = Learner(recipe, plan, accelerator)
    weights, steps = sum(own.numel() for own in learner.weights.values()), math.ceil(recipe.size / plan.batch_size)
    notes.print(f"{weights / 1e6:,.1f} M weights in {learner.precision} · a pass is {steps:,} steps", style="dim")
    further = "." if is_a_stage else "; to train further, give its folder to -m, and another to -o."
    with _Watch(plan, f"This {'stage' if is_a_stage else 'run'} is over{further}") as watch, _pausing() as pause:
        course = train(learner, out, settings, watch, pause)
    if not course.finished:
        accelerator.end_training()
        notes.print(f"Paused at step {course.step:,}; the same command goes on from there.")
        raise typer.Exit(INTERRUPTED)
    return course


def _reuse_freed_memory() -> None:
    """glibc maps each large tensor anew, and the page faults can take a third of a step."""
    if platform.libc_ver()[0] == "glibc":
        mallopt, trim_threshold, mmap_max = ctypes.CDLL(None).mallopt, -1, -4
        mallopt(trim_threshold, 2**31 - 1)
        mallopt(mmap_max, 0)


class _Watch:
    def __init__(self, plan: Plan, if_over: str) -> None:
        self.plan, self.if_over, self.bar, self.shown = plan, if_over, progress_bar(), -1
        self.task = self.bar.add_task("Validating", total=1)

    def __enter__(self) -> "_Watch":
        self.bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.bar.stop()

    def __call__(self, course: Course) -> None:
        if self.shown < 0:
            self.shown = len(course.validation)
            self.bar.reset(self.task, completed=self.plan.share_done(course))  # type: ignore[arg-type]
            if course.finished:
                notes.print(self.if_over)
            elif course.step:
                notes.print(f"Resuming at step {course.step:,}, after {in_words(course.seconds)}.", style="dim")
        for step, loss in course.validation[self.shown :]:
            spent = f" · {in_words(course.seconds)}" if step else ""
            notes.print(f"step {step:,} · validation loss {loss:.3f}{spent}", style="dim")
        self.shown = len(course.validation)
        if recent := [loss for _, loss in course.training[-20:]]:
            description = f"step {course.step:,} · loss {sum(recent) / len(recent):.2f}"
            self.bar.update(self.task, completed=self.plan.share_done(course), description=description)


@contextmanager
def _pausing() -> Iterator[Event]:
    """Ctrl-C or a scheduler's SIGTERM has the run saved after its step. A later one ends it at once."""
    pause, before, asked = Event(), dict[int, Any](), math.inf

    def restore() -> None:
        for number, handler in before.items():
            signal.signal(number, handler)

    def ask(number: int, _: object) -> None:
        nonlocal asked
        asked = min(asked, time.monotonic())
        pause.set()
        if time.monotonic() - asked > _ECHO_WITHIN:
            restore()
            signal.raise_signal(number)

    if current_thread() is main_thread():
        before |= {number: signal.signal(number, ask) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield pause
    finally:
        restore()


def outcome(course: Course, should_fall: bool) -> str:
    losses = dict(course.validation)
    first, kept = losses[0], losses[course.kept or 0]
    worse = " That is no better than at the start." * (should_fall and kept >= first)
    return (
        f"Trained for {course.step:,} steps in {in_words(course.seconds)}. "
        f"Validation perplexity went from {math.exp(min(first, 50)):,.1f} to {math.exp(min(kept, 50)):,.1f}.{worse}"
    )
