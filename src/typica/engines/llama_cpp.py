"""Fields of a request to llama.cpp's server."""

from collections.abc import Sequence

from typica.engines.chains import InexpressibleError, Settings, essentials, require_each_once
from typica.strategy import Step

# Each step's name in `samplers`, and its field.
_SAMPLERS = {
    "repetition-penalty": ("penalties", "repeat_penalty"),
    "temperature": ("temperature", "temperature"),
    "top-k": ("top_k", "top_k"),
    "top-p": ("top_p", "top_p"),
    "min-p": ("min_p", "min_p"),
    "typical": ("typ_p", "typical_p"),
    "top-n-sigma": ("top_n_sigma", "top_n_sigma"),
}
_OFF: Settings = {
    "temperature": 1.0, "dynatemp_range": 0.0, "top_k": 0, "top_p": 1.0, "min_p": 0.0, "typical_p": 1.0,
    "repeat_penalty": 1.0, "presence_penalty": 0.0, "frequency_penalty": 0.0, "min_keep": 0, "mirostat": 0,
}  # fmt: skip


def settings(steps: Sequence[Step]) -> Settings:
    kept, is_greedy = essentials(steps)
    kept += [Step("top-k", 1)] * is_greedy
    require_each_once(kept, [*_SAMPLERS, "mirostat"])
    names = [step.name for step in kept]
    if "mirostat" in names:
        if names not in (["mirostat"], ["temperature", "mirostat"]):
            raise InexpressibleError("runs mirostat in place of all other steps but a temperature before it")
        rule = {"mirostat": 2, "mirostat_tau": kept[-1].value, "mirostat_eta": kept[-1].options["rate"]}
        return _OFF | rule | {step.name: step.value for step in kept[:-1]}
    if "top-n-sigma" in names:
        place = names.index("top-n-sigma")
        if not kept[place].value:
            raise InexpressibleError("ignores top-n-sigma:0")
        if "typical" in names[place:]:
            raise InexpressibleError("finds no entropy after top-n-sigma, so typical can't follow it")
    # An empty list of samplers could be taken for none given.
    found = {"samplers": [_SAMPLERS[name][0] for name in names] or ["temperature"]} | _OFF
    found |= {_SAMPLERS[step.name][1]: step.value for step in kept}
    return found | ({"repeat_last_n": -1} if "repetition-penalty" in names else {})
