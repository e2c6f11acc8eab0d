"""`compare`: a model's strategies beside human text."""

import json
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from typica.corpus.columns import Columns
from typica.corpus.examples import Data, read_corpus
from typica.decoding.arguments import as_texts
from typica.defaults import DEFAULT_PASSAGES, STANDARD_STRATEGIES
from typica.evaluation.comparison import Comparison, save_reports
from typica.evaluation.contenders import Contender, human_row, strategy_rows
from typica.evaluation.crew import crew_at
from typica.evaluation.folder import ROWS
from typica.evaluation.gaps.run import GapRun
from typica.evaluation.kinds import refuse_unused
from typica.evaluation.outside import exported_prompts, outside_rows
from typica.evaluation.setup import Cutting, Setup, checked_budget
from typica.evaluation.summary import summarise
from typica.evaluation.work import Progress, Work
from typica.evaluation.worker import Models
from typica.models.model import Model, require_model
from typica.storage import claim, write_whole

File = str | os.PathLike[str]


def compare(
    model: Model,
    data: Data,
    strategies: str | Iterable[str] | None = None,
    *,
    task: str = "generate",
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
    infiller: Model | None = None,
    seed: int = 0,
    budget: float | None = None,
    out: File | None = None,
    ray: str | None = None,
) -> Comparison:
    """Have each strategy continue or answer `limit` passages of `data`, and measure it beside the human text.

    `data` is a file, a folder, "hf:NAME@SPLIT", or a list of paths, texts or records. Without `strategies` or
    `generations` a standard set runs; with an empty list, the human row alone. The folder `out` keeps every text
    and the reports, and the same call resumes there. `budget` is in seconds. docs/compare.md explains the rest.

    With `task="infill"`, the rows are ways to fill a gap: by the causal `model`, and by a trained `infiller`.
    """
    given: dict[str, object] = {
        "strategies": strategies,
        "max_new_tokens": max_new_tokens,
        "mode": mode != "auto",
        "chat": chat,
    }
    given |= {"template": template, "generations": generations, "mauve_model": mauve_model, "ray": ray}
    refuse_unused(task, {"infiller": infiller}, given)
    models = Models(
        require_model(model, "compare"),
        model if judge is None else require_model(judge, "judge"),
        None if mauve_model is None else require_model(mauve_model, "mauve_model"),
    )
    columns = Columns(prompt_column, reference_column, text_column, group_by)
    corpus, folder = read_corpus(data, columns, detokenize=detokenize), None if out is None else Path(out)
    if task == "infill":
        trained = None if infiller is None else require_model(infiller, "infiller")
        gaps = GapRun(model, trained, judge, corpus, prompt_tokens, limit, seed)
        return gaps.finish(folder, checked_budget(budget), lambda *_: None)
    setup = Setup(models, corpus, Cutting(max_new_tokens, prompt_tokens, mode, chat, template, seed))
    files = [generations] if isinstance(generations, str | os.PathLike) else generations
    run = Run(setup, None if strategies is None else as_texts("strategies", strategies), [*map(Path, files)], limit)
    return run.finish(folder, checked_budget(budget), ray, lambda *_: None)


class Run:
    """A comparison that has been checked in full, and not yet begun."""

    def __init__(self, setup: Setup, strategies: list[str] | None, generations: list[Path], limit: int) -> None:
        rows = strategy_rows((() if generations else STANDARD_STRATEGIES) if strategies is None else strategies)
        self.setup, (self.passages, self.notes) = setup, setup.draw(limit)
        self.rows = [human_row(self.passages), *rows]
        for file in generations:
            for row in outside_rows(file, setup.models.writer, self.passages, setup.task):
                self.rows.append(self._named_apart(row))

    def exported_prompts(self) -> str:
        return exported_prompts(self.passages, self.setup.task)

    def finish(self, out: Path | None, budget: float | None, ray: str | None, progress: Progress) -> Comparison:
        settings, notes, whole = self.setup.settings(), [*self.setup.corpus.notes, *self.notes], len(self.passages)
        with claim(out, settings), crew_at(ray, self.setup.models) as crew:
            work = Work(self.setup, self.passages, out, crew)
            count = work.complete(dict.fromkeys(self.rows, range(whole)), progress, budget)
            if count < whole:
                goes_on = "; the same command goes on from there" if out else ""
                notes.append(f"The budget allowed {count:,} of {whole:,} passages{goes_on}.")
            samples = {row: work.sample(row, range(count)) for row in self.rows}
            report = summarise(samples, self.passages[:count], self.setup.task, settings, notes)
            if out:
                write_whole(out / "prompts.jsonl", self.exported_prompts())
                keys, groups = {row.name: row.key for row in self.rows}, [own.group for own in self.passages[:count]]
                write_whole(out / ROWS, json.dumps({"keys": keys, "groups": groups}) + "\n")
                save_reports(report, out)
        return Comparison(report)

    def _named_apart(self, row: Contender) -> Contender:
        while any(other.name == row.name for other in self.rows):
            row = replace(row, name=f"{row.name} (another)")
        return row
