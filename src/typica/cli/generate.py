"""`typica generate`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from typica.cli import options
from typica.cli.output import Output, notes
from typica.corpus.prompts import Entry, read_prompts
from typica.corpus.tables import JSON
from typica.defaults import DEFAULT_MODEL, DEFAULT_NEW_TOKENS
from typica.errors import InputError
from typica.strategy import strategy_for


def generate(
    prompt: Annotated[
        str | None, Argument(metavar="PROMPT", help="The text to continue. Without it, standard input.")
    ] = None,
    file: Annotated[
        Path | None,
        Option("-f", "--file", metavar="FILE", help="Prompts, one a line or in a table; - is standard input."),
    ] = None,
    strategy: options.Strategies = None,
    n: Annotated[int, Option("-n", "--n", min=1, metavar="N", help="Texts for each prompt.")] = 1,
    max_new_tokens: Annotated[int, Option(min=0, metavar="N", help="Stop after so many tokens.")] = DEFAULT_NEW_TOKENS,
    min_new_tokens: Annotated[int, Option(min=0, metavar="N", help="Bar the end token for so many tokens.")] = 0,
    stop: Annotated[
        list[str] | None, Option(metavar="TEXT", help=r"Stop before this text; \n is a line break.")
    ] = None,
    include: Annotated[
        list[str] | None, Option(metavar="TEXT", help="A word or phrase that beam search must work in.")
    ] = None,
    chat: Annotated[bool, Option("--chat", help="Put the prompt in the model's chat template.")] = False,
    heal: Annotated[bool, Option(help="Let a prompt end in a space or inside a word.")] = True,
    seed: options.Seed = None,
    plugin: options.Plugins = None,
    model: options.ModelName = DEFAULT_MODEL,
    precision: options.Precision = "auto",
    device: options.Device = "auto",
    as_json: options.AsJson = False,
    out: options.Out = None,
) -> None:
    """Continue a prompt, or each prompt in a file."""
    for path in plugin or ():
        options.run_plugin(path)
    asked: Sequence[str | None] = strategy or (None,)
    strategies = [str(strategy_for(text, n=n, includes=bool(include))) for text in asked]
    if min_new_tokens > max_new_tokens:
        raise InputError(f"--min-new-tokens is above --max-new-tokens, which is {max_new_tokens}; raise that too.")
    entries = _entries(prompt, file)
    output = Output(out, [*(plugin or ()), *([file] if file else ())])
    as_json = as_json or (out is not None and out.suffix.lower() in JSON)

    with notes.status("Starting"):
        from typica.cli.texts import Presenter
        from typica.decoding.generation import warm_up
        from typica.decoding.request import make_request
        from typica.loading import load
        from typica.sampling.noise import settle_seed

    loaded, seed = load(model, device=device, precision=precision), settle_seed(seed)
    prompts, labels = [entry.prompt for entry in entries], [entry.place for entry in entries]
    stops = [text.replace(r"\n", "\n") for text in stop or ()]
    requests = [
        make_request(
            loaded, prompts, text, max_new_tokens=max_new_tokens, min_new_tokens=min_new_tokens, n=n, seed=seed,
            stop=stops, include=include, chat=chat, heal=heal, labels=labels,
        )
        for text in strategies
    ]  # fmt: skip
    with notes.status("Preparing the kernels; the first run compiles them"):
        warm_up(loaded, searches=any(request.strategy.search for request in requests))
    echo = not (chat or loaded.codec.has_encoder)
    presenter = Presenter(output, prompts, seed, as_json=as_json, echo=echo, several=len(requests) > 1)
    with output.closing():
        for request in requests:
            presenter.show(request)


def _entries(prompt: str | None, file: Path | None) -> list[Entry]:
    if file is not None:
        if prompt is not None:
            raise InputError("There is both a prompt and a file of prompts; give one of them.")
        return read_prompts(file)
    if not (prompt := options.literal_text(prompt)):
        raise InputError('The prompt is empty; give one, as in: typica generate "Once upon a time".')
    return [Entry("The prompt", prompt)]
