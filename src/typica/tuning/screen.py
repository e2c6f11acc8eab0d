"""What each candidate would do at every place in the human text, from one pass and with no generation.

A row of logits is put in narrow bins, and every built-in rule keeps a run of bins, so hundreds of candidates cost
little more than one. The result is an estimate: a text that a strategy wrote itself drifts from a human one.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from typica.decoding.windows import Stretch, stretches
from typica.evaluation.worker import Worker
from typica.metrics.repetition import SPANS
from typica.metrics.texts import Floats
from typica.sampling.sampler import Sampler
from typica.tuning.candidates import GRIDS, Candidate
from typica.tuning.distance import UNLIKELY

FIGURES = ("surprisal", "rep", "unlikely", "reach")  # reach is the share of human tokens that it could have drawn
_BINS, _DEEPEST = 1024, 30  # nats below the likeliest token
_STRIDE = 16  # a rule of the user's own runs on whole rows, so on few of them


class _Places(NamedTuple):
    """Some positions of one text."""

    logits: Tensor  # [positions, vocab], with barred tokens at -inf
    log_totals: Tensor  # [positions, 1], of the plain model
    tokens: Tensor  # [positions, 1]: the human ones
    recent: Tensor  # [positions, 128]: the text's tokens before each
    repeats: Tensor  # [positions, 128]: what each of those would add to REP
    history: Tensor  # [positions, length]: the prompt too, padded on the left


def screen(worker: Worker, count: int, candidates: Sequence[Candidate], on_passage: Callable[[], None]) -> Floats:
    """[candidates, FIGURES], over the first `count` passages."""
    model, sums, positions = worker.models.writer, torch.zeros(len(candidates), len(FIGURES), dtype=torch.float64), 0
    for index in range(count):
        context, tokens = worker.as_judged(index, worker.passages[index].human)
        start = 0
        for stretch in stretches(model, [(context, tokens)]):
            places = _places(stretch, context.tokens, tokens, start, () if worker.task.replies else worker.request.ends)
            sums += len(stretch.tokens) * _expected(places, candidates).cpu()
            start += len(stretch.tokens)
        positions += start
        on_passage()
    return (sums / max(positions, 1)).numpy()


def _places(stretch: Stretch, prompt: list[int], text: list[int], start: int, barred: Sequence[int]) -> _Places:
    logits, part, span = stretch.logits, slice(start, start + len(stretch.tokens)), max(SPANS)
    log_totals = logits.logsumexp(1, keepdim=True)
    logits[:, list(barred)] = -math.inf
    recent = stretch.tokens.new_tensor([-1] * span + text).unfold(0, span, 1)[part].flip(1)  # the nearest first
    is_nearest = ~(recent[:, :, None] == recent[:, None, :]).tril(-1).any(2) & (recent >= 0)
    worth = logits.new_tensor([sum(gap <= own for own in SPANS) / len(SPANS) for gap in range(1, span + 1)])
    width = len(prompt) + len(text)
    history = stretch.tokens.new_tensor([-1] * len(text) + prompt + text).unfold(0, width, 1)[part]
    return _Places(logits, log_totals, stretch.tokens[:, None], recent.clamp(min=0), is_nearest * worth, history)


def _expected(places: _Places, candidates: Sequence[Candidate]) -> Tensor:
    bins, found = _Bins(places), places.logits.new_empty(len(candidates), len(FIGURES))
    groups = defaultdict(list)
    for number, candidate in enumerate(candidates):
        groups[
            candidate.family, candidate.value if candidate.family == "temperature" else candidate.temperature
        ].append(number)
    few = _Places._make(table[_STRIDE // 2 % len(table) :: _STRIDE] for table in places)
    for (family, temperature), numbers in groups.items():
        if family in GRIDS:
            found[numbers] = bins.expected(family, temperature, [candidates[number].value for number in numbers])
        else:  # pure sampling shows how those few positions differ from all
            offset = bins.expected("temperature", 1, [1])[0] - _exactly(few, Sampler(()))
            found[numbers] = (
                torch.stack([_exactly(few, Sampler(candidates[own].strategy.steps)) for own in numbers]) + offset
            )
    return found


def _exactly(places: _Places, sampler: Sampler) -> Tensor:
    kept = sampler.truncate(places.logits, places.history)
    probs, surprisals = kept.softmax(1), (places.log_totals - places.logits).clamp(max=1e4)
    figures = probs * surprisals, probs.gather(1, places.recent) * places.repeats, probs * (surprisals > UNLIKELY)
    return torch.stack([own.sum(1).float().mean() for own in (*figures, kept.gather(1, places.tokens) > -math.inf)])


class _Bins:
    """Each table is [positions, bins], the likeliest bin first."""

    def __init__(self, places: _Places) -> None:
        peaks = places.logits.amax(1, keepdim=True)
        depths = (peaks - places.logits).clamp_(max=100)
        homes = (depths * (_BINS / _DEEPEST)).long().clamp_(max=_BINS - 1)

        def summed(where: Tensor, values: Tensor) -> Tensor:
            return depths.new_zeros(len(depths), _BINS).scatter_add_(1, where, values)

        self.counts = summed(homes, depths.new_ones(1).expand_as(depths))
        middles = (torch.arange(_BINS, device=depths.device) + 0.5) * (_DEEPEST / _BINS)
        self.depths = torch.where(self.counts > 0, summed(homes, depths) / self.counts, middles)
        surprisals = self.depths + places.log_totals - peaks
        repeats = summed(homes.gather(1, places.recent), places.repeats)
        self.totals = torch.stack(
            [self.counts, self.counts * surprisals, repeats, self.counts * (surprisals > UNLIKELY)]
        )
        self.human = homes.gather(1, places.tokens)

    def expected(self, family: str, temperature: float, values: list[float]) -> Tensor:
        """[values, FIGURES]. A rule keeps the bins whose `before` is under its limit, in the rule's own order."""
        scaled = -self.depths / temperature
        log_probs = scaled - (scaled.exp() * self.counts).sum(1, keepdim=True).log()  # of one token
        totals, human, limits = (
            self.totals * log_probs.exp(),
            self.human,
            scaled.new_tensor(values).expand(len(scaled), -1),
        )
        entropy = -(totals[0] * log_probs).sum(1, keepdim=True)
        if family == "typical":
            order = (log_probs + entropy).abs().argsort(1)
            totals, human = totals.gather(2, order.expand_as(totals)), (order == human).int().argmax(1, keepdim=True)
        running = totals.cumsum(2)
        if family in ("top-p", "typical"):
            before = running[0] - totals[0]
        elif family == "top-k":
            before = self.counts.cumsum(1) - self.counts
        elif family == "min-p":
            before, limits = -scaled, -limits.log()
        elif family == "eta":
            before, limits = -log_probs, -torch.minimum(limits, limits.sqrt() * (-entropy).exp()).log()
        else:
            before, limits = -scaled, limits * math.inf
        kept = torch.searchsorted(before, limits.contiguous()).clamp(min=1)  # [positions, values]
        mass, *figures = running.gather(2, (kept - 1).expand(len(running), -1, -1))
        return torch.stack([*(figure / mass for figure in figures), (human < kept).float()]).mean(1).T
