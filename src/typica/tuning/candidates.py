"""The settings that a search may choose from."""

from collections.abc import Sequence
from typing import NamedTuple

from typica.engines.exporting import runs_in
from typica.errors import InputError, StrategyError
from typica.evaluation.contenders import strategy_row
from typica.strategy import Strategy, parse, sweep

TEMPERATURES = (0.7, 0.8, 0.9, 1.0, 1.1, 1.25, 1.5)
_MASSES = tuple(n / 100 for n in (20, 30, 40, 50, 55, 60, 65, 70, 75, 80, 83, 86, 88, 90, 92, 94, 95, 96, 98, 99))


def _geometric(first: float, last: float, count: int = len(_MASSES)) -> tuple[float, ...]:
    return tuple(float(f"{first * (last / first) ** (step / (count - 1)):.2g}") for step in range(count))


GRIDS: dict[str, tuple[float, ...]] = {
    "temperature": tuple(round(0.3 + 0.02 * step, 2) for step in range(56)),
    "top-k": (2, 3, 5, 7, 10, 15, 20, 30, 40, 60, 100, 150, 250, 400, 640, 1000, 1600, 2500, 5000, 10000),
    "top-p": _MASSES,
    "typical": _MASSES,
    "min-p": _geometric(1e-4, 0.3),
    "eta": _geometric(1e-5, 0.4),
}


class Candidate(NamedTuple):
    name: str  # the strategy
    family: str
    value: float  # its place along the family
    temperature: float  # that comes before the family's own step

    @property
    def strategy(self) -> Strategy:
        return parse(self.name)


def candidates(families: Sequence[str] | None, sweeps: Sequence[str], engine: str | None) -> list[Candidate]:
    """Each family alone and after each temperature. A sweep is a family too, and takes any setting that it shares."""
    if unknown := [name for name in families or () if name not in GRIDS]:
        raise InputError(f"There is no family {unknown[0]!r}; choose from {', '.join(GRIDS)}, or add a sweep with -s.")
    members = {
        name: {f"{name}:{value:g}": value for value in GRIDS[name]}
        for name in (GRIDS if families is None else families)
    }
    members |= {text: _members(text) for text in sweeps}
    found = []
    for family, values in members.items():
        is_tempered = "temperature:" in next(iter(values))
        own = [
            Candidate(text if temperature == 1 else f"temperature:{temperature:g}+{text}", family, value, temperature)
            for temperature in ((1.0,) if is_tempered else TEMPERATURES)
            for text, value in values.items()
        ]
        own = [candidate for candidate in own if engine is None or runs_in(candidate.name, engine)]
        if not own and (families is not None or family in sweeps):
            raise StrategyError(f"{engine} can't run {family}; leave one of them out.")
        found += own
    if not found:
        raise InputError("There is nothing to search; name a family or a sweep.")
    last = {strategy_row(candidate.strategy).key: place for place, candidate in enumerate(found)}
    return [found[place] for place in sorted(last.values())]


def _members(text: str) -> dict[str, float]:
    strategies = sweep(text)
    if stateful := next(
        (own for own in strategies if own.search or "mirostat" in (step.name for step in own.steps)), None
    ):
        raise StrategyError(
            f"{stateful} has state, so it can't be screened; set it against the winner with --baseline."
        )
    numbers = [[number for step in own.steps for number in (step.value, *step.options.values())] for own in strategies]
    swept = [column for column in zip(*numbers, strict=True) if len(set(column)) == len(strategies) > 1]
    return dict(zip(map(str, strategies), swept[0] if swept else range(len(strategies)), strict=True))
