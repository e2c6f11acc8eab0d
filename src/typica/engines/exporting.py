"""`export`."""

from typing import Any

from typica.engines import huggingface, llama_cpp, vllm
from typica.engines.chains import InexpressibleError
from typica.errors import InputError, StrategyError
from typica.strategy import parse

ENGINES = {"transformers": huggingface.settings, "llama.cpp": llama_cpp.settings, "vllm": vllm.settings}


def export(strategy: str, engine: str) -> dict[str, Any]:
    """The settings that give a strategy's distribution in "transformers", "llama.cpp" or "vllm".

    The engine's hidden defaults are switched off. What it can't express is refused, never approximated.
    """
    engine = engine_named(engine)
    try:
        return ENGINES[engine](parse(strategy).steps)
    except InexpressibleError as error:
        raise StrategyError(f"{strategy} can't be exported: {engine} {error}.") from error


def engine_named(name: object) -> str:
    if not isinstance(name, str) or name.lower() not in ENGINES:
        raise InputError(f"The engine must be one of {', '.join(ENGINES)}, not {name!r}.")
    return name.lower()


def runs_in(strategy: str, engine: str) -> bool:
    try:
        export(strategy, engine)
    except StrategyError:
        return False
    return True
