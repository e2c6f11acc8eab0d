"""Fill the same gaps in every way, have a judge read the results, and report."""

import json
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from typica.corpus.examples import Corpus
from typica.errors import InputError, ModelError, whole_number
from typica.evaluation.comparison import Comparison, save_reports
from typica.evaluation.folder import Log, Scores, Written
from typica.evaluation.gaps.columns import UNRANKED, measures
from typica.evaluation.gaps.judging import JOIN_TOKENS, judged
from typica.evaluation.gaps.spans import Span, draw_spans
from typica.evaluation.gaps.writers import Writer, writers
from typica.evaluation.measures import VARIANTS, Sample
from typica.evaluation.setup import checked_limit, identity
from typica.evaluation.summary import signature_of
from typica.evaluation.tabulation import human_floor, tabulate
from typica.evaluation.work import Progress
from typica.infilling.marking import MARK
from typica.infilling.trained.script import CONTEXT
from typica.metrics.uncertainty import Blocks
from typica.models.model import Model, is_infiller
from typica.reports.results import HUMAN, Chart, Line, Panel, Report, Table
from typica.storage import claim, write_whole

_ROUND = 6  # spans, whose beams and whose readings each make one batch
_ROOM = 100  # tokens that the judge needs beside a context


class GapRun:
    """A comparison that has been checked in full, and not yet begun."""

    def __init__(
        self,
        model: Model,
        infiller: Model | None,
        judge: Model | None,
        corpus: Corpus,
        context: int | None,
        limit: int,
        seed: int,
    ) -> None:
        stock, infiller, self.judge = _cast(model, infiller, judge)
        seed, context = whole_number("seed", seed), whole_number("prompt_tokens", context or CONTEXT, least=JOIN_TOKENS)
        if context + _ROOM > self.judge.window:
            raise InputError(f"{self.judge.name} holds {self.judge.window} tokens; ask for a shorter context.")
        self.spans, self.notes = draw_spans(self.judge, corpus, context, checked_limit(limit), seed)
        self.corpus, self.rows = corpus, writers(stock, infiller, seed)
        if self.judge is stock:
            self.notes.append("The model judges the join that it searched for; name a second one with --judge.")
        self.settings: dict[str, Any] = {
            "command": "compare --task infill",
            "model": stock and identity(stock),
            "infiller": infiller and identity(infiller),
            "judge": identity(self.judge),
            "detokenize": corpus.detokenized,
            "data": {"name": corpus.name, "digest": corpus.digest, "columns": corpus.columns},
            "prompt_tokens": context,
            "seed": seed,
        }

    def finish(self, out: Path | None, budget: float | None, progress: Progress) -> Comparison:
        notes = [*self.corpus.notes, *self.notes]
        with claim(out, self.settings):
            logs = {row: Log(out, row.key) for row in self.rows}
            count = self._complete(logs, budget, progress)
            if count < len(self.spans):
                goes_on = "; the same command goes on from there" if out else ""
                notes.append(f"The budget allowed {count:,} of {len(self.spans):,} spans{goes_on}.")
            samples = {
                row.name: Sample([log.texts[at] for at in range(count)], [log.scores[at] for at in range(count)])
                for row, log in logs.items()
            }
            report = self._report(samples, self.spans[:count], notes)
            if out:
                lines = (json.dumps({"id": at, **span._asdict()}) + "\n" for at, span in enumerate(self.spans[:count]))
                write_whole(out / "spans.jsonl", "".join(lines))
                save_reports(report, out)
        return Comparison(report)

    def _complete(self, logs: dict[Writer, Log], budget: float | None, progress: Progress) -> int:
        """Every row takes a round of spans before any takes the next, so a run that stops early is a smaller run."""
        everything = range(len(self.spans))
        rounds = (everything[start : start + _ROUND] for start in everything[::_ROUND])
        due = [own for own in rounds if any(at not in log.scores for at in own for log in logs.values())]
        began = time.monotonic()
        for done, indices in enumerate(due):
            progress(done, len(due))
            if budget and done and (time.monotonic() - began) * (done + 1) / done > budget:
                return indices.start
            for row, log in logs.items():
                if unwritten := [at for at in indices if at not in log.texts]:
                    texts = row.write([self.spans[at] for at in unwritten])
                    log.add({at: Written(text, False) for at, text in zip(unwritten, texts, strict=True)}, {})
            self._judge(logs, indices)
        return len(self.spans)

    def _judge(self, logs: dict[Writer, Log], indices: range) -> None:
        spans = [self.spans[at] for at in indices]
        wanted = [(row, at) for row, log in logs.items() for at in indices if at not in log.scores]
        verdicts = judged(self.judge, spans, [(at - indices.start, logs[row].texts[at].text) for row, at in wanted])
        readings = {row: row.read(spans) for row in dict(wanted) if row.read}
        for (row, at), (fill, join) in zip(wanted, verdicts, strict=True):
            authors = readings[row][at - indices.start] if row in readings else []
            figures = fill.surprisals, fill.entropies, [join, sum(authors), len(authors)]
            logs[row].add({}, {at: Scores(fill.token_ids, *(np.array(part, np.float32) for part in figures))})

    def _report(self, samples: dict[str, Sample], spans: Sequence[Span], notes: list[str]) -> Report:
        settings, blocks = self.settings, Blocks([span.group for span in spans])
        names = " and ".join(settings[role]["name"] for role in ("model", "infiller") if settings[role])
        headline = f"{names} on {self.corpus.name}: {len(spans):,} gaps, judged by {self.judge.name}"
        signature = signature_of(settings, len(spans), blocks.count, {"rouge-1": VARIANTS["rouge-1"], "dist": "words"})
        table = Table([], {name: {} for name in samples}, {}, headline, notes, signature, {})
        for measure in measures(samples):
            key = measure.column.key
            if figures := tabulate(measure, samples, blocks, marks=key not in UNRANKED):
                table.columns.append(measure.column)
            if figures and key not in UNRANKED and (floor := human_floor(measure, samples[HUMAN], blocks)) is not None:
                table.floor[key] = floor
            for name, figure in figures.items():
                table.rows[name][key] = figure
        texts = {name: [own.text for own in sample.written] for name, sample in samples.items()}
        notes += [f"{name} left {own.count('')} of the gaps empty." for name, own in texts.items() if "" in own]
        return Report(
            table, [_trade_off(table)], [f"{span.left} {MARK}{span.right}" for span in spans], texts, list(samples)
        )


def _cast(model: Model, infiller: Model | None, judge: Model | None) -> tuple[Model | None, Model | None, Model]:
    """The stock model, the infiller and the judge."""
    stock = None if is_infiller(model) and infiller is None else model
    infiller, judge = infiller if stock else model, judge or stock
    if infiller and not is_infiller(infiller):
        raise ModelError(f"{infiller.name} is no infiller; give a folder that 'typica train infiller' wrote.")
    if judge is None:
        raise ModelError("An infiller can't judge its own join; name a causal model with --judge.")
    if other := next((own for own in (stock, judge) if own and own.codec.has_encoder), None):
        raise ModelError(
            f"{other.name} is an encoder-decoder model, which can't continue or judge a story; use a causal one."
        )
    return stock, infiller, judge


def _trade_off(table: Table) -> Chart:
    def panel(title: str, key: str) -> Panel:
        rows = {name: row for name, row in table.rows.items() if key in row and "dist_1" in row}
        return Panel(
            title,
            "dist-1",
            [Line(name, [row["dist_1"].value], [row[key].value], dots=True) for name, row in rows.items()],
        )

    panels = [panel("Join", "join"), panel("ROUGE-1", "rouge_1"), panel("Judge's perplexity", "perplexity")]
    return Chart(
        "variety", "What variety costs", "Each method's variety of words, against its fit and its fluency.", panels
    )
