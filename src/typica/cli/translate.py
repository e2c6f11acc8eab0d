"""`typica translate`."""

import json
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from typica.cli import options
from typica.cli.output import Output, notes, refuse_to_overwrite
from typica.cli.progress import forecasting
from typica.corpus.bitext import lines_of, read_lines, side_by_side
from typica.corpus.files import STANDARD_INPUT, name_of
from typica.corpus.tables import JSON
from typica.errors import InputError
from typica.reports.cells import printable
from typica.reports.terminal import GridView
from typica.storage import write_whole

if TYPE_CHECKING:
    from typica.models.model import Model
    from typica.translation.translator import Translator

DEFAULT_TRANSLATOR = "google-t5/t5-small"
_DECODING, _MEASURING = "Decoding; with --reference, each may be repeated", "Measuring"


def translate(
    text: Annotated[str | None, Argument(metavar="TEXT", help="Without it, standard input.")] = None,
    file: Annotated[Path | None, Option("-f", "--file", metavar="FILE", help="A sentence on each line.")] = None,
    models: Annotated[
        list[str] | None,
        Option("-m", "--model", metavar="NAME", help="Repeat it to measure several.", show_default=DEFAULT_TRANSLATOR),
    ] = None,
    strategies: Annotated[
        list[str] | None,
        Option(
            "-s",
            "--strategy",
            metavar="STEPS",
            help="If autoregressive.",
            show_default="beam:4",
            rich_help_panel=_DECODING,
        ),
    ] = None,
    decode: Annotated[
        list[str] | None, Option(metavar="NAME", help="Fertilities: argmax, average or npd.", rich_help_panel=_DECODING)
    ] = None,
    samples: Annotated[
        list[int] | None,
        Option(metavar="N", min=1, help="For npd, which it implies.", show_default="10", rich_help_panel=_DECODING),
    ] = None,
    passes: Annotated[
        list[int] | None,
        Option(metavar="N", min=1, help="Of mask-predict or refine.", show_default="10", rich_help_panel=_DECODING),
    ] = None,
    lengths: Annotated[
        list[int] | None,
        Option(metavar="K", min=1, help="For mask-predict to try.", show_default="5", rich_help_panel=_DECODING),
    ] = None,
    policy: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="What to mask again: least-confident, lowest-entropy, highest-entropy, left-to-right or uniform.",
            show_default="mask-predict",
            rich_help_panel=_DECODING,
        ),
    ] = None,
    teacher: Annotated[
        str | None, Option(metavar="NAME", help="Chooses in npd.", show_default="the model's own")
    ] = None,
    template: Annotated[
        str | None, Option(metavar="TEXT", help="What a model such as T5 reads around {prompt}.")
    ] = None,
    trace: Annotated[bool, Option("--trace", help="Show how a parallel model came to each translation.")] = False,
    batch_size: Annotated[int, Option(metavar="N", min=1, max=1024, help="Sentences at once.")] = 32,
    seed: Annotated[int, Option(metavar="N", help="Of samples.")] = 0,
    reference: Annotated[
        Path | None, Option(metavar="FILE", help="Report quality and speed against it.", rich_help_panel=_MEASURING)
    ] = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE.svg", help="Plot one against the other.", rich_help_panel=_MEASURING)
    ] = None,
    precision: options.Precision = "auto",
    device: options.Device = "auto",
    as_json: options.AsJson = False,
    out: options.Out = None,
) -> None:
    """Translate a line at a time, or measure translators against a reference."""
    if file is not None and text is not None:
        raise InputError("There is both a text and a file; give one of them.")
    lines = (
        read_lines(file or STANDARD_INPUT) if file or options.is_piped(text) else lines_of(options.literal_text(text))
    )
    if not lines and file is None:
        raise InputError('There is no text; give one, as in: typica translate "A dog runs."')
    inputs, name = [path for path in (file, reference) if path], name_of(file) if file else "The text"
    pairs = side_by_side(lines, read_lines(reference), name, name_of(reference)) if reference else []
    if halves := sum(any(pair) and not all(pair) for pair in pairs):
        notes.print(f"Left out {halves:,} lines that are empty in only one of the two.", style="yellow")
    if reference and (trace or not (pairs := [pair for pair in pairs if all(pair)])):
        raise InputError("--reference measures lines that have text in both files, and shows no --trace.")
    if plot and (not reference or plot.suffix.lower() != ".svg"):
        raise InputError("--plot draws what --reference measures, into a file whose name ends in .svg.")
    if plot:
        refuse_to_overwrite(plot, inputs)
    output, as_json = Output(out, inputs), as_json or (out is not None and out.suffix.lower() in JSON)
    with notes.status("Starting"):
        from typica.loading import load
        from typica.translation.translator import refuse_unused

    loaded = [load(own, device=device, precision=precision) for own in dict.fromkeys(models or [DEFAULT_TRANSLATOR])]
    judge = load(teacher, device=device, precision=precision) if teacher else None
    asked: dict[str, list[Any] | None] = {"strategy": strategies, "decode": decode, "samples": samples}
    asked |= {"policy": policy, "lengths": lengths, "passes": passes}
    translators = dict(_translators(loaded, asked, judge, template, seed))
    refuse_unused(translators.values())
    with output.closing():
        if reference:
            _measure(translators, pairs, batch_size, plot, output, as_json)
        elif len(translators) > 1:
            raise InputError(
                f"There are {len(translators)} ways to translate; give one, or measure them with --reference."
            )
        else:
            _write(next(iter(translators.values())), lines, batch_size, trace, output, as_json)


def _translators(
    models: list["Model"], asked: dict[str, list[Any] | None], teacher: "Model | None", template: str | None, seed: int
) -> Iterator[tuple[str, "Translator"]]:
    """Each model with every setting that it takes. An option that none takes goes to all, and is refused."""
    from typica.translation.parallel import Options
    from typica.translation.translator import Translator, takes

    taken = {name for model in models for name in takes(model)}
    for model in models:
        own = {name: values for name, values in asked.items() if values and (name in takes(model) or name not in taken)}
        settings = [dict(zip(own, values, strict=True)) for values in product(*own.values())]
        if "decode" in own and "samples" in own:  # samples go with npd alone
            others = [{"decode": name} for name in own["decode"] if name != "npd"]
            settings = others + [{"samples": count} for count in own["samples"]]
        for setting in settings:
            words = [*map(_in_words, setting, setting.values())]
            strategy, name = setting.pop("strategy", None), ", ".join([model.name, *words])
            yield name, Translator(model, strategy, Options(**setting), teacher, template, seed)


def _in_words(option: str, value: str | int) -> str:
    singular = "pass" if option == "passes" else option.removesuffix("s")
    return value if isinstance(value, str) else f"{value} {singular if value == 1 else option}"


def _write(
    translator: "Translator", lines: list[str], batch_size: int, trace: bool, output: Output, as_json: bool
) -> None:
    from typica.translation import traces
    from typica.translation.translate import reporting
    from typica.translation.translator import text_of

    if trace and not translator.parallel:
        raise InputError(f"{translator.model.name} writes a token at a time, so it has no trace; leave --trace out.")
    output.write("")
    with forecasting("Translating") as progress:
        for number, pieces in enumerate(reporting(translator, translator.lines(lines, batch_size)), 1):
            shown = [traces.traced(translator.model.codec, piece) for piece in pieces if trace]
            record = {"source": lines[number - 1], "text": text_of(pieces)} | ({"trace": shown} if trace else {})
            output.write((json.dumps(record) if as_json else text_of(pieces)) + "\n")
            for line in (line for own in shown if not as_json for line in traces.as_lines(own)):
                notes.print(printable(line), style="dim")
            progress(number, len(lines))


def _measure(
    translators: dict[str, "Translator"],
    pairs: list[tuple[str, str]],
    batch_size: int,
    plot: Path | None,
    output: Output,
    as_json: bool,
) -> None:
    from typica.evaluation import translations
    from typica.reports.charts import drawn

    with forecasting("Translating") as progress:
        rows = translations.measured(translators, pairs, batch_size, progress)
    if as_json:
        output.write("".join(json.dumps(row) + "\n" for row in rows))
    else:
        repeats = translations.repeated_share([reference for _, reference in pairs])
        legend = [
            "BLEU has its 95 % interval.",
            f"Repeats are words that equal the one before; the reference has {100 * repeats:.1f} %.",
            f"Times are for a sentence, alone on the first {min(len(pairs), translations.TIMED_ALONE)}.",
            "With samples or lengths, a batch holds at most 256 of them.",
            f"Speed is against the first row. {rows[0]['signature']}",
        ]
        output.show(GridView(f"{len(pairs):,} sentences", translations.grid(rows), legend, []))
    if plot:
        write_whole(plot, drawn(translations.trade_off(rows)))
