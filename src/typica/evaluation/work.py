"""Write and score what a run still lacks."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from torch import Tensor

from typica.decoding.batching import ACCELERATOR_ROWS
from typica.decoding.generation import ticks
from typica.decoding.request import Request, make_request
from typica.decoding.results import Generation, Traced
from typica.decoding.scoring import read_passages
from typica.evaluation.contenders import Contender
from typica.evaluation.folder import Log, Scores, Written
from typica.evaluation.passages import drawn_tokens
from typica.evaluation.task import Passage, Task, joined
from typica.models.model import Model
from typica.models.network import Context

Progress = Callable[[float, float], None]  # work done, and in all

_CPU_ROWS = 32
_READ_TOGETHER = 8
_MAUVE_TOKENS = 1024
_READING = 0.5  # the cost of reading a token, where writing one costs 1


@dataclass(frozen=True)
class Models:
    writer: Model
    judge: Model  # whose tokens, surprisals and features are measured
    mauve: Model | None  # whose features are used instead


class Work:
    """Every row takes one round of passages before any takes the next, so a run that stops early is a smaller run."""

    def __init__(
        self, models: Models, task: Task, passages: Sequence[Passage], logs: dict[Contender, Log], seed: int
    ) -> None:
        self.models, self.task, self.passages, self.logs = models, task, passages, logs
        self.round_size = _CPU_ROWS if models.writer.device.type == "cpu" else ACCELERATOR_ROWS
        most, prompts = drawn_tokens(models.writer, task), [passage.prompt for passage in passages]
        least = 0 if task.replies else most
        request = make_request(
            models.writer, prompts, None, max_new_tokens=most, min_new_tokens=least, seed=seed, chat=task.chat
        )
        self.request = replace(request, traces=models.judge is models.writer)
        self.memos: dict[int, dict[object, Any]] = {}

    def run(self, budget: float | None, progress: Progress) -> int:
        """How many passages every row has. One round is always done, whatever the budget."""
        began, count = time.monotonic(), len(self.passages)
        rounds = [range(start, min(start + self.round_size, count)) for start in range(0, count, self.round_size)]
        costs = [sum(self._cost(row, index) for row in self.logs for index in indices) for indices in rounds]
        done, total = 0.0, sum(costs)
        for indices, cost in zip(rounds, costs, strict=True):
            if budget and done and (time.monotonic() - began) * (done + cost) / done > budget:
                return indices.start
            self.memos = {index: {} for index in indices}
            for row in self.logs:
                for advance in self._complete(row, indices):
                    progress(done := done + advance, total)
        return count

    def _cost(self, row: Contender, index: int) -> float:
        log, context, new = self.logs[row], self.request.openings[index].context, self.request.max_new_tokens
        if index in log.scores:
            return 0
        is_first = row is next(iter(self.logs))  # it pays for the encoder, whose work the others share
        reading = _READING * (len(context.tokens) + len(context.source) * (1 if is_first else 0.15))
        if row.strategy is None or index in log.texts:
            return reading + _READING * new
        return reading + new * replace(self.request, strategy=row.strategy).rows

    def _complete(self, row: Contender, indices: range) -> Iterator[float]:
        log = self.logs[row]
        request = replace(self.request, strategy=row.strategy or self.request.strategy)
        size = max(self.round_size // request.rows, 1) if row.strategy else _READ_TOGETHER
        for start in range(0, len(indices), size):
            batch = indices[start : start + size]
            cost, unwritten = sum(self._cost(row, index) for index in batch), [i for i in batch if i not in log.texts]
            if row.strategy is None:
                log.add({index: Written(*row.given[index]) for index in unwritten}, {})
            elif unwritten:
                for share in self._write(request, unwritten, log):
                    yield cost * share
                cost = 0
            if unscored := [index for index in batch if index not in log.scores]:
                log.add({}, self._score({index: log.texts[index].text for index in unscored}))
                yield cost

    def _write(self, request: Request, indices: list[int], log: Log) -> Iterator[float]:
        """Yield shares of the work, which sum to one."""
        openings = [
            replace(opening, index=place, context=opening.context._replace(memo=self.memos[opening.index]))
            for place, opening in enumerate(request.openings[index] for index in indices)
        ]
        request, results = replace(request, openings=openings), dict[int, Generation]()
        for tick in ticks(request):
            results |= {indices[place]: result for place, result in tick.finished.items() if result}
            yield tick.work / len(indices) / request.max_new_tokens
        texts = {index: self._written(index, results[index]) for index in indices}
        traced = {index: self._from_trace(index, texts[index].text, results[index]) for index in indices}
        log.add(texts, {index: scores for index, scores in traced.items() if scores})

    def _written(self, index: int, result: Generation) -> Written:
        writer = self.models.writer
        text = writer.codec.decode_after(self.request.openings[index].context.tokens, result.token_ids[:-1])
        return Written(self.task.normalised(writer, text), result.finish_reason == "length")

    def _from_trace(self, index: int, text: str, result: Generation) -> Scores | None:
        """A text that tokenises as it was drawn has been scored already."""
        context, tokens = self._as_judged(index, text)
        drawn = self.request.openings[index].context.tokens + result.token_ids[:-1]
        if not isinstance(result, Traced) or drawn != context.tokens + tokens:
            return None
        own = slice(-len(tokens) - 1, -1)
        return self._scores(index, text, tokens, result.surprisals[own], result.entropies[own], result.state)

    def _score(self, texts: dict[int, str]) -> dict[int, Scores]:
        read = read_passages(self.models.judge, [self._as_judged(*pair) for pair in texts.items()], states=True)
        return {
            index: self._scores(index, text, scored.token_ids, scored.surprisals, scored.entropies, state)
            for (index, text), (scored, state) in zip(texts.items(), read, strict=True)
        }

    def _as_judged(self, index: int, text: str) -> tuple[Context, list[int]]:
        models, prompt = self.models, self.passages[index].prompt
        if self.task.is_answered_by(models.writer) and not self.task.is_answered_by(models.judge):
            prompt, text = joined(
                prompt if isinstance(prompt, str) else "\n\n".join(m["content"] for m in prompt), text
            )
        context, tokens = self.task.tokenised(models.judge, prompt, text)
        return context._replace(memo=self.memos[index]), tokens[: self.task.new_tokens]

    def _scores(
        self, index: int, text: str, tokens: list[int], surprisals: list[float], entropies: list[float],
        state: Tensor | None,
    ) -> Scores:  # fmt: skip
        if model := self.models.mauve:  # its authors read a continuation with its prompt
            reads_on = not self.task.replies and not self.task.is_answered_by(self.models.writer)
            ids = model.codec.context(f"{self.passages[index].prompt}{text}" if reads_on else text, chat=False).tokens
            context = Context(ids[: min(_MAUVE_TOKENS, model.window)], [])
            state = model.network.start([context], rows=1, steps=0, states=True).states[0][-1]
        assert state is not None
        figures = (np.array(values, np.float32) for values in (surprisals, entropies, state.tolist()))
        return Scores(tokens, *figures)
