"""The findings of a HUSE study."""

import statistics
from typing import Any, NamedTuple

import numpy as np

from typica.metrics.huse import NEIGHBOURS, mistakes
from typica.metrics.votes import agreement
from typica.reports.results import HUMAN
from typica.studies.findings import Answers, Findings, defined, mean_of, rounded
from typica.studies.store import Study

_WIDENING = 2**0.5  # neighbours vote on each other, which about doubles the variance of their errors
_SCORES = {"huse": "HUSE", "huse_q": "HUSE-Q", "huse_d": "HUSE-D"}


class Judged(NamedTuple):
    rating: float  # the mean of its ratings
    log_prob_a_word: float
    by_model: bool
    group: str


def findings(study: Study, answers: Answers) -> Findings:
    tasks = {at: study.tasks[at] for at in answers}
    rated = {(task.passage, task.systems[0]) for task in tasks.values()}

    def judged(system: str) -> list[Judged]:
        """Passages that have both texts rated, since the two kinds must be equally many."""
        return [
            Judged(
                statistics.fmean(answers[at][0]),
                task.log_probs[system] / max(len(task.texts[0].split()), 1),
                task.systems == [system],
                task.group,
            )
            for at, task in tasks.items()
            if task.systems[0] in (HUMAN, system) and {(task.passage, HUMAN), (task.passage, system)} <= rated
        ]

    found = of_texts({system: judged(system) for system in study.systems[1:]})
    alpha = agreement((levels for (levels,) in answers.values()), len(study.form["questions"][0]["levels"]))
    found.figures["agreement"] = defined(alpha)
    found.legend.append(f"The raters' agreement is {rounded(alpha)}.")
    return found


def of_texts(systems: dict[str, list[Judged]]) -> Findings:
    rows: dict[str, dict[str, Any]] = {}
    grid = [["", "Texts", "Its rating", "Human rating", *_SCORES.values()]]
    legend = [
        "HUSE is 1 if a model's texts can't be told from people's, and 0 if they always can. "
        "HUSE-Q falls with poor quality, and HUSE-D with too little diversity. Each has its 95 % interval."
    ]
    for system, texts in systems.items():
        count = sum(text.by_model for text in texts)
        if len(texts) <= NEIGHBOURS or 2 * count != len(texts):
            legend.append(
                f"{system} has {count:,} rated texts beside {len(texts) - count:,} human ones; "
                f"HUSE needs equally many, and at least {NEIGHBOURS // 2 + 1}."
            )
            continue
        ratings, log_probs, by_model, groups = map(np.array, zip(*texts, strict=True))
        found = mistakes(ratings, log_probs, by_model)
        means = {
            "rating": mean_of(ratings[by_model], groups[by_model].tolist(), 0, 6),
            "human_rating": mean_of(ratings[~by_model], groups[~by_model].tolist(), 0, 6),
        } | {key: mean_of(getattr(found, key), groups.tolist(), 0, 3, _WIDENING) for key in _SCORES}
        rows[system] = {"texts": count} | {key: mean._asdict() for key, mean in means.items()}
        grid.append([system, f"{count:,}", *(mean.shown() for mean in means.values())])
    return Findings({"rows": rows}, grid, legend)
