"""What reports are made from."""

import math
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

HUMAN = "human"


class Column(NamedTuple):
    key: str
    label: str
    digits: int
    meaning: str
    percent: bool = False
    better: Literal["higher", "lower"] | None = None  # for a figure that sets a row against the human one

    def shown(self, value: float) -> str:
        value *= 100 if self.percent else 1
        if abs(value) >= 1000:
            return f"{value:,.0f}" if abs(value) < 1e7 else f"{value:.1e}"
        return f"{value:z.{self.digits}f}"


@dataclass(frozen=True)
class Figure:
    """A value with its 95 % interval.

    `mark` is "closest" for the strategy nearest the human text, and "tied" for one that can't be told from it;
    `could_show` is then the least difference between the two that the sample would have shown.
    """

    value: float
    low: float
    high: float
    mark: Literal["closest", "tied"] | None = None
    could_show: float | None = None

    def scaled(self, column: Column) -> "Figure":
        return Figure(100 * self.value, 100 * self.low, 100 * self.high) if column.percent else self


@dataclass(frozen=True)
class Table:
    columns: list[Column]
    rows: dict[str, dict[str, Figure]]  # by name, then by a column's key
    floor: dict[str, float]
    headline: str
    notes: list[str]
    signature: dict[str, str]
    plugins: dict[str, str]  # each file's source

    @property
    def signed(self) -> str:
        return "|".join(f"{name}:{value}" for name, value in self.signature.items())


class Line(NamedTuple):
    label: str
    x: list[float]
    y: list[float]
    band: list[tuple[float, float]] | None = None
    dots: bool = False  # alone, with no line through them
    notes: list[str] | None = None  # beside the points


class Panel(NamedTuple):
    title: str
    x_label: str
    lines: list[Line]
    human: Figure | None = None  # a level across the panel
    log_x: bool = False
    log_y: bool = False
    top: float | None = None


class Chart(NamedTuple):
    name: str
    title: str
    caption: str
    panels: list[Panel]


class FamilyBest(NamedTuple):
    family: str
    strategy: str
    passages: int  # of the search's, that it lasted for
    distance: float  # on those
    reach: float  # the share of human tokens that it could have written


class Verdict(NamedTuple):
    best: str
    advised: str
    advice: str
    findings: list[str]
    ties: dict[str, float]  # each with the gap in distance that would have shown
    families: list[FamilyBest]
    exports: dict[str, dict[str, object]]  # of the advised strategy, by engine
    refusals: list[str]  # why the other engines can't run it
    effort: str
    search_tokens: int


class Report(NamedTuple):
    table: Table
    charts: list[Chart]
    prompts: list[Any]
    texts: dict[str, list[str]]  # by row
    shown: list[str]  # the rows whose samples stand side by side
    verdict: Verdict | None = None  # of a search, whose winner the table checks


class Token(NamedTuple):
    text: str  # empty for a character's first bytes
    id: int
    surprisal: float
    entropy: float
    dropped_by: list[str]

    @property
    def epsilon(self) -> float:
        return self.surprisal - self.entropy


class Inspection(NamedTuple):
    model: str
    precision: str
    prompt: str
    strategies: list[str]
    tokens: list[Token]

    def mean(self, figure: str) -> float:
        return math.fsum(getattr(token, figure) for token in self.tokens) / len(self.tokens)

    @property
    def perplexity(self) -> float:
        return math.exp(min(self.mean("surprisal"), 700))

    def dropped(self, strategy: str) -> int:
        return sum(strategy in token.dropped_by for token in self.tokens)

    def characters(self) -> list[Token]:
        """The tokens, with those that share a character summed as one."""
        merged: list[Token] = []
        for token in self.tokens:
            if merged and not merged[-1].text:
                first = merged.pop()
                dropped_by = [name for name in self.strategies if name in (*first.dropped_by, *token.dropped_by)]
                token = Token(
                    token.text, first.id, first.surprisal + token.surprisal, first.entropy + token.entropy, dropped_by
                )
            merged.append(token)
        return merged
