"""The sampling loop."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from typica import cuda
from typica.decoding.batching import Share
from typica.decoding.draft import Draft, Tick
from typica.decoding.request import Request
from typica.decoding.structure import forced_token, restrict, visible_history
from typica.errors import InputError
from typica.sampling import dispatch
from typica.sampling.arguments import pad_left
from typica.sampling.noise import fork
from typica.sampling.sampler import Sampler

BURST = 8  # steps that a GPU is given before the host asks for their tokens


class _Step(NamedTuple):
    number: int
    drafts: list[Draft]
    tokens: Tensor
    figures: Tensor  # [2, rows]: surprisals and entropies
    states: Sequence[Tensor]


class _Batch:
    """Drafts as the device has them. It draws without looking at what it drew."""

    def __init__(self, request: Request, batch: list[Share], runs_ahead: bool) -> None:
        self.request, self.device, self.drawn = request, request.model.device, 0
        self.drafts = drafts = [Draft(request, opening, sample) for opening, samples in batch for sample in samples]
        self.sampler = Sampler(request.strategy.steps, checks=not runs_ahead)
        self.keys, self.tokens = np.array([draft.key for draft in drafts], np.uint64), torch.empty(0)
        self.history = None
        if self.sampler.looking_back:
            self.history = pad_left([draft.opening.context.tokens for draft in drafts]).to(self.device)
        contexts, steps = [opening.context for opening, _ in batch], request.max_new_tokens - 1
        self.rows = request.model.network.start(contexts, rows=len(drafts), steps=steps, states=request.traces)
        if len(drafts) > len(batch):  # a prompt's samples share its prefill
            owners = [row for row, share in enumerate(batch) for _ in share.samples]
            self.rows.select(torch.tensor(owners, device=self.device))
        if runs_ahead:
            from typica.models.graphs import graphed

            self.rows = graphed(self.rows, steps)

    def draw(self) -> _Step:
        request, number = self.request, self.drawn
        if number:
            self.history = None if self.history is None else torch.cat([self.history, self.tokens[:, None]], 1)
            self.rows.step(self.tokens)
        logits, openings = self.rows.logits, [draft.opening for draft in self.drafts]
        figures = dispatch.summarize(logits)
        restrict(logits, request, openings, number)
        chooser = self.sampler if forced_token(request, number) is None else Sampler((), checks=self.sampler.checks)
        self.tokens = chooser.sample(logits, visible_history(self.history, openings, number), fork(self.keys, number))
        figures[0] -= logits.gather(1, self.tokens[:, None])[:, 0]
        self.drawn += 1
        return _Step(number, self.drafts, self.tokens, figures, self.rows.states if request.traces else ())

    def going(self) -> list[int]:
        return [row for row, draft in enumerate(self.drafts) if draft.finish_reason is None]

    def keep(self, going: list[int]) -> None:
        kept = torch.tensor(going, device=self.device)
        self.drafts, self.keys, self.tokens = [self.drafts[row] for row in going], self.keys[going], self.tokens[kept]
        self.history = None if self.history is None else self.history[kept]
        self.rows.select(kept)
        self.sampler.select(kept)


def sample_batch(request: Request, batch: list[Share]) -> Iterator[Tick]:
    """Write one batch."""
    runs_ahead = cuda.is_opted_in(request.model.device)
    for step in (_ahead if runs_ahead else _in_turn)(_Batch(request, batch, runs_ahead)):
        if tick := _recorded(request, step):
            yield tick


def _in_turn(batch: _Batch) -> Iterator[_Step]:
    """A finished draft leaves at once."""
    while going := batch.going():
        if len(going) < len(batch.drafts):
            batch.keep(going)
        yield batch.draw()


def _ahead(batch: _Batch) -> Iterator[_Step]:
    """The device works on a burst while the host reads the one before. Drafts leave once half are finished."""
    before: Iterator[_Step] = iter(())
    while going := batch.going():
        left = batch.request.max_new_tokens - batch.drawn
        if left > BURST and 2 * len(going) <= len(batch.drafts):
            batch.keep(going)
        burst = _fetched([batch.draw() for _ in range(min(left, BURST))]) if left else iter(())
        yield from before
        before = burst


def _fetched(steps: list[_Step]) -> Iterator[_Step]:
    """The copy begins now, and is waited for when the first step is asked for."""
    fetch = cuda.Fetch(torch.stack([step.tokens for step in steps]), torch.stack([step.figures for step in steps]))

    def arrived() -> Iterator[_Step]:
        for step, tokens, figures in zip(steps, *fetch.result(), strict=True):
            yield step._replace(tokens=tokens, figures=figures)

    return arrived()


def _recorded(request: Request, step: _Step) -> Tick | None:
    """Give each draft its token, unless it had finished before."""
    tokens, (surprisals, entropies) = step.tokens.tolist(), step.figures.tolist()
    live = [(row, draft) for row, draft in enumerate(step.drafts) if draft.finish_reason is None]
    for row, draft in live:
        if not math.isfinite(surprisals[row]):
            raise InputError(f"No token can be chosen: row {row} of the logits holds a NaN or +inf, or is all -inf.")
        if request.traces:
            draft.entropies.append(entropies[row])
            draft.state = step.states[row][-1]
        draft.add(tokens[row], surprisals[row])
    finished = {d.opening.index * request.n + d.sample: d.result() for _, d in live if d.finish_reason is not None}
    spared = len(finished) * (request.max_new_tokens - 1 - step.number)
    return Tick(dict(finished), len(live) + spared, live[0][1].transcript.text) if live else None
