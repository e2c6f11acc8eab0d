"""`compare`: a model's strategies beside human text."""

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from typica.corpus.columns import Columns
from typica.corpus.examples import Corpus, Data, read_corpus
from typica.decoding.arguments import as_texts
from typica.decoding.scoring import score
from typica.defaults import DEFAULT_PASSAGES, STANDARD_STRATEGIES
from typica.errors import InputError, ModelError, whole_number
from typica.evaluation.comparison import Comparison, save_reports
from typica.evaluation.contenders import Contender, human_row, strategy_rows
from typica.evaluation.folder import Log, claim, write_whole
from typica.evaluation.outside import exported_prompts, outside_rows
from typica.evaluation.passages import FEWEST_PASSAGES, choose_task, draw_passages
from typica.evaluation.summary import summarise
from typica.evaluation.work import Models, Progress, Work
from typica.models.model import Model, require_model

File = str | os.PathLike[str]

MOST_PASSAGES = 100_000
_PROBE = "The ferry left at 7:40, and nobody aboard knew why the captain was singing."


def compare(
    model: Model,
    data: Data,
    strategies: str | Iterable[str] | None = None,
    *,
    limit: int = DEFAULT_PASSAGES,
    max_new_tokens: int | None = None,
    prompt_tokens: int | None = None,
    mode: str = "auto",
    chat: bool = False,
    template: str | None = None,
    prompt_column: str | None = None,
    reference_column: str | None = None,
    text_column: str | None = None,
    group_by: str | None = None,
    detokenize: bool = False,
    generations: File | Iterable[File] = (),
    judge: Model | None = None,
    mauve_model: Model | None = None,
    seed: int = 0,
    budget: float | None = None,
    out: File | None = None,
) -> Comparison:
    """Have each strategy continue or answer `limit` passages of `data`, and measure it beside the human text.

    `data` is a file, a folder, "hf:NAME@SPLIT", or a list of paths, texts or records. Without `strategies` or
    `generations` a standard set runs; with an empty list, the human row alone. The folder `out` keeps every text
    and the reports, and the same call resumes there. `budget` is in seconds. docs/compare.md explains the rest.
    """
    models = Models(
        require_model(model, "compare"),
        model if judge is None else require_model(judge, "judge"),
        None if mauve_model is None else require_model(mauve_model, "mauve_model"),
    )
    files = [generations] if isinstance(generations, str | os.PathLike) else generations
    plan = Plan(
        None if strategies is None else as_texts("strategies", strategies), [Path(file) for file in files],
        limit, max_new_tokens, prompt_tokens, mode, chat, template, seed, budget, None if out is None else Path(out),
    )  # fmt: skip
    columns = Columns(prompt_column, reference_column, text_column, group_by)
    return Run(models, read_corpus(data, columns, detokenize=detokenize), plan).finish(lambda *_: None)


@dataclass(frozen=True)
class Plan:
    strategies: list[str] | None
    generations: list[Path]
    limit: int
    max_new_tokens: int | None
    prompt_tokens: int | None
    mode: str
    chat: bool
    template: str | None
    seed: int
    budget: float | None
    out: Path | None

    def __post_init__(self) -> None:
        if whole_number("limit", self.limit, least=FEWEST_PASSAGES) > MOST_PASSAGES:
            raise InputError(f"limit must be at most {MOST_PASSAGES:,}, not {self.limit:,}.")
        whole_number("seed", self.seed)
        for name in ("max_new_tokens", "prompt_tokens"):
            if getattr(self, name) is not None:
                whole_number(name, getattr(self, name), least=1)
        if self.budget is not None and not (isinstance(self.budget, int | float) and 0 < self.budget < math.inf):
            raise InputError(f"budget must be a number of seconds above 0, not {self.budget!r}.")


class Run:
    """A comparison that has been checked in full, and not yet begun."""

    def __init__(self, models: Models, corpus: Corpus, plan: Plan) -> None:
        if models.mauve and models.mauve.codec.has_encoder:
            raise ModelError(f"MAUVE's features come from a causal model, and {models.mauve.name} is none.")
        self.models, self.corpus, self.plan = models, corpus, plan
        model, standard = models.writer, () if plan.generations else STANDARD_STRATEGIES
        strategies = strategy_rows(standard if plan.strategies is None else plan.strategies)
        lengths = {"new_tokens": plan.max_new_tokens, "prompt_tokens": plan.prompt_tokens}
        self.task = choose_task(model, corpus, mode=plan.mode, chat=plan.chat, **lengths)
        self.passages, self.notes = draw_passages(
            model, corpus, self.task, limit=plan.limit, seed=int(plan.seed), template=plan.template
        )
        self.rows = [human_row([(passage.human, passage.capped) for passage in self.passages]), *strategies]
        for row in (row for file in plan.generations for row in outside_rows(file, model, self.passages, self.task)):
            self.rows.append(self._named_apart(row))

    def exported_prompts(self) -> str:
        return exported_prompts(self.passages, self.task)

    def finish(self, progress: Progress) -> Comparison:
        out, settings, notes = self.plan.out, self._settings(), [*self.corpus.notes, *self.notes]
        with claim(out, settings):
            if out:
                write_whole(out / "prompts.jsonl", self.exported_prompts())
            by_key = {row.key: Log(out, row.key) for row in self.rows}
            logs = {row: by_key[row.key] for row in self.rows}
            work = Work(self.models, self.task, self.passages, logs, settings["seed"])
            count = work.run(self.plan.budget, progress)
            if count < len(self.passages):
                goes_on = "; the same command goes on from there" if out else ""
                notes.append(f"The budget allowed {count:,} of {len(self.passages):,} passages{goes_on}.")
            report = summarise(logs, self.passages[:count], self.task, settings, notes)
            if out:
                save_reports(report, out)
        return Comparison(report)

    def _named_apart(self, row: Contender) -> Contender:
        while any(other.name == row.name for other in self.rows):
            row = replace(row, name=f"{row.name} (another)")
        return row

    def _settings(self) -> dict[str, Any]:
        """All that a stored text or score depends on, but for its strategy."""
        models, task = self.models, self.task
        cuts = any(example.prompt is None for example in self.corpus.examples)
        return {
            "model": _identity(models.writer),
            "detokenize": self.corpus.detokenized,
            "data": {"name": self.corpus.name, "digest": self.corpus.digest, "columns": self.corpus.columns},
            "mode": "reply" if task.replies else "continuation",
            "chat": bool(task.chat),
            "template": self.plan.template,
            "prompt_tokens": int(task.prompt_tokens) if cuts else None,
            "max_new_tokens": int(task.new_tokens),
            "seed": int(self.plan.seed),
            "judge": None if models.judge is models.writer else _identity(models.judge),
            "mauve_model": models.mauve and _identity(models.mauve),
        }


def _identity(model: Model) -> dict[str, Any]:
    """The probe tells a model from another that was later saved under its name."""
    (scored,) = score(model, _PROBE, prompts="Write.")
    return {"name": model.name, "precision": model.precision, "probe": [round(own, 4) for own in scored.surprisals]}
