"""A finished run as a report."""

from collections.abc import Sequence
from typing import Any

import typica
from typica.evaluation import plots
from typica.evaluation.contenders import Contender, digest
from typica.evaluation.measures import MEASURES, OF_REPLIES, TELLING_FOR_REPLIES, VARIANTS, Measure, Sample
from typica.evaluation.tabulation import human_floor, tabulate
from typica.evaluation.task import Passage, Task
from typica.metrics.uncertainty import Blocks
from typica.reports.results import HUMAN, Report, Table

_MATCHED_LENGTH = 0.9  # of the human length, either way
_FEW_FOR_MAUVE = 500


def summarise(
    rows: dict[Contender, Sample],
    passages: Sequence[Passage],
    task: Task,
    settings: dict[str, Any],
    notes: list[str],
    leading: Sequence[Measure] = (),
) -> Report:
    """`leading` are further columns, which come first."""
    samples, blocks = {row.name: sample for row, sample in rows.items()}, Blocks([own.group for own in passages])
    plugins = {rule: plugin for row in rows for rule, plugin in row.plugins.items()}
    signature = signature_of(settings, len(passages), blocks.count, VARIANTS)
    signature |= {f"plugin-{rule}": f"{file}#{digest(source)}" for rule, (file, source) in plugins.items()}
    table = Table(
        columns=[],
        rows={name: {} for name in samples},
        floor={},
        headline=_headline(settings, task, len(passages)),
        notes=[*notes, *(note for row in rows for note in row.notes), *_cautions(samples)],
        signature=signature,
        plugins=dict(plugins.values()),
    )
    for measure in (*leading, *MEASURES, *(OF_REPLIES if task.replies else ())):
        key = measure.column.key
        figures = tabulate(measure, samples, blocks, marks=task.replies or key not in TELLING_FOR_REPLIES)
        if figures:
            table.columns.append(measure.column)
            if (floor := human_floor(measure, samples[HUMAN], blocks)) is not None:
                table.floor[key] = floor
        for name, figure in figures.items():
            table.rows[name][key] = figure
    strategies = {row.name: row.strategy for row in rows if row.strategy}
    return Report(
        table,
        plots.charts(table, samples, strategies, replies=task.replies),
        [passage.prompt for passage in passages],
        {name: [text for text, _ in sample.written] for name, sample in samples.items()},
        plots.shown_rows(list(samples)),
    )


def _headline(settings: dict[str, Any], task: Task, count: int) -> str:
    what = f"replies of up to {task.new_tokens}" if task.replies else f"continuations of {task.new_tokens}"
    judged = f", judged by {settings['judge']['name']}" if settings["judge"] else ""
    return f"{settings['model']['name']} on {settings['data']['name']}: {count:,} {what} tokens{judged}"


def signature_of(settings: dict[str, Any], texts: int, blocks: int, variants: dict[str, str]) -> dict[str, str]:
    signature = {"typica": typica.__version__}
    for name, value in settings.items():
        if isinstance(value, dict):
            value = (
                f"{value['name']}#{value['digest']}" if "digest" in value else f"{value['name']},{value['precision']}"
            )
        if value is not None and value is not False:
            signature[name.replace("_", "-")] = "yes" if value is True else str(value).replace("\n", r"\n")
    signature |= {"columns": settings["data"]["columns"]} if settings["data"]["columns"] else {}
    return signature | {"texts": str(texts), **variants, "intervals": f"jackknife,{blocks}"}


def _cautions(samples: dict[str, Sample]) -> list[str]:
    lengths = {name: max(float(sample.texts.lengths.mean()), 1) for name, sample in samples.items()}
    unmatched = [
        name for name, own in lengths.items() if not _MATCHED_LENGTH <= own / lengths[HUMAN] <= 1 / _MATCHED_LENGTH
    ]
    cautions = []
    if unmatched:
        cautions.append(
            f"The texts of {', '.join(unmatched)} differ in length from the human ones by more than a tenth, "
            "which alone moves REP, Zipf, Self-BLEU, dist-k and MAUVE."
        )
    if len(samples) > 1 and len(samples[HUMAN].texts) < _FEW_FOR_MAUVE:
        cautions.append(f"MAUVE reads high on fewer than {_FEW_FOR_MAUVE} texts; compare it only within this table.")
    return cautions
