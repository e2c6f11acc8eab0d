"""The strategy string: its table of names and ranges, its parser and its printer."""

import difflib
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import product

from typica.defaults import DEFAULT_STRATEGY, DEFAULT_WITH_INCLUDE
from typica.errors import StrategyError

MOST_CHARACTERS = 1000
MOST_SWEPT = 100
NAME = re.compile(r"[a-z][a-z0-9]*([-_][a-z0-9]+)*")
_JOIN = re.compile(r"(?<![\d.][eE])\+")  # not the plus of 1e+3
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_SWEEP = re.compile(r"(?<=[:=]) *(-?\d*\.?\d+(?:[eE]-?\d+)?)\.\.(-?\d*\.?\d+(?:[eE]-?\d+)?)(?:/(\d{1,9}))?", re.ASCII)


@dataclass(frozen=True)
class Number:
    """A number that a step takes. Without a default it must be written."""

    least: float = -math.inf
    most: float = math.inf
    open_below: bool = False
    whole: bool = False
    default: float | None = None

    def read(self, text: str) -> float | None:
        """The number that `text` spells, if it is allowed."""
        value = float(text) if _NUMBER.fullmatch(text) else math.nan
        if not (math.isfinite(value) and self.least <= value <= self.most):
            return None
        if (self.open_below and value == self.least) or (self.whole and not value.is_integer()):
            return None
        return int(value) if self.whole else value

    def __str__(self) -> str:
        kind = "a whole number" if self.whole else "a number"
        if self.most < math.inf:
            return f"{kind} in {'(' if self.open_below else '['}{self.least:g}, {self.most:g}]"
        if self.least > -math.inf:
            return f"{kind} {'>' if self.open_below else '>='} {self.least:g}"
        return kind


@dataclass(frozen=True)
class Form:
    """How a step is written: `name:value,option=number`."""

    example: str
    value: Number | None = None
    options: dict[str, Number] = field(default_factory=dict)


_MASS = Number(0, 1, open_below=True)
_SHARE = Number(0, 1)
_COUNT = Number(1, whole=True)
_POSITIVE = Number(0, open_below=True)

_WIDTH = Number(1, 10_000, whole=True)
_LENGTH_PENALTY = {"length-penalty": Number(-10, 10, default=1)}

SEARCHES = {
    "beam": Form("beam:4", _WIDTH, _LENGTH_PENALTY),
    "stochastic-beam": Form("stochastic-beam:8", _WIDTH),
    "diverse-beam": Form(
        "diverse-beam:8,groups=4,penalty=0.5",
        _WIDTH,
        {"groups": Number(1, whole=True, default=2), "penalty": Number(0, 1e12, default=0.5), **_LENGTH_PENALTY},
    ),
    "contrastive": Form("contrastive:4,alpha=0.6", _WIDTH, {"alpha": Number(0, 1, default=0.6)}),
}
BUILT_IN = {
    "greedy": Form("greedy"),
    "pure": Form("pure"),
    "temperature": Form("temperature:0.7", Number(0)),
    "top-k": Form("top-k:40", _COUNT),
    "top-p": Form("top-p:0.95", _MASS),
    "typical": Form("typical:0.95", _MASS),
    "min-p": Form("min-p:0.05", _SHARE),
    "epsilon": Form("epsilon:0.0003", _SHARE),
    "eta": Form("eta:0.0003", _SHARE),
    "top-n-sigma": Form("top-n-sigma:1", Number(0)),
    "mirostat": Form("mirostat:5", _POSITIVE, {"rate": Number(0, 1, default=0.1)}),
    "repetition-penalty": Form("repetition-penalty:1.2", Number(0.001, 1000)),
    "no-repeat-ngram": Form("no-repeat-ngram:3", _COUNT),
    **SEARCHES,
}
ALIASES = {"nucleus": "top-p"}
REGISTERED: dict[str, Form] = {}


@dataclass(frozen=True)
class Step:
    """One rule with its numbers. `value` is NaN for a rule that takes none."""

    name: str
    value: float = math.nan
    options: dict[str, float] = field(default_factory=dict)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Step) and vars(self) == vars(other)  # in a container, NaN equals itself

    @property
    def is_greedy(self) -> bool:
        return self.name == "greedy" or (self.name == "temperature" and self.value == 0)


@dataclass(frozen=True)
class Strategy:
    """Steps in the order they apply. It prints as it was written; equal steps make equal strategies."""

    steps: tuple[Step, ...]
    text: str = field(compare=False)

    def __str__(self) -> str:
        return self.text

    @property
    def search(self) -> Step | None:
        return self.steps[-1] if self.steps[-1].name in SEARCHES else None


def parse(text: str) -> Strategy:
    """Read a strategy such as `temperature:0.7+top-k:40`."""
    if not isinstance(text, str):
        raise StrategyError(f"A strategy is a string such as '{DEFAULT_STRATEGY}', not {text!r}.")
    if len(text) > MOST_CHARACTERS:
        raise StrategyError(f"A strategy has at most {MOST_CHARACTERS} characters, not {len(text)}.")
    parts = [part.strip() for part in _JOIN.split(text)]
    if not all(parts):
        raise StrategyError(f"The strategy {text!r} has an empty step; write one such as '{DEFAULT_STRATEGY}'.")
    steps = tuple(map(_read_step, parts))
    if reason := _why_meaningless(steps):
        raise StrategyError(f"In {text!r}, {reason}.")
    return Strategy(steps, text.strip())


def sweep(text: str) -> list[Strategy]:
    """The strategies that `text` stands for: `0.2..0.95/6` is six evenly spaced numbers, both ends included."""
    ranges = _SWEEP.findall(text) if isinstance(text, str) and len(text) <= MOST_CHARACTERS else []
    counts = [int(count or 0) for *_, count in ranges]
    if min(counts, default=2) < 2 or math.prod(counts) > MOST_SWEPT:
        raise StrategyError(f"A sweep needs 2 to {MOST_SWEPT} values, as in 'typical:0.2..0.95/6', unlike {text!r}.")
    axes = [_spaced(float(first), float(last), int(count)) for first, last, count in ranges]
    return [_with_numbers(text, numbers) for numbers in product(*axes)] if axes else [parse(text)]


def _spaced(first: float, last: float, count: int) -> list[float]:
    return [first + (last - first) * place / (count - 1) for place in range(count)]


def _with_numbers(text: str, numbers: Iterable[float]) -> Strategy:
    """Each number is rounded if its step takes whole numbers."""
    for number in numbers:
        before = text[: next(_SWEEP.finditer(text)).start()]
        head, *options = _JOIN.split(before)[-1].split(",")
        form = (BUILT_IN | REGISTERED).get(head.partition(":")[0].strip(), Form(""))
        kind = form.options.get(options[-1].strip(" =")) if options else form.value
        text = _SWEEP.sub(f"{number:.0f}" if kind and kind.whole else f"{number:.4g}", text, count=1)
    return parse(text)


def strategy_for(text: str | None, *, n: int, includes: bool) -> Strategy:
    """The strategy, or the default, checked against the number of texts wanted and any phrases to include."""
    strategy = parse(text if text is not None else DEFAULT_WITH_INCLUDE if includes else DEFAULT_STRATEGY)
    search = strategy.search
    if includes and (search is None or search.name != "beam"):
        raise StrategyError(
            f"Only beam search can include phrases, and {strategy} is none; use one such as '{DEFAULT_WITH_INCLUDE}'."
        )
    if search and search.name == "contrastive" and n > 1:
        raise StrategyError(f"contrastive finds one text, not {n}; for several, use diverse-beam or stochastic-beam.")
    if search and n > search.value:
        raise StrategyError(f"{strategy} keeps at most {search.value} texts, not {n}; widen it, or ask for fewer.")
    return strategy


def _why_meaningless(steps: tuple[Step, ...]) -> str | None:
    *before, last = steps
    if any(step.name in SEARCHES for step in steps):
        choosers = [step.name for step in steps if step.is_greedy or step.name in ("pure", "mirostat", *SEARCHES)]
        if len(choosers) > 1:
            first, second = (name.replace("temperature", "temperature:0") for name in choosers[:2])
            return f"{first} and {second} each choose the tokens in their own way; keep one"
        if last.name not in SEARCHES:
            return f"{choosers[0]} has chosen the tokens before {last.name} could apply; put it last"
        if last.name == "diverse-beam" and last.value % last.options["groups"]:
            return f"{last.value} beams make no {last.options['groups']} equal groups; give groups= a divisor"
    if any(step.name == "greedy" for step in before):
        return "greedy leaves one token for the steps after it; put it last"
    return None


def _read_step(text: str) -> Step:
    head, *written = (part.strip() for part in text.split(","))
    name, colon, value = (part.strip() for part in head.partition(":"))
    name = ALIASES.get(name, name)
    forms = BUILT_IN | REGISTERED
    if name not in forms:
        known = {key: form.example for key, form in forms.items()} | {"nucleus": "nucleus:0.95"}
        raise StrategyError(f"There is no step named {name!r}; {_advice(name, known)}")
    form = forms[name]
    given = _split_options(name, written, form)
    if form.value is None and colon:
        raise StrategyError(f"{name} takes no value, so write {form.example!r}, not {text!r}.")
    number = math.nan if form.value is None else _read_number(name, form.value, value if colon else None, form)
    options = {
        key: _read_number(f"{name}'s {key}", option, given.get(key), form) for key, option in form.options.items()
    }
    return Step(name, number, options)


def _split_options(name: str, written: Iterable[str], form: Form) -> dict[str, str]:
    given: dict[str, str] = {}
    for option in written:
        key, _, value = (part.strip() for part in option.partition("="))
        if key.isdecimal():
            raise StrategyError(f"{name} has a comma before {key}; decimals take a point, as in {form.example!r}.")
        if key not in form.options:
            known = {choice: choice for choice in form.options}
            advice = _advice(key, known) if known else "steps are joined with '+'."
            raise StrategyError(f"{name} has no option {key!r}; {advice}")
        if key in given:
            raise StrategyError(f"{name} is given {key} twice; keep one.")
        given[key] = value
    return given


def _read_number(label: str, number: Number, text: str | None, form: Form) -> float:
    value = number.default if text is None else number.read(text)
    if value is None:
        wrong = f", as in {form.example!r}" if text is None else f", not {text!r}"
        raise StrategyError(f"{label} takes {number}{wrong}.")
    return value


def _advice(name: str, examples: dict[str, str]) -> str:
    """The likeliest meaning of a misspelt name, or all the choices."""
    letters = re.sub(r"[^a-z]", "", name.lower())
    by_letters = {key.replace("-", ""): key for key in examples}
    close = difflib.get_close_matches(letters, by_letters, n=1, cutoff=0.7)
    close = close or [key for key in by_letters if len(letters) > 2 and key.startswith(letters)]
    if not close:
        return f"choose from {', '.join(examples)}."
    meant = by_letters[close[0]]
    return f"did you mean {meant}" + ("?" if examples[meant] == meant else f", as in {examples[meant]!r}?")
