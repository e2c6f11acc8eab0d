"""Write and score one batch of one row. The same job gives the same result in any process."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from typica.corpus.pairs import joined
from typica.decoding.generation import ticks
from typica.decoding.request import make_request
from typica.decoding.results import Generation, Traced
from typica.decoding.scoring import read_passages
from typica.evaluation.folder import Scores, Written
from typica.evaluation.passages import drawn_tokens
from typica.evaluation.task import Passage, Task
from typica.models.model import Model
from typica.models.network import Context
from typica.strategy import Strategy

_MAUVE_TOKENS = 1024
_REMEMBERED_SOURCES = 128


@dataclass(frozen=True)
class Models:
    writer: Model
    judge: Model  # whose tokens, surprisals and features are measured
    mauve: Model | None  # whose features are used instead


class Job(NamedTuple):
    key: str  # of its row
    strategy: Strategy | None
    unwritten: list[int]  # passages
    unscored: dict[int, str]  # passages that have their text already
    cost: float


class Done(NamedTuple):
    texts: dict[int, Written]
    scores: dict[int, Scores]


class Worker:
    def __init__(self, models: Models, task: Task, passages: Sequence[Passage], seed: int) -> None:
        self.models, self.task, self.passages, self.seed = models, task, passages, seed
        most, prompts = drawn_tokens(models.writer, task), [passage.prompt for passage in passages]
        least = 0 if task.replies else most
        request = make_request(
            models.writer, prompts, None, max_new_tokens=most, min_new_tokens=least, seed=seed, chat=task.chat
        )
        self.request = replace(request, traces=models.judge is models.writer)
        self.memos: dict[int, dict[object, Any]] = {}

    def do(self, job: Job) -> Iterator[float | Done]:
        """Yield shares of the work, which sum to one, and what is ready to be stored."""
        unscored = dict(job.unscored)
        if job.strategy and job.unwritten:
            done = yield from self._write(job.strategy, job.unwritten)
            unscored |= {index: text for index, (text, _) in done.texts.items() if index not in done.scores}
            yield done
        if unscored:
            yield Done({}, self._score(unscored))
        if not job.unwritten:
            yield 1.0

    def _memo(self, index: int) -> dict[object, Any]:
        if index not in self.memos and len(self.memos) == _REMEMBERED_SOURCES:
            del self.memos[next(iter(self.memos))]
        return self.memos.setdefault(index, {})

    def _write(self, strategy: Strategy, indices: list[int]) -> Generator[float, None, Done]:
        openings = [
            replace(opening, index=place, context=opening.context._replace(memo=self._memo(opening.index)))
            for place, opening in enumerate(self.request.openings[index] for index in indices)
        ]
        request, results = replace(self.request, strategy=strategy, openings=openings), dict[int, Generation]()
        for tick in ticks(request):
            results |= {indices[place]: result for place, result in tick.finished.items() if result}
            yield tick.work / len(indices) / request.max_new_tokens
        texts = {index: self._written(index, results[index]) for index in indices}
        traced = {index: self._from_trace(index, texts[index].text, results[index]) for index in indices}
        return Done(texts, {index: scores for index, scores in traced.items() if scores})

    def _written(self, index: int, result: Generation) -> Written:
        writer = self.models.writer
        text = writer.codec.decode_after(self.request.openings[index].context.tokens, result.token_ids[:-1])
        return Written(self.task.normalised(writer, text), result.finish_reason == "length")

    def _from_trace(self, index: int, text: str, result: Generation) -> Scores | None:
        """A text that tokenises as it was drawn has been scored already."""
        context, tokens = self.as_judged(index, text)
        drawn = self.request.openings[index].context.tokens + result.token_ids[:-1]
        if not isinstance(result, Traced) or drawn != context.tokens + tokens:
            return None
        own = slice(-len(tokens) - 1, -1)
        return self._scores(index, text, tokens, result.surprisals[own], result.entropies[own], result.state)

    def _score(self, texts: dict[int, str]) -> dict[int, Scores]:
        read = read_passages(self.models.judge, [self.as_judged(*pair) for pair in texts.items()], states=True)
        return {
            index: self._scores(index, text, scored.token_ids, scored.surprisals, scored.entropies, state)
            for (index, text), (scored, state) in zip(texts.items(), read, strict=True)
        }

    def as_judged(self, index: int, text: str) -> tuple[Context, list[int]]:
        models, prompt = self.models, self.passages[index].prompt
        if self.task.is_answered_by(models.writer) and not self.task.is_answered_by(models.judge):
            prompt, text = joined(
                prompt if isinstance(prompt, str) else "\n\n".join(m["content"] for m in prompt), text
            )
        context, tokens = self.task.tokenised(models.judge, prompt, text)
        return context._replace(memo=self._memo(index)), tokens[: self.task.new_tokens]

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
