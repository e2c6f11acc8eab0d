"""Turn a run's texts into tasks and attention checks, and deal them out."""

import math
import random
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from typica.studies.forms import Form
from typica.studies.runs import Material

TASKS_A_CHECK = 10
_FEWEST_TO_GARBLE = 5  # different words
_SENTENCE_END = re.compile(r"(?<=[.!?])\s")


@dataclass(frozen=True)
class Task:
    """One screen: a text to rate, or two to choose from. Raters see `before`, `texts` and `after`, and no more."""

    passage: int
    group: str
    before: str
    texts: list[str]
    after: str
    systems: list[str]  # of the texts; none for a check
    expected: int | None = None  # the one right answer, to every question of a check
    log_probs: dict[str, float] = field(default_factory=dict)  # of the text, under each system that HUSE measures

    def is_missed_by(self, answer: Sequence[int | None]) -> bool:
        """For a check."""
        return set(answer) - {None} != {self.expected}


class Assignment(NamedTuple):
    task: int  # a place in the list of tasks
    swapped: bool  # whether the second of two texts is shown first


def texts_to_rate(material: Material, systems: Sequence[str], count: int) -> list[Task]:
    return [_task(material, at, [system]) for at in range(count) for system in systems]


def pairs_to_compare(material: Material, systems: Sequence[str], count: int, draws: random.Random) -> list[Task]:
    """Each system against the first, which is text A half of the time. Equal texts give nothing to choose."""
    baseline, *others = systems
    tasks = []
    for system in others:
        unequal = [at for at in range(count) if material.texts[system][at] != material.texts[baseline][at]]
        draws.shuffle(unequal)
        tasks += [_task(material, at, [system, baseline][:: (-1) ** turn]) for turn, at in enumerate(unequal)]
    draws.shuffle(tasks)
    return sorted(tasks, key=lambda task: task.passage)


def _task(material: Material, at: int, systems: list[str]) -> Task:
    setting, texts = material.passages[at], [material.texts[system][at] for system in systems]
    return Task(at, setting.group, setting.before, texts, setting.after, systems)


def instructed_check(task: Task, form: Form, draws: random.Random) -> Task:
    """A real text, with an order in its middle that only a reader will meet."""
    (text,), (first, *others) = task.texts, form["questions"]
    level = draws.choice([1, 2, len(first["levels"]) - 1, len(first["levels"])])  # not the middle, where idlers click
    label = f"{level} on every scale" if others else f"{level}, {first['levels'][level - 1]['label']}"
    breaks = [found.start() for found in _SENTENCE_END.finditer(text)] or [len(text)]
    at = min(breaks, key=lambda place: abs(place - len(text) / 2))
    worded = f"{text[:at]} To show that you are reading, answer {label}.{text[at:]}"
    return replace(task, texts=[worded], systems=[], expected=level, log_probs={})


def honeypot(material: Material, system: str, at: int, draws: random.Random) -> Task | None:
    """A text beside its own words out of order. Crowd workers can't tell an author from a model, so that won't do."""
    task = _task(material, at, [system])
    parts = re.split(r"(\S+)", task.texts[0])
    words = parts[1::2]
    if len(set(words)) < _FEWEST_TO_GARBLE:
        return None
    while sum(a == b for a, b in zip(parts[1::2], words, strict=True)) > max(map(words.count, words)) + len(words) // 4:
        parts[1::2] = draws.sample(words, len(words))
    if parts[1::2] == words:
        return None
    expected = draws.choice([1, 2])
    return replace(task, texts=["".join(parts), *task.texts][:: (-1) ** expected], systems=[], expected=expected)


def bundles(tasks: Sequence[Task]) -> list[list[int]]:
    """The tasks that go to the same raters.

    A rater gets all of a passage's texts, so that a strict one is so to every system. Its pairs go apart, or the text
    that came again would be known as the baseline's.
    """
    found = defaultdict(list)
    for at, task in enumerate(tasks):
        if not task.expected:
            found[at if len(task.texts) == 2 else task.passage].append(at)
    return list(found.values())


def deal(
    tasks: Sequence[Task], raters: int, ratings: int, draws: random.Random, *, together: bool
) -> list[list[Assignment]]:
    """Each rater's tasks in order. With `together`, a passage's texts follow each other, to read its context once."""
    hands: list[list[list[Assignment]]] = [[] for _ in range(raters)]
    seats, passage = list(range(raters)), None
    for turn, own in enumerate(bundles(tasks)):
        if turn * ratings % raters == 0 and tasks[own[0]].passage != passage:
            draws.shuffle(seats)  # or the same few would share all their passages
        passage = tasks[own[0]].passage
        for copy in range(ratings):
            shown = [Assignment(at, len(tasks[at].texts) == 2 and copy % 2 == 1) for at in draws.sample(own, len(own))]
            hands[seats[(turn * ratings + copy) % raters]] += [shown] if together else [[one] for one in shown]
    checks = [at for at, task in enumerate(tasks) if task.expected]
    return [_with_checks(hand, checks, draws) for hand in hands]


def _with_checks(hand: list[list[Assignment]], checks: list[int], draws: random.Random) -> list[Assignment]:
    """One in each stretch of the work, so that a rater who stops early has met some."""
    draws.shuffle(hand)
    count = min(math.ceil(sum(map(len, hand)) / TASKS_A_CHECK), len(checks), len(hand))
    order = []
    for part, check in enumerate(draws.sample(checks, count)):
        stretch = hand[len(hand) * part // count : len(hand) * (part + 1) // count]
        stretch.insert(draws.randint(1, len(stretch)), [Assignment(check, False)])
        order += stretch
    return [assignment for run in (order or hand) for assignment in run]
