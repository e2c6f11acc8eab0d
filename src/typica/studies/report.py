"""A study's report: who counts, and what their answers show."""

from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from typica.studies import preferences, scales, typicality
from typica.studies.findings import Answers, Findings
from typica.studies.published import read_features
from typica.studies.store import Study

_FINDINGS = {"likert": scales.findings, "ab": preferences.findings, "huse": typicality.findings}
_NAMED = 10  # of the dropped raters
_AGREEMENT = "Agreement is Krippendorff's α: 1 if raters always agree, and 0 for chance."


class Report(NamedTuple):
    headline: str
    grid: list[list[str]]  # empty if nothing is rated
    legend: list[str]
    notes: list[str]
    figures: dict[str, Any]


def report(study: Study, misses_allowed: int = 0) -> Report:
    misses = Counter[str]()
    for rater, at, answer in study.ratings:
        if study.tasks[at].expected:
            misses[rater] += study.tasks[at].is_missed_by(answer)
    dropped = {rater: count for rater, count in misses.items() if count > misses_allowed}
    counted = [own for own in study.ratings if own.rater not in dropped and not study.tasks[own.task].expected]
    answers: Answers = {}
    for _, at, answer in sorted(counted, key=lambda rating: rating.task):
        for levels, level in zip(answers.setdefault(at, [[] for _ in answer]), answer, strict=True):
            levels += [level] if level else []

    raters, notes = {rating.rater for rating in counted}, []
    if dropped:
        names = ", ".join([*list(dropped)[:_NAMED], *["…"] * (len(dropped) > _NAMED)])
        notes.append(f"Dropped for failing checks: {_counted(len(dropped), 'rater')} ({names}).")
    if unchecked := len(raters - misses.keys()):
        notes.append(f"Counted without having met a check: {_counted(unchecked, 'rater')}.")
    if unrated := sum(not task.expected for task in study.tasks) - len(answers):
        notes.append(f"With no rating that counts: {_counted(unrated, 'task')}.")
    found = _FINDINGS[study.design](study, answers) if answers else Findings({"rows": {}}, [], [])
    figures = {"study": study.name, "design": study.design, "raters": len(raters), "answers": len(counted)}
    return Report(
        f"{study.name}: {_counted(len(counted), 'answer')} from {_counted(len(raters), 'rater')}",
        found.grid if len(found.grid) > 1 else [],
        [*found.legend, *[_AGREEMENT] * (len(counted) > len(answers))],
        notes,
        figures | {"dropped": dropped, **found.figures, "notes": notes},
    )


def features_report(path: Path) -> Report:
    """Of a table that holds HUSE's features already."""
    texts = read_features(path)
    found = typicality.of_texts({"model": texts})
    grid = found.grid if len(found.grid) > 1 else []
    return Report(
        f"{path}: {_counted(len(texts), 'text')}", grid, found.legend, [], {"design": "huse", **found.figures}
    )


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
