"""Rewrite a strategy's steps, without changing its distribution, until they stand in an engine's order."""

from collections.abc import Sequence
from dataclasses import replace

from typica.strategy import Step

Settings = dict[str, object]

_IDLE_AT = {"temperature": 1, "top-p": 1, "typical": 1, "min-p": 0, "epsilon": 0, "eta": 0, "repetition-penalty": 1}
_KEEP_THE_LIKELIEST = ("temperature", "top-k", "top-p", "min-p", "epsilon", "eta", "top-n-sigma", "mirostat")
_COMMUTING = [
    {"top-k", "min-p"},
    {"repetition-penalty", "no-repeat-ngram"},
    *({"temperature", name} for name in ("top-k", "top-n-sigma", "repetition-penalty", "no-repeat-ngram")),
]


class InexpressibleError(Exception):
    """Its message follows the engine's name."""


def essentials(steps: Sequence[Step]) -> tuple[list[Step], bool]:
    """The steps that do something, and whether the likeliest token is then taken."""
    kept: list[Step] = []
    for step in steps:
        if step.is_greedy:
            while kept and kept[-1].name in _KEEP_THE_LIKELIEST:
                kept.pop()
            return kept, True
        if step.name != "pure" and step.value != _IDLE_AT.get(step.name):
            kept.append(step)
    return kept, False


def require_each_once(steps: Sequence[Step], known: Sequence[str]) -> None:
    names = [step.name for step in steps]
    for name in names:
        if name not in known:
            raise InexpressibleError(f"has no {name}; it has {', '.join(known)}")
        if names.count(name) > 1:
            raise InexpressibleError(f"applies {name} only once")


def in_order(steps: Sequence[Step], order: Sequence[str]) -> list[Step]:
    require_each_once(steps, order)
    ordered = list(steps)
    for end in range(len(ordered), 1, -1):
        for place in range(1, end):
            first, second = ordered[place - 1 : place + 1]
            if order.index(first.name) > order.index(second.name):
                ordered[place - 1 : place + 1] = _swapped(first, second)
    return ordered


def _swapped(first: Step, second: Step) -> list[Step]:
    if {first.name, second.name} in _COMMUTING:
        return [second, first]
    if (first.name, second.name) == ("min-p", "temperature"):  # a temperature raises every ratio to one power
        return [second, replace(first, value=first.value ** (1 / second.value))]
    raise InexpressibleError(f"always applies {second.name} before {first.name}, which keeps other tokens")
