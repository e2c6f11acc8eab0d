"""Find what a run still lacks, have it done, and store it."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from typica.decoding.batching import ACCELERATOR_ROWS
from typica.errors import InputError
from typica.evaluation.contenders import Contender
from typica.evaluation.crew import Crew
from typica.evaluation.folder import Log, Written
from typica.evaluation.measures import Sample
from typica.evaluation.setup import Setup
from typica.evaluation.task import Passage
from typica.evaluation.worker import Done, Job, Worker
from typica.models.model import Model

Progress = Callable[[float, float], None]  # work done, and in all

_CPU_ROWS = 32
_READ_TOGETHER = 8
_READING = 0.5  # the cost of reading a token, where writing one costs 1


def round_size(model: Model) -> int:
    return _CPU_ROWS if model.device.type == "cpu" else ACCELERATOR_ROWS


class Work:
    def __init__(
        self, setup: Setup, passages: Sequence[Passage], folder: Path | None, crew: Crew, half: int = 0
    ) -> None:
        """The halves get other random numbers, or a prompt that both hold would be continued alike."""
        self.worker = Worker(setup.models, setup.task, passages, setup.seed ^ half)
        self.folder, self.crew = folder, crew
        self.round_size = round_size(setup.models.writer)
        self.logs: dict[str, Log] = {}

    def sample(self, row: Contender, indices: range) -> Sample:
        log, passages = self._log(row), self.worker.passages
        texts, scores = [log.texts[index] for index in indices], [log.scores[index] for index in indices]
        return Sample(texts, scores, [passages[index].prompt for index in indices])

    def lacking(self, row: Contender, indices: range) -> int:
        return sum(index not in self._log(row).scores for index in indices)

    def complete(self, wanted: Mapping[Contender, range], progress: Progress, budget: float | None = None) -> int:
        """Write and score each row's passages, and say up to which passage that is done.

        Every row takes one round of passages before any takes the next, so a run that stops early is a smaller run.
        One round is always done, whatever the budget.
        """
        reached = max(indices.stop for indices in wanted.values())
        rows = {row.key: row for row in wanted}.values()
        rounds = {
            start: [job for row in rows for job in self._jobs(row, wanted[row], start)]
            for start in range(0, reached, self.round_size)
        }
        began, done, total = time.monotonic(), 0.0, sum(job.cost for jobs in rounds.values() for job in jobs)

        def in_time() -> Iterator[Job]:
            nonlocal reached
            asked = 0.0
            for start, jobs in rounds.items():
                asked += sum(job.cost for job in jobs)
                if budget and done and jobs and (time.monotonic() - began) * asked / done > budget:
                    reached = start
                    return
                yield from jobs

        for job, event in self.crew.run(self.worker, in_time()):
            if isinstance(event, Done):
                self.logs[job.key].add(*event)
            else:
                progress(done := done + event * job.cost, total)
        return reached

    def _log(self, row: Contender) -> Log:
        if row.key not in self.logs:
            log = self.logs[row.key] = Log(self.folder, row.key)
            given = {index: Written(*pair) for index, pair in enumerate(row.given)}
            if any(log.texts.get(index, written) != written for index, written in given.items()):
                raise InputError(f"{self.folder} holds other passages than these settings give; name another folder.")
            log.add({index: written for index, written in given.items() if index not in log.texts}, {})
        return self.logs[row.key]

    def _jobs(self, row: Contender, wanted: range, start: int) -> Iterator[Job]:
        log, request = self._log(row), self.worker.request
        width = replace(request, strategy=row.strategy).rows if row.strategy else 1
        size = max(self.round_size // width, 1) if row.strategy else _READ_TOGETHER
        indices = range(max(start, wanted.start), min(start + self.round_size, wanted.stop))
        for first in range(0, len(indices), size):
            batch = [index for index in indices[first : first + size] if index not in log.scores]
            unscored = {index: log.texts[index].text for index in batch if index in log.texts}
            unwritten = [index for index in batch if index not in unscored]
            # The human row pays for an encoder, whose work the others share.
            contexts, encoding = [request.openings[index].context for index in batch], 0.15 if row.strategy else 1
            read = sum(len(context.tokens) + encoding * len(context.source) for context in contexts)
            cost = _READING * read + request.max_new_tokens * (_READING * len(unscored) + width * len(unwritten))
            if batch:
                yield Job(row.key, row.strategy, unwritten, unscored, cost)
