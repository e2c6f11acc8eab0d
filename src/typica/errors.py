"""The errors that a user can mend. Each message is one sentence with the cause and the mend."""

from numbers import Integral


class TypicaError(Exception):
    """Base of every error that the user can mend."""


class StrategyError(TypicaError, ValueError):
    """A strategy can't be read, or can't be used here."""


class InputError(TypicaError, ValueError):
    """An argument, a text or a file can't be used."""


class ModelError(TypicaError):
    """A model can't be found, loaded or used for this call."""


def whole_number(name: str, value: object, *, least: int | None = None) -> int:
    """`value` as an `int`, or an error that names the argument."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise InputError(f"{name} must be a whole number, not {value!r}.")
    if least is not None and int(value) < least:
        raise InputError(f"{name} must be at least {least}, not {value}.")
    return int(value)


def first_line(error: BaseException) -> str:
    """Another library's message, cut to fit inside one of our sentences."""
    lines = str(error).strip().splitlines()
    return lines[0].rstrip(". ") if lines else type(error).__name__
