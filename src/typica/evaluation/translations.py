"""Translators beside a reference: quality, and speed."""

import time
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF

from typica.corpus.bitext import Pair
from typica.infilling.gap import words_of
from typica.metrics.uncertainty import Blocks, jackknife
from typica.reports.results import Chart, Line, Panel
from typica.translation.translator import Translator, text_of

TIMED_ALONE = 200  # sentences
_TURN = 20  # sentences that each translates alone before the next has its turn
_BATCHES_A_TURN = 16

Row = dict[str, Any]


def measured(
    translators: Mapping[str, Translator],
    pairs: Sequence[Pair],
    batch_size: int,
    progress: Callable[[float, float], None],
) -> list[Row]:
    """All take turns on the same sentences, so that a busy machine slows them alike."""
    sources, references = (list(side) for side in zip(*pairs, strict=True))
    alone, stride = sources[:TIMED_ALONE], batch_size * _BATCHES_A_TURN
    turns = [(alone[start : start + _TURN], False) for start in range(0, len(alone), _TURN)]
    turns += [(sources[start : start + stride], True) for start in range(0, len(sources), stride)]
    texts: dict[str, list[str]] = {name: [] for name in translators}
    seconds, done = {name: [0.0, 0.0] for name in translators}, 0
    for translator in translators.values():
        list(translator.lines(sources[:3], 1))  # kernels and teachers are loaded by the first use
    for lines, is_batched in turns:
        for name, translator in translators.items():
            began = time.perf_counter()
            written = [*map(text_of, translator.lines(lines, batch_size if is_batched else 1))]
            seconds[name][is_batched] += time.perf_counter() - began
            texts[name] += written * is_batched
            progress(done := done + len(lines), len(translators) * (len(alone) + len(sources)))
    return [
        {"name": name, "model": translators[name].model.name, **quality(texts[name], references)}
        | {"ms_alone": 1000 * own[0] / len(alone), "ms_batched": 1000 * own[1] / len(sources), "batch_size": batch_size}
        for name, own in seconds.items()
    ]


def quality(texts: Sequence[str], references: Sequence[str]) -> Row:
    bleu, by_sentence = BLEU(force=True), BLEU(effective_order=True)
    value = bleu.corpus_score(texts, [references]).score
    scores = (by_sentence.sentence_score(text, [own]) for text, own in zip(texts, references, strict=True))
    counts = np.array([[*own.counts, *own.totals, own.sys_len, own.ref_len] for own in scores])

    def of(subset: Any) -> float:
        sums = counts[subset].sum(0).tolist()
        return float(BLEU.compute_bleu(sums[:4], sums[4:8], sums[8], sums[9], smooth_method="exp").score)

    margin = jackknife([of], Blocks(range(len(texts)))).margin() if len(texts) > 1 else 100
    return {
        "bleu": value,
        "bleu_interval": [max(value - margin, 0), min(value + margin, 100)],
        "chrf": CHRF().corpus_score(texts, [references]).score,
        "repeated": repeated_share(texts),
        "signature": str(bleu.get_signature()),
    }


def repeated_share(texts: Sequence[str]) -> float:
    """Of the words, those that are the same as the one before."""
    words = [*map(words_of, texts)]
    return sum(a == b for own in words for a, b in pairwise(own)) / max(sum(map(len, words)), 1)


def grid(rows: list[Row]) -> list[list[str]]:
    def cells(row: Row) -> list[str]:
        speeds = [
            own for key in ("ms_alone", "ms_batched") for own in (f"{row[key]:.2f}", f"{rows[0][key] / row[key]:.1f}×")
        ]
        bleu = "{:.1f} ({:.1f}–{:.1f})".format(row["bleu"], *row["bleu_interval"])
        return [row["name"], bleu, f"{row['chrf']:.1f}", f"{100 * row['repeated']:.1f}", *speeds]

    header = ["", "BLEU", "chrF", "Repeats %", "ms, alone", "Speed", f"ms, batch {rows[0]['batch_size']}", "Speed"]
    return [header, *map(cells, rows)]


def trade_off(rows: list[Row]) -> Chart:
    def panel(title: str, key: str) -> Panel:
        lines = []
        for model in dict.fromkeys(row["model"] for row in rows):
            own = [row for row in rows if row["model"] == model]
            notes = [row["name"].removeprefix(model).removeprefix(", ") for row in own]
            lines.append(Line(model, [row[key] for row in own], [row["bleu"] for row in own], dots=True, notes=notes))
        return Panel(title, "milliseconds a sentence", lines, log_x=True)

    panels = [
        panel("BLEU, a sentence at a time", "ms_alone"),
        panel(f"In batches of {rows[0]['batch_size']}", "ms_batched"),
    ]
    return Chart("translation", "Quality against speed", "", panels)
