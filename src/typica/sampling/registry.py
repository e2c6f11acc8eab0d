"""Users' own rules."""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import Tensor

from typica.errors import StrategyError, first_line
from typica.strategy import ALIASES, BUILT_IN, NAME, REGISTERED, Form, Number, Step

Rule = TypeVar("Rule", bound=Callable[..., Tensor])


@dataclass(frozen=True)
class OwnRule:
    function: Callable[..., Tensor]
    value: inspect.Parameter | None
    options: dict[str, inspect.Parameter]  # by their names in a strategy
    needs_history: bool

    def __call__(self, step: Step, logits: Tensor, history: Tensor | None) -> Tensor:
        keywords: dict[str, object] = {"history": history} if self.needs_history else {}
        keywords |= {self.value.name: _as_declared(step.value, self.value)} if self.value else {}
        keywords |= {own.name: _as_declared(step.options[key], own) for key, own in self.options.items()}
        try:
            result = self.function(logits.log_softmax(-1), **keywords)
        except Exception as error:
            raise StrategyError(f"The rule {step.name} raised {type(error).__name__}: {first_line(error)}.") from error
        if not isinstance(result, Tensor) or result.shape != logits.shape:
            given = list(result.shape) if isinstance(result, Tensor) else type(result).__name__
            raise StrategyError(
                f"The rule {step.name} must return a tensor of shape {list(logits.shape)}, not {given}."
            )
        kept = logits.masked_fill(~result, -math.inf) if result.dtype == torch.bool else result.detach().to(logits)
        kept = kept.masked_fill(logits == -math.inf, -math.inf)  # what was dropped or barred stays so
        if len(broken := (~kept.amax(-1).isfinite()).nonzero()):
            raise StrategyError(
                f"The rule {step.name} left row {int(broken[0])} with no token, a NaN or +inf; "
                "it must keep at least one token."
            )
        return kept


OWN_RULES: dict[str, OwnRule] = {}


def _as_declared(value: float, parameter: inspect.Parameter) -> float:
    """Whole numbers arrive as `int`, which `topk` and slices need, unless the rule asks for `float`."""
    return int(value) if float(value).is_integer() and parameter.annotation not in (float, "float") else value


def _number(name: str, parameter: inspect.Parameter) -> Number:
    default = None if parameter.default is parameter.empty else parameter.default
    if parameter.default is not parameter.empty and not isinstance(default, int | float):
        raise StrategyError(f"The rule {name} takes only numbers, but its {parameter.name} defaults to {default!r}.")
    return Number(whole=parameter.annotation in (int, "int"), default=default)


def register(name: str) -> Callable[[Rule], Rule]:
    """Make a function in plain PyTorch a step of any strategy.

    The function takes log-probabilities [rows, vocab] and returns new logits, or a mask of the tokens to keep.
    Its second parameter is the step's value and any others are options, so `rule(log_probs, mass, floor=0.0)`
    is written `name:0.9,floor=0.01`. A parameter named `history` receives the tokens so far, [rows, length],
    padded on the left with -1. Registering a name again replaces the rule.
    """
    if not isinstance(name, str) or not NAME.fullmatch(name):
        raise StrategyError(f"A rule needs a lower-case name, as in @typica.register('my-rule'), not {name!r}.")
    if name in BUILT_IN or name in ALIASES:
        raise StrategyError(f"{name} is a built-in step; give the rule another name.")

    def add(function: Rule) -> Rule:
        rest = list(inspect.signature(function).parameters.values())[1:]
        named = [own for own in rest if own.kind not in (own.VAR_POSITIONAL, own.VAR_KEYWORD)]
        numbers = [own for own in named if own.name != "history"]
        needs_history = len(numbers) < len(named)
        value = numbers.pop(0) if numbers else None
        options = {own.name.replace("_", "-"): own for own in numbers}
        example = f"{name}:1" if value else name
        example += "".join(f",{key}=1" for key, own in options.items() if own.default is own.empty)
        REGISTERED[name] = Form(
            example, _number(name, value) if value else None, {key: _number(name, own) for key, own in options.items()}
        )
        OWN_RULES[name] = OwnRule(function, value, options, needs_history)
        return function

    return add
