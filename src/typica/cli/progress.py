"""A progress bar on standard error, and an early word on how long the work will take."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from typica.cli.output import notes

_FORECAST_AFTER = 8  # seconds


def progress_bar() -> Progress:
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    return Progress(
        *columns,
        console=notes,
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
        speed_estimate_period=600,
        disable=not notes.is_terminal,
    )


@contextmanager
def forecasting(description: str, budget: float | None = None) -> Iterator[Callable[[float, float], None]]:
    """Timed from the first report of work done, so that compiling doesn't count."""
    first: tuple[float, float] | None = None
    said = False

    def report(done: float, total: float) -> None:
        nonlocal first, said
        bar.update(task, completed=done, total=total)
        began, before = first = first or (time.monotonic(), done)
        if not said and done > before and (spent := time.monotonic() - began) > _FORECAST_AFTER:
            said, left = True, spent * (total - done) / (done - before)
            stops = f"; it stops near the budget of {in_words(budget)}" if budget and budget < left else ""
            if left > _FORECAST_AFTER:
                notes.print(f"About {in_words(left)} to go{stops}.", style="dim")

    with progress_bar() as bar:
        task = bar.add_task(description, total=None)
        yield report


def in_words(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} h"
