"""Keywords for transformers' `generate`, and the strategy that a checkpoint's own keywords come to."""

from collections.abc import Sequence
from typing import Any

from typica.engines.chains import InexpressibleError, Settings, essentials, in_order
from typica.errors import StrategyError
from typica.strategy import Step, parse

# In the order they apply, each with its keyword and the value that turns it off.
_PENALTIES = {"repetition-penalty": ("repetition_penalty", 1.0), "no-repeat-ngram": ("no_repeat_ngram_size", 0)}
_WARPERS = {
    "temperature": ("temperature", 1.0),
    "top-k": ("top_k", 0),
    "top-p": ("top_p", 1.0),
    "min-p": ("min_p", None),
    "typical": ("typical_p", 1.0),
    "epsilon": ("epsilon_cutoff", 0.0),
    "eta": ("eta_cutoff", 0.0),
}
_KEYWORDS: dict[str, tuple[str, float | None]] = {**_PENALTIES, **_WARPERS}
_HIDDEN_TOP_K = 50
# What a checkpoint may ask for, and no step stands for.
_OFF = {"min_length": 0, "min_new_tokens": None, "encoder_repetition_penalty": 1.0, "encoder_no_repeat_ngram_size": 0}


def settings(steps: Sequence[Step]) -> Settings:
    kept, is_greedy = essentials(steps)
    beam = kept.pop() if kept and kept[-1].name == "beam" else None
    kept = in_order(kept, list(_KEYWORDS))
    allowed = ("no-repeat-ngram",) if beam else _PENALTIES if is_greedy else _KEYWORDS
    for step in kept:
        if step.name not in allowed:
            raise InexpressibleError(f"doesn't apply {step.name} in this way before {'a beam' if beam else 'greedy'}")
        if step.name in ("epsilon", "eta") and step.value == 1:
            raise InexpressibleError(f"ignores {step.name}:1")
    found: Settings = {"do_sample": not beam and not is_greedy, "num_beams": int(beam.value) if beam else 1}
    found |= dict(_KEYWORDS.values() if found["do_sample"] else _PENALTIES.values())
    found |= {_KEYWORDS[step.name][0]: step.value for step in kept} | _OFF
    if found["do_sample"]:
        found["top_h"] = None
    if beam and beam.value > 1:
        penalty = float(beam.options["length-penalty"])
        found |= {"length_penalty": penalty, "early_stopping": False, "renormalize_logits": bool(kept)}
    return found


def own_strategy(generation: Any) -> str:
    """What transformers would run for this generation config. Its minimum length is no part of a strategy."""

    def written(keywords: dict[str, Any]) -> list[str]:
        values = {name: getattr(generation, keyword, None) for name, (keyword, _) in keywords.items()}
        values |= {"top-k": _HIDDEN_TOP_K} if "top-k" in values and values["top-k"] is None else {}
        return [f"{name}:{value}" for name, value in values.items() if value not in (None, keywords[name][1])]

    beams, penalty = getattr(generation, "num_beams", None) or 1, getattr(generation, "length_penalty", None)
    if getattr(generation, "do_sample", None):
        steps = written(_KEYWORDS) or ["pure"]
    else:
        search = f"beam:{beams}" + ("" if penalty in (None, 1) else f",length-penalty={penalty}")
        steps = [*written(_PENALTIES), "greedy" if beams == 1 else search]
    try:
        return str(parse("+".join(steps)))
    except StrategyError:  # a checkpoint's preferences never keep it from loading
        return "greedy"
