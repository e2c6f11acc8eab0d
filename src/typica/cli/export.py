"""`typica export`."""

import json
from typing import Annotated

from typer import Argument, Option

from typica.cli.output import Output
from typica.engines import exporting


def export(
    strategy: Annotated[str, Argument(metavar="STRATEGY", help="Such as temperature:0.8+top-p:0.95.")],
    engine: Annotated[str, Option(metavar="NAME", help="transformers, llama.cpp or vllm.", show_default=False)],
    as_json: Annotated[bool, Option("--json", help="Write the JSON on one line.")] = False,
) -> None:
    """Print the settings that give a strategy's distribution in another engine."""
    Output(None, ()).write(json.dumps(exporting.export(strategy, engine), indent=None if as_json else 2) + "\n")
