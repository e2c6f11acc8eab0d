"""One tuning from start to end: size it, screen, search, and check the winner on passages held out."""

import json
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from typica.engines.exporting import engine_named, runs_in
from typica.errors import InputError, StrategyError
from typica.evaluation.comparison import save_reports
from typica.evaluation.contenders import Contender, digest, human_row, strategy_row, strategy_rows
from typica.evaluation.crew import crew_at
from typica.evaluation.measures import Sample
from typica.evaluation.passages import FEWEST_PASSAGES
from typica.evaluation.setup import Setup
from typica.evaluation.summary import summarise
from typica.evaluation.work import Progress, Work
from typica.reports.results import Verdict
from typica.storage import claim, remembered, write_whole
from typica.strategy import parse
from typica.tuning import sizing, verdict
from typica.tuning.candidates import candidates
from typica.tuning.distance import Distance, checked_weights
from typica.tuning.halving import Outcome, halve, texts_for
from typica.tuning.result import Tuning
from typica.tuning.screen import screen

_SCREENED = 32  # passages
_ENOUGH = 32  # passages in each half
_READING = 0.6  # the cost of reading a text, where writing one costs 1


class Aim(NamedTuple):
    families: list[str] | None
    sweeps: list[str]
    engine: str | None
    baseline: str | None
    weights: Mapping[str, float] | None
    allow_tokenized: bool


class Run:
    """A tuning that has been checked in full, and not yet begun."""

    def __init__(self, setup: Setup, aim: Aim, limit: int | None) -> None:
        if setup.corpus.looks_tokenised and not aim.allow_tokenized:
            raise InputError(
                f"{setup.corpus.name} looks tokenised, and the search would chase its spacing; "
                "pass --detokenize, or --allow-tokenized if it is meant so."
            )
        self.setup, self.limit = setup, limit
        self.engine = None if aim.engine is None else engine_named(aim.engine)
        self.candidates = candidates(aim.families, aim.sweeps, self.engine)
        self.sweeps, self.weights = strategy_rows(aim.sweeps), checked_weights(aim.weights, replies=setup.task.replies)
        self.baseline = None if aim.baseline is None else str(parse(aim.baseline))
        if self.baseline and self.engine and not runs_in(self.baseline, self.engine):
            raise StrategyError(f"{self.engine} can't run the baseline, {self.baseline}; leave one of them out.")
        self.yardsticks = [*filter(None, [self.baseline]), "pure", "top-p:0.95", setup.models.writer.own_strategy]
        for half in (0, 1):
            setup.draw(FEWEST_PASSAGES if limit is None else limit, half)
        self.done, self.total = 0.0, 0.0  # in texts

    def finish(self, out: Path | None, budget: float, ray: str | None, progress: Progress) -> Tuning:
        setup, self.progress = self.setup, progress
        settings = {"command": "tune", **setup.settings()}
        with claim(out, settings), crew_at(ray, setup.models) as crew:
            count = self.limit or remembered(
                out and out / "sizes" / f"{budget:g}s.json",
                lambda: sizing.passages_within(budget, sizing.seconds_a_text(setup) * self._texts(1) / crew.size),
            )
            searched, held = setup.draw(count, half=0), setup.draw(count, half=1)
            self.total = self._texts(len(searched.passages))
            outcome = self._search(Work(setup, searched.passages, out and out / "search", crew), out)

            best = self.candidates[outcome.ranking[0]].name
            work = Work(setup, held.passages, out and out / "held-out", crew, half=1)
            rows = [human_row(held.passages), *strategy_rows([best, *self.yardsticks])]
            samples = self._generate(work, dict.fromkeys(rows, range(len(held.passages))))
            distance = Distance(samples[rows[0]], self.weights)
            tests = math.comb(len(rows) - 1, 2)  # as the table's marks count them, so that the two agree
            by_key = {row.key: sample for row, sample in samples.items()}

            def lead(strategy: str, rival: str) -> float:
                ahead, behind = (by_key[strategy_row(parse(name)).key] for name in (strategy, rival))
                return verdict.difference(behind, ahead, distance, held.passages, tests).shown

            found = self._verdict(outcome, best, lead, verdict.ties(self.candidates, outcome, searched.passages))

            fewest = min(len(held.passages), len(searched.passages))
            notes = [*setup.corpus.notes, *held.notes, *self._too_short(fewest, count), *verdict.LIMITS]
            weights = ",".join(f"{name}={weight:g}" for name, weight in self.weights.items())
            signed = settings | {"engine": self.engine, "weights": weights}
            report = summarise(samples, held.passages, setup.task, signed, notes, [distance.measure])
            report = report._replace(
                charts=[*verdict.family_charts(self.candidates, outcome, searched.passages), *report.charts],
                verdict=found,
            )
            tuning = Tuning(found, report)
            if out:
                save_reports(report, out)
                write_whole(out / "tuning.json", json.dumps(tuning.to_dict(), indent=2) + "\n")
        return tuning

    def _texts(self, passages: int) -> float:
        """The whole run's cost."""
        families = len({candidate.family for candidate in self.candidates})
        return texts_for(families, passages) + passages * (1 + len(strategy_rows(self.yardsticks)) + 2.5 * _READING)

    def _search(self, work: Work, out: Path | None) -> Outcome:
        passages = work.worker.passages
        (human,) = self._generate(work, {human_row(passages): range(len(passages))}).values()
        distance, count = Distance(human, self.weights), min(len(passages), _SCREENED)
        key = digest(count, [own.name for own in self.candidates], [row.key for row in self.sweeps])
        screened = remembered(
            out and out / "screens" / f"{key}.json",
            lambda: screen(work.worker, count, self.candidates, lambda: self._advance(_READING)).tolist(),
        )

        def generate(wanted: Mapping[int, range]) -> dict[int, Sample]:
            rows = {number: strategy_row(self.candidates[number].strategy) for number in wanted}
            samples = self._generate(work, {rows[number]: indices for number, indices in wanted.items()})
            return {number: samples[row] for number, row in rows.items()}

        lengths = human.texts.lengths[:count]
        surprisal = float(distance.human[:count, 0] @ lengths / max(lengths.sum(), 1))
        return halve(self.candidates, np.array(screened), surprisal, distance, generate)

    def _generate(self, work: Work, wanted: Mapping[Contender, range]) -> dict[Contender, Sample]:
        began = self.done
        cost = sum(work.lacking(row, indices) * (1 if row.strategy else _READING) for row, indices in wanted.items())
        work.complete(wanted, lambda done, total: self._advance(began + cost * done / total - self.done))
        return {row: work.sample(row, indices) for row, indices in wanted.items()}

    def _advance(self, texts: float) -> None:
        self.done += texts
        self.progress(self.done, max(self.total, self.done))

    def _verdict(
        self, outcome: Outcome, best: str, lead: Callable[[str, str], float], ties: dict[str, float]
    ) -> Verdict:
        def standing(strategy: str) -> str:
            margin = lead(best, strategy)
            return "beats" if margin > 0 else "loses to" if margin < 0 else "can't be told from"

        own = self.setup.models.writer.own_strategy
        roles = {own: " (the checkpoint's own)"} | ({self.baseline: " (the baseline)"} if self.baseline else {})
        findings = [
            f"On the held-out passages it {standing(name)} {name}{roles.get(name, '')}."
            for name in dict.fromkeys(self.yardsticks)
            if parse(name) != parse(best)
        ]
        usable = [name for name in self.yardsticks if not self.engine or runs_in(name, self.engine)]
        advised = max([best, *usable], key=lambda name: lead(name, best))
        advice = f"Use {advised}"
        if self.baseline and lead(advised, self.baseline) <= 0:
            advised, advice = self.baseline, f"Keep {self.baseline}"
        effort = f"Screened {len(self.candidates):,} settings, and searched with {outcome.texts:,} generated texts."
        bests = verdict.family_bests(self.candidates, outcome)
        exports, refusals = verdict.exports(advised, self.engine)
        return Verdict(best, advised, advice, findings, ties, bests, exports, refusals, effort, outcome.tokens)

    def _too_short(self, passages: int, wanted: int) -> list[str]:
        if passages >= _ENOUGH:
            return []
        mend = "give more text" if passages < wanted else "raise the limit" if self.limit else "raise the budget"
        return [f"{passages} passages in a half are too few to tell most settings apart; {mend}."]
