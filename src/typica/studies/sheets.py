"""A study as CSV: its tasks for a crowd platform or a spreadsheet, and its ratings for an analysis of your own."""

import math
import random
from itertools import cycle

from typica.reports.formats import as_sheet
from typica.studies.store import Study


def tasks_sheet(study: Study, per_row: int = 1) -> str:
    """Blind and shuffled. A row of several tasks numbers its columns, and holds one check if the study has any."""
    draws, keys = random.Random(study.codes[0]), [question["key"] for question in study.form["questions"]]
    order = draws.sample(range(len(study.tasks)), len(study.tasks))
    has_after = any(task.after for task in study.tasks)
    columns = ["task", "context", *_by_side("text", study), *["after"] * has_after]

    def cells(at: int) -> list[str]:
        task = study.tasks[at]
        return [study.codes[at], *(text.strip() for text in [task.before, *task.texts, *[task.after] * has_after])]

    if per_row == 1:
        return as_sheet([[*columns, "rater", *keys], *([*cells(at), "", *[""] * len(keys)] for at in order)])
    real, checks = ([at for at in order if bool(study.tasks[at].expected) == kind] for kind in (False, True))
    size = min(per_row - bool(checks), len(real))
    spare, rows = cycle(checks), []
    for start in range(0, math.ceil(len(real) / size) * size, size):
        row = [real[(start + place) % len(real)] for place in range(size)]  # the last is filled up from the first
        if checks:
            row.insert(draws.randint(0, size), next(spare))
        rows.append([cell for at in row for cell in cells(at)])
    return as_sheet([[f"{column}_{slot + 1}" for slot in range(size + bool(checks)) for column in columns], *rows])


def ratings_sheet(study: Study) -> str:
    """Every answer, a dropped rater's too, with the systems named."""
    keys, sides = [question["key"] for question in study.form["questions"]], _by_side("system", study)
    rows: list[list[object]] = [["task", "passage", *sides, "check_expects", "rater", *keys]]
    for rater, at, answer in study.ratings:
        task = study.tasks[at]
        shown = [level and ("AB"[level - 1] if study.design == "ab" else level) for level in (task.expected, *answer)]
        rows.append([study.codes[at], task.passage, *(task.systems or [""] * len(sides)), shown[0], rater, *shown[1:]])
    return as_sheet(rows)


def _by_side(name: str, study: Study) -> list[str]:
    return [f"{name}_a", f"{name}_b"] if study.design == "ab" else [name]
