"""Make a study of a run."""

import math
import random
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from typica.errors import InputError, StrategyError
from typica.metrics.huse import NEIGHBOURS
from typica.reports.results import HUMAN
from typica.strategy import parse
from typica.studies import tasks as making
from typica.studies.forms import RATINGS, Design, Form, form_for
from typica.studies.runs import Material
from typica.studies.store import Study
from typica.studies.tasks import TASKS_A_CHECK, Assignment, Task

MOST_RATERS, MOST_ASSIGNMENTS = 10_000, 1_000_000
_TASKS_A_RATER = 50  # about half an hour's work

Scoring = Callable[[Sequence[Task], Sequence[str]], list[Task]]


@dataclass(frozen=True)
class Wishes:
    design: Design
    systems: Sequence[str] = ()
    criteria: Sequence[str] = ()
    limit: int | None = None
    raters: int | None = None
    ratings: int | None = None
    seed: int = 0


@dataclass(frozen=True)
class Draft:
    study: Study
    hands: list[list[Assignment]]  # by rater
    ratings: int
    notes: list[str]


def draft(name: str, material: Material, wishes: Wishes, score: Scoring) -> Draft:
    """`score` adds log-probabilities under the named samplers, and is called for HUSE alone."""
    design, draws, notes = wishes.design, random.Random(wishes.seed), list[str]()
    form = form_for(design, wishes.criteria, reads_on=material.reads_on)
    count = min(wishes.limit or len(material.passages), len(material.passages))
    systems = list(dict.fromkeys(map(material.row, wishes.systems))) or list(material.texts)
    if design == "huse":
        systems = [HUMAN, *_samplers(material, systems, count, notes, named=bool(wishes.systems))]
    if design != "ab":
        tasks = making.texts_to_rate(material, systems, count)
    elif len(systems) < 2:
        raise InputError(f"An A/B study needs two rows, and has only {systems[0]}; name another with -s.")
    elif not (tasks := making.pairs_to_compare(material, systems, count, draws)):
        raise InputError(f"The texts of {' and '.join(systems)} are the same; name other rows.")
    elif equal := count * (len(systems) - 1) - len(tasks):
        notes.append(f"{equal:,} pairs of equal texts were left out.")
    raters, ratings = _crew(wishes, tasks, notes)
    if design == "huse":
        tasks = score(tasks, systems[1:])
    checks = _checks(material, tasks, form, draws)
    if not checks:
        notes.append("The texts are too short to make honeypots of, so nothing checks the raters.")
    hands = making.deal([*tasks, *checks], raters, ratings, draws, together=design == "likert")
    return Draft(Study(name, design, str(material.folder), systems, form, [*tasks, *checks]), hands, ratings, notes)


def _samplers(material: Material, systems: list[str], count: int, notes: list[str], *, named: bool) -> list[str]:
    """The rows that give a text a probability."""
    if material.fills_gaps:
        raise InputError("HUSE needs a sampler's probabilities, which fills of gaps lack; use the design ab or likert.")
    if 2 * count <= NEIGHBOURS:
        raise InputError(f"HUSE needs at least {NEIGHBOURS // 2 + 1} passages, not {count}; 100 are usual.")

    def samples(name: str) -> bool:
        try:
            return parse(name).search is None
        except StrategyError:
            return False

    samplers = [name for name in systems if samples(name)]
    if others := ", ".join(name for name in systems if name not in (HUMAN, *samplers)):
        cause = f"HUSE needs a sampler's probabilities, which these rows lack: {others}"
        if named or not samplers:
            raise InputError(f"{cause}; name a sampler, and give its --plugin if it has one.")
        notes.append(f"{cause}. They were left out.")
    if not samplers:
        raise InputError("HUSE sets a sampler against the human text, and there is none; name one with -s.")
    return samplers


def _crew(wishes: Wishes, tasks: list[Task], notes: list[str]) -> tuple[int, int]:
    """How many raters there are, and how many of them see each task."""
    bundles = making.bundles(tasks)
    apart = max(Counter(tasks[own[0]].passage for own in bundles).values())  # bundles that no rater should share
    ratings = wishes.ratings or min(RATINGS[wishes.design], wishes.raters or MOST_RATERS)
    raters = wishes.raters or ratings * max(min(math.ceil(len(tasks) / _TASKS_A_RATER), len(bundles)), apart)
    if ratings > raters:
        raise InputError(f"{ratings} ratings of each text need as many raters, not {raters}; raise --raters.")
    if raters > len(bundles) * ratings:
        raise InputError(f"There is work for {len(bundles) * ratings} raters, and more would be idle; raise --ratings.")
    if raters < apart * ratings:
        notes.append(f"With fewer than {apart * ratings} raters, each sees a baseline text again, and may know it.")
    if raters > MOST_RATERS or len(tasks) * ratings > MOST_ASSIGNMENTS:
        raise InputError(f"A study has at most {MOST_RATERS:,} raters and {MOST_ASSIGNMENTS:,} ratings; lower --limit.")
    return raters, ratings


def _checks(material: Material, tasks: list[Task], form: Form, draws: random.Random) -> list[Task]:
    count = math.ceil(len(tasks) / TASKS_A_CHECK)
    if len(tasks[0].texts) == 1:
        return [making.instructed_check(task, form, draws) for task in draws.sample(tasks, count)]
    made = (making.honeypot(material, HUMAN, at, draws) for at in reversed(range(len(material.passages))))
    return [check for check, _ in zip(filter(None, made), range(count), strict=False)]
