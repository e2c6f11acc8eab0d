"""The findings of a Likert study."""

import math
import statistics
from typing import Any

from typica.metrics.votes import agreement
from typica.reports.cells import MARKS
from typica.studies.findings import Answers, Findings, defined, estimate, mean_of, rounded
from typica.studies.store import Study

OVERALL = "overall"
Medians = dict[str, dict[int, float]]  # by system, then by passage


def findings(study: Study, answers: Answers) -> Findings:
    keys, groups = [own["key"] for own in study.form["questions"]], {own.passage: own.group for own in study.tasks}
    levels, columns = len(study.form["questions"][0]["levels"]), _medians(study, answers, keys)
    rows: dict[str, dict[str, Any]] = {system: {} for system in study.systems}
    cells = {system: dict.fromkeys(columns, "–") for system in study.systems}
    for key, medians in columns.items():
        means = {name: mean_of([*own.values()], [*map(groups.get, own)], 1, levels) for name, own in medians.items()}
        best = max(means, key=lambda name: means[name].value, default="")
        for name, mean in means.items():
            is_tied = _is_tied(medians[name], medians[best], groups, math.comb(len(means), 2) or 1)
            mark = "best" if name == best else "tied" if is_tied else None
            rows[name][key] = mean._asdict() | {"texts": len(medians[name]), "mark": mark}
            cells[name][key] = f"{MARKS['closest'] if mark == 'best' else MARKS[mark]} {mean.shown()}".strip()
    alphas = {key: agreement((own[at] for own in answers.values()), levels) for at, key in enumerate(keys)}
    counts = {name: sum(study.tasks[at].systems == [name] for at in answers) for name in study.systems}
    grid = [
        ["", "Texts", *map(str.capitalize, columns)],
        *([name, f"{counts[name]:,}", *own.values()] for name, own in cells.items()),
        ["agreement", "", *(rounded(alphas[key]) if key in alphas else "" for key in columns)],
    ]
    legend = [
        "A text counts as the median of its ratings. Intervals are 95 %; they and ties need two groups of passages.",
        f"{MARKS['closest']} is rated highest, and {MARKS['tied']} is not distinguishable from it, text by text.",
    ]
    return Findings({"rows": rows, "agreement": {key: defined(own) for key, own in alphas.items()}}, grid, legend)


def _medians(study: Study, answers: Answers, keys: list[str]) -> dict[str, Medians]:
    columns: dict[str, Medians] = {key: {} for key in [*keys, *[OVERALL] * (len(keys) > 1)]}
    for at, given in answers.items():
        task = study.tasks[at]
        own = {key: float(statistics.median(levels)) for key, levels in zip(keys, given, strict=True) if levels}
        if len(own) == len(keys) > 1:
            own[OVERALL] = statistics.fmean(own.values())
        for key, median in own.items():
            columns[key].setdefault(task.systems[0], {})[task.passage] = median
    return columns


def _is_tied(own: dict[int, float], best: dict[int, float], groups: dict[int, str], tests: int) -> bool:
    shared = [passage for passage in own if passage in best]
    lead = estimate([best[at] - own[at] for at in shared], [groups[at] for at in shared]) if shared else None
    return lead is not None and lead.value <= lead.margin(tests)
