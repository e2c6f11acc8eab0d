"""The rows of a comparison, and what makes each one the same row in a later run."""

import hashlib
import inspect
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from typica.errors import StrategyError
from typica.evaluation.task import Passage
from typica.reports.results import HUMAN
from typica.sampling.registry import OWN_RULES
from typica.strategy import MOST_SWEPT, REGISTERED, Strategy, sweep


class Plugin(NamedTuple):
    file: str
    source: str


@dataclass(frozen=True, eq=False)
class Contender:
    """A strategy, or texts that were written elsewhere: one for each passage, with whether it was cut."""

    name: str
    key: str  # safe as a file's name
    strategy: Strategy | None = None
    given: list[tuple[str, bool]] = field(default_factory=list)
    plugins: dict[str, Plugin] = field(default_factory=dict)  # by rule
    notes: list[str] = field(default_factory=list)


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:12]


def human_row(passages: Iterable[Passage]) -> Contender:
    return Contender(HUMAN, HUMAN, given=[(passage.human, passage.capped) for passage in passages])


def strategy_row(strategy: Strategy) -> Contender:
    plugins = {step.name: _plugin(step.name) for step in strategy.steps if step.name in REGISTERED}
    numbers = [(step.name, float(step.value), [float(own) for own in step.options.values()]) for step in strategy.steps]
    words = "_".join(f"{name}-{value:g}".removesuffix("-nan") for name, value, _ in numbers)
    identity = digest(numbers, [plugin.source for plugin in plugins.values()])
    key = f"{re.sub(r'[^a-z0-9._-]', '', words)[:60]}.{identity}"
    return Contender(str(strategy), key, strategy, plugins=plugins)


def strategy_rows(texts: Iterable[str]) -> list[Contender]:
    """Sweeps are written out, and a strategy that is spelt in two ways counts once."""
    rows: dict[str, Contender] = {}
    for strategy in (strategy for text in texts for strategy in sweep(text)):
        row = strategy_row(strategy)
        rows.setdefault(row.key, row)
        if len(rows) > MOST_SWEPT or str(strategy) == HUMAN:
            raise StrategyError(f"A comparison takes at most {MOST_SWEPT} strategies, and none may be named {HUMAN}.")
    return list(rows.values())


def _plugin(rule: str) -> Plugin:
    """The whole file, since a rule may call its neighbours."""
    function = inspect.unwrap(OWN_RULES[rule].function)
    try:
        file = Path(inspect.getfile(function))
        return Plugin(file.name, file.read_text("utf-8") if file.is_file() else inspect.getsource(function))
    except (OSError, TypeError, ValueError):  # typed at a prompt, or no function
        code = getattr(function, "__code__", None)
        return Plugin(rule, f"# No source. {(code.co_code, code.co_consts, code.co_names) if code else function!r}")
