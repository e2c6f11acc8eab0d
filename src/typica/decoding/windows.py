"""The logits of given texts, a stretch at a time: long texts in overlapping windows, and short ones together."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from typica.decoding.batching import memory_budget, refuse_too_large
from typica.models.model import Model
from typica.models.network import Context
from typica.sampling import dispatch

_TOKENS_A_GROUP = 2048


class Stretch(NamedTuple):
    """Some consecutive tokens of one passage, with what the model made of the text before each."""

    passage: int
    tokens: Tensor  # [positions]
    logits: Tensor  # [positions, vocab]
    states: Tensor | None  # [positions, width]

    def figures(self) -> tuple[list[float], list[float]]:
        """Surprisals and entropies."""
        log_totals, entropies = dispatch.summarize(self.logits)
        return (log_totals - self.logits.gather(1, self.tokens[:, None])[:, 0]).tolist(), entropies.tolist()


class _Window(NamedTuple):
    passage: int
    context: Context
    targets: list[int]  # what follows each of the context's last tokens


def stretches(
    model: Model, passages: Sequence[tuple[Context, list[int]]], *, states: bool = False
) -> Iterator[Stretch]:
    """Every token that follows a context, once and in order."""
    windows = (window for index, passage in enumerate(passages) for window in _windows(index, *passage, model.window))
    for group in _grouped(model, windows):
        counts = [len(window.targets) for window in group]
        targets = torch.tensor([token for window in group for token in window.targets], device=model.device)
        owners = torch.tensor([window.passage for window in group]).repeat_interleave(torch.tensor(counts))
        for logits, hidden in model.network.read([window.context for window in group], counts, states=states):
            start = 0
            for owner, count in zip(*owners[: len(logits)].unique_consecutive(return_counts=True), strict=True):
                part = slice(start, start := start + int(count))
                yield Stretch(int(owner), targets[part], logits[part], None if hidden is None else hidden[part])
            targets, owners = targets[start:], owners[start:]


def _windows(passage: int, context: Context, following: list[int], size: int) -> Iterator[_Window]:
    tokens = context.tokens + following
    scored = len(context.tokens)  # the first token that has no score yet
    while scored < len(tokens):
        end = min(len(tokens), max(size + 1, scored + max(size // 2, 1)))
        yield _Window(passage, context._replace(tokens=tokens[max(end - 1 - size, 0) : end - 1]), tokens[scored:end])
        scored = end


def _grouped(model: Model, windows: Iterable[_Window]) -> Iterator[list[_Window]]:
    group: list[_Window] = []
    budget, tokens, spent = memory_budget(model), 0, 0
    for window in windows:
        length, cost = len(window.context.tokens), model.network.bytes_for(window.context, rows=1, steps=0)
        if cost > budget:
            refuse_too_large(model, cost)
        if group and (tokens + length > _TOKENS_A_GROUP or spent + cost > budget):
            yield group
            group, tokens, spent = [], 0, 0
        group.append(window)
        tokens, spent = tokens + length, spent + cost
    if group:
        yield group
