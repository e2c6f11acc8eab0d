"""Keywords for vLLM's `SamplingParams`, which are also fields of a request to its server."""

from collections.abc import Sequence

from typica.engines.chains import InexpressibleError, Settings, essentials, in_order
from typica.strategy import Step

# In the order they apply, each with the value that turns it off.
_OFF = {"repetition-penalty": 1.0, "temperature": 1.0, "min-p": 0.0, "top-k": -1, "top-p": 1.0}
_LEAST_TEMPERATURE = 0.01


def settings(steps: Sequence[Step]) -> Settings:
    kept, is_greedy = essentials(steps)
    values = _OFF | {step.name: step.value for step in in_order(kept, list(_OFF))}
    if values["temperature"] < _LEAST_TEMPERATURE:
        raise InexpressibleError(f"raises any temperature between 0 and {_LEAST_TEMPERATURE} to that")
    values |= {"temperature": 0.0} if is_greedy else {}
    found: Settings = {name.replace("-", "_"): value for name, value in values.items()}
    return found | {"presence_penalty": 0.0, "frequency_penalty": 0.0}
