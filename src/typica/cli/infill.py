"""`typica infill`."""

import json
import re
import shlex
import time
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from typica.cli import options
from typica.cli.output import Output, notes
from typica.corpus.files import STANDARD_INPUT
from typica.corpus.manuscripts import Manuscript
from typica.corpus.tables import JSON
from typica.defaults import DEFAULT_MODEL
from typica.errors import InputError
from typica.infilling.marking import at_mark, at_words
from typica.reports.cells import printable
from typica.reports.fills import FillsView

_TRAINED = "A model from 'typica train infiller'"
_LENGTH = re.compile(r"\s*(\d{1,9})\s*(?:(?:-|–|\.\.|,|to)\s*(\d{1,9})\s*)?")


def infill(
    text: Annotated[
        str | None, Argument(metavar="TEXT", help=r"With \[...] where the gap is. Without it, standard input.")
    ] = None,
    file: Annotated[Path | None, Option("-f", "--file", metavar="FILE", help="A story: text, or .docx.")] = None,
    replace: Annotated[str | None, Option(metavar="WORDS", help="Rewrite these words of the text.")] = None,
    keep: Annotated[bool, Option("--keep", help="Keep the names and rare words of what is replaced.")] = False,
    words: Annotated[
        list[str] | None, Option(metavar="A,B", help="Words or phrases that every fill must hold.")
    ] = None,
    length: Annotated[
        str | None,
        Option(metavar="TOKENS", help="Such as 8-12, or about 40.", show_default="15-30, or as the replaced words"),
    ] = None,
    n: Annotated[int, Option("-n", "--n", min=1, metavar="N", help="How many suggestions.")] = 5,
    pick: Annotated[
        int | None, Option(min=1, metavar="N", help="Write the whole text, with this suggestion in its place.")
    ] = None,
    seed: options.Seed = None,
    method: Annotated[
        Literal["hier-3", "hier-max", "base"] | None,
        Option(metavar="NAME", help="hier-3, hier-max or base.", case_sensitive=False, rich_help_panel=_TRAINED),
    ] = None,
    strategy: Annotated[
        str | None,
        Option("-s", "--strategy", metavar="STEPS", help="How the span is decoded.", rich_help_panel=_TRAINED),
    ] = None,
    model: options.ModelName = DEFAULT_MODEL,
    precision: options.Precision = "auto",
    device: options.Device = "auto",
    as_json: options.AsJson = False,
    out: options.Out = None,
) -> None:
    """Suggest texts for a gap in a story, or other words for a part of it."""
    manuscript, bounds = _manuscript(text, file), _length(length)
    source, name = manuscript.text, manuscript.name
    left, span, right, end = at_mark(source, name) if replace is None else at_words(source, replace, name)
    listed = [word.strip() for entry in words or () for word in re.split(r"(?<!\d),|,(?!\d)", entry) if word.strip()]
    if keep and span is None:
        raise InputError("--keep keeps words of a replaced span; name one with --replace, or give --words.")
    if pick and (pick > n or as_json):
        raise InputError(f"--pick writes the text with one of {n} suggestions; give it 1 to {n}, and no --json.")
    if out and out.suffix.lower() == ".docx":
        raise InputError("Typica writes plain text, not Word files; give -o a name that ends in .txt.")
    output = Output(out, [file] if file else [])

    with notes.status("Starting"):
        from typica.decoding.generation import warm_up
        from typica.infilling.infill import fills_for
        from typica.infilling.order import make_order, worth_keeping
        from typica.loading import load
        from typica.sampling.noise import settle_seed

    loaded, seed = load(model, device=device, precision=precision), settle_seed(seed)
    order = make_order(loaded, left, right, words=listed, length=bounds, seed=seed, replace=span, keep=keep)
    if not loaded.codec.has_encoder:
        with notes.status("Preparing the kernels; the first run compiles them"):
            warm_up(loaded, searches=True)
    began = time.perf_counter()
    with notes.status("Writing"):
        fills = fills_for(order, n, method, strategy)
    offered = worth_keeping(loaded, order.gap, order.replaced) if span else []

    with output.closing():
        if pick:
            if pick > len(fills):
                raise InputError(f"Only {len(fills)} different suggestions were found; pick one of those.")
            output.write_bytes(manuscript.encoded(left + fills[pick - 1].text + right))
        elif as_json or (out is not None and out.suffix.lower() in JSON):
            shared = {"start": len(left), "end": end, "offered": offered, "model": loaded.name, "seed": seed}
            for fill in fills:
                output.write(json.dumps({"text": fill.text, "words": fill.words} | shared) + "\n")
        else:
            output.show(FillsView(order.gap.left, order.gap.right, [(fill.text, fill.words) for fill in fills]))
    if len(fills) < n:
        notes.print(f"Only {len(fills)} of the {n} differ enough; a wider --length would give more.", style="yellow")
    if offered and not (keep or listed or pick):
        kept = shlex.quote(",".join(offered))
        notes.print(printable(f"To stay close to the original, add --keep, which is --words {kept}."), style="dim")
    figures = f"{order.shortest} to {order.longest} tokens · {time.perf_counter() - began:.1f} s · seed {seed}"
    notes.print(figures + ("" if pick else f" · for the whole text, add --seed {seed} --pick N"), style="dim")


def _manuscript(text: str | None, file: Path | None) -> Manuscript:
    if file is not None and text is not None:
        raise InputError("There is both a text and a file; give one of them.")
    if file is not None or options.is_piped(text):
        return Manuscript.read(file or STANDARD_INPUT)
    if not text:
        raise InputError('There is no text; give one, as in: typica infill "She opened the door and [...] again."')
    return Manuscript("the text", options.literal_text(text))


def _length(written: str | None) -> int | tuple[int, int] | None:
    if written is None:
        return None
    if not (found := _LENGTH.fullmatch(written)):
        raise InputError(f"--length is a number of tokens, or a range such as 15-30, not {written!r}.")
    return (int(found[1]), int(found[2])) if found[2] else int(found[1])
