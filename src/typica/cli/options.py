"""Options that several commands share."""

import importlib.util
import os
import re
import sys
import traceback
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from typica.cli.output import notes
from typica.corpus.files import STANDARD_INPUT, read_text
from typica.defaults import DEFAULT_STRATEGY
from typica.errors import InputError, first_line

_MODEL, _OUTPUT = "Model", "Output"
_DURATION = re.compile(r"(\d*\.?\d+)(h|min|m|s)")
_UNITS = {"h": 3600, "m": 60, "s": 1}

ModelName = Annotated[
    str, Option("-m", "--model", metavar="NAME", help="A name on huggingface.co, or a folder.", rich_help_panel=_MODEL)
]
Precision = Annotated[
    Literal["auto", "float32", "bfloat16"],
    Option(metavar="NAME", help="float32, bfloat16, or auto: bfloat16 where it is fast.", rich_help_panel=_MODEL),
]
Device = Annotated[str, Option(metavar="NAME", help="cpu, cuda, mps, or auto.", rich_help_panel=_MODEL)]
Strategies = Annotated[
    list[str] | None,
    Option(
        "-s",
        "--strategy",
        metavar="STEPS",
        help="Such as greedy, top-p:0.9 or temperature:0.7+top-k:40. Repeat it to see several.",
        show_default=DEFAULT_STRATEGY,
    ),
]
Plugins = Annotated[
    list[Path] | None, Option("--plugin", metavar="FILE", help="A Python file that registers rules of your own.")
]
Seed = Annotated[int | None, Option(metavar="N", help="The same seed gives the same text.", show_default="random")]
Budget = Annotated[str | None, Option(metavar="TIME", help="Stop after about so long, such as 5m, and report.")]
Data = Annotated[
    Path | None,
    Option(metavar="FOLDER", envvar="TYPICA_DATA", help="Where stories and studies are kept.", show_default="your own"),
]
AsJson = Annotated[bool, Option("--json", help="Write one JSON object a line.", rich_help_panel=_OUTPUT)]
Out = Annotated[
    Path | None,
    Option(
        "-o",
        "--out",
        metavar="FILE",
        help="Write to this file; a .json(l) name implies --json.",
        rich_help_panel=_OUTPUT,
    ),
]


def seconds(budget: str | None) -> float | None:
    if budget is None:
        return None
    written = budget.lower().replace(" ", "")
    parts = _DURATION.findall(written)
    total = sum(float(number) * _UNITS[unit[0]] for number, unit in parts)
    if not total or "".join(map("".join, parts)) != written:
        raise InputError(f"A budget is a time such as 90s, 5m or 1h30m, not {budget!r}.")
    return total


def address(url: str | None) -> str | None:
    if url is not None and not re.fullmatch(r"https?://([\w.-]+|\[[\da-f:]+\])(:\d+)?/?", url, re.I):
        raise InputError(f"--url is an address with no path, such as https://rate.example.org, not {url!r}.")
    return url and url.rstrip("/")


def is_piped(argument: str | None) -> bool:
    """Whether the text is standard input: that is piped in, or asked for with a dash."""
    return argument == "-" or (argument is None and sys.stdin is not None and not sys.stdin.isatty())


def literal_text(argument: str | None) -> str:
    if is_piped(argument):
        return read_text(STANDARD_INPUT).removesuffix("\n")
    if argument and "." in argument and os.path.isfile(argument):  # noqa: PTH113 (Path raises for a long text)
        notes.print(f"Taking the words {argument!r} as they stand; to read that file, use -f.", style="yellow")
    return argument or ""


def run_plugin(path: Path) -> None:
    name = f"typica_plugin_{path.stem}"
    spec = importlib.util.spec_from_file_location(name, path.resolve())
    if spec is None or spec.loader is None or not path.is_file():
        raise InputError(f"The plug-in {path} is not a Python file; check the path.")
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == spec.origin]
        where = f" at line {lines[-1]}" if lines else ""
        raise InputError(
            f"The plug-in {path} failed{where} with {type(error).__name__}: {first_line(error)}."
        ) from error
