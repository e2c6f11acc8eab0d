"""What a search found, in words and charts."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from typica.engines.exporting import ENGINES, export
from typica.errors import StrategyError
from typica.evaluation.measures import Sample
from typica.evaluation.task import Passage
from typica.metrics.uncertainty import Blocks, is_farther, jackknife
from typica.reports.results import Chart, FamilyBest, Figure, Line, Panel
from typica.tuning.candidates import Candidate
from typica.tuning.distance import Distance, per_text
from typica.tuning.halving import Outcome

LIMITS = (
    "This measures likeness to the human text, not correctness or quality.",
    "Text that the model was trained on looks too predictable to it, and leads to settings that are too cautious.",
)


class Difference(NamedTuple):
    shown: float  # 0 if the sample can't tell
    could_show: float


def difference(one: Sample, other: Sample, distance: Distance, passages: Sequence[Passage], tests: int) -> Difference:
    """How much farther `one` lies than `other`, on the passages that `one` has."""
    count = len(one.scores)
    blocks = Blocks([passage.group for passage in passages[:count]])
    if blocks.count < 2:
        return Difference(0, math.inf)
    other = Sample(other.written[:count], other.scores[:count], other.prompts[:count])
    first, second = (jackknife([distance.statistic(sample)], blocks) for sample in (one, other))
    differs, gap = is_farther(first, second, None, tests)
    return Difference(first.value - second.value if differs else 0, gap)


def ties(candidates: Sequence[Candidate], outcome: Outcome, passages: Sequence[Passage]) -> dict[str, float]:
    winner, *others = outcome.ranking
    samples, distance = outcome.samples, outcome.prior.distance
    found = {own: difference(samples[own], samples[winner], distance, passages, len(others)) for own in others}
    return {candidates[number].name: own.could_show for number, own in found.items() if own.shown <= 0}


def family_bests(candidates: Sequence[Candidate], outcome: Outcome) -> list[FamilyBest]:
    bests: dict[str, FamilyBest] = {}
    for number in outcome.ranking:
        (name, family, *_), sample = candidates[number], outcome.samples[number]
        distance = outcome.prior.distance.statistic(sample)(sample.texts.everything)
        bests.setdefault(
            family, FamilyBest(family, name, len(sample.scores), distance, float(outcome.prior.reach[number]))
        )
    return list(bests.values())


def exports(strategy: str, engine: str | None) -> tuple[dict[str, dict[str, object]], list[str]]:
    """The settings by engine, and why the other engines have none."""
    settings, refusals = {}, []
    for name in [engine] if engine else ENGINES:
        try:
            settings[name] = export(strategy, name)
        except StrategyError as error:
            refusals.append(str(error))
    return settings, refusals


def family_charts(candidates: Sequence[Candidate], outcome: Outcome, passages: Sequence[Passage]) -> list[Chart]:
    caption = (
        "Lines are estimates from the human text, corrected by what was generated; they are surest near the human "
        "line. Dots are the settings that were run on the search's passages."
    )
    return [
        Chart(
            f"families-{title.lower()}",
            f"{title} of each family",
            caption,
            _panels(candidates, outcome, passages, figure),
        )
        for figure, title in enumerate(("Perplexity", "REP"))
    ]


def _panels(candidates: Sequence[Candidate], outcome: Outcome, passages: Sequence[Passage], figure: int) -> list[Panel]:
    def shown(values: object) -> list[float]:
        return list(
            (np.exp(np.clip(np.asarray(values), 0, 12)) if figure == 0 else np.clip(np.asarray(values), 0, 1)).tolist()
        )

    human = outcome.prior.distance.human[:, figure]
    mean = jackknife([lambda subset: float(human[subset].mean())], Blocks([own.group for own in passages]))
    value, low, high = shown([mean.value, mean.value - mean.margin(), mean.value + mean.margin()])
    level = Figure(value, low, high)
    panels = []
    for family in dict.fromkeys(candidate.family for candidate in candidates):
        entrants = [number for number in outcome.ranking if candidates[number].family == family]
        temperatures, lines = sorted({candidates[number].temperature for number in entrants}, key=lambda t: t != 1), []
        for temperature in temperatures:
            label = "alone" if temperature == 1 else "after a temperature"
            curve = [n for n, own in enumerate(candidates) if (own.family, own.temperature) == (family, temperature)]
            run = [number for number in entrants if number in curve]
            measured = [per_text(outcome.samples[number])[:, figure].mean() for number in run]
            lines.append(Line(label, [candidates[number].value for number in run], shown(measured), dots=True))
            lines.append(
                Line(label, [candidates[own].value for own in curve], shown(outcome.prior.expected[curve, figure]))
            )
        title = family + "".join(f", temperature {own:g}" for own in temperatures[1:])
        panels.append(Panel(title, "", lines, level, log_x=family in ("top-k", "min-p", "eta"), log_y=figure == 0))
    return panels
