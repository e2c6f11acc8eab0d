"""Sample openings for their rare words, then search on from each for a text that the right context follows well.

Fills that grow and trials of the right context are rows of one batch, and share the cache of all before them.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
import torch

from typica.decoding.search.state import best_first
from typica.infilling.order import Candidate, Order
from typica.infilling.stock.proposals import DRAWN_WITHIN, Floats, Path, Proposals
from typica.infilling.stock.seams import Seams
from typica.infilling.stock.trials import MOST_TRIALS, Trial, Trials
from typica.models.network import Context
from typica.sampling import dispatch
from typica.sampling.leaders import leaders
from typica.sampling.noise import fork, key_of

_OPENINGS, _KEPT, _LAST_WORDS = 16, 14, 20  # rows
_MORE_WITH_WORDS = 12  # openings, since few have a good place for each of the writer's words
_TEMPERATURE = 0.78
_ENDED_WITHIN = 6.0  # nats of the likeliest token
_A_LACKING_TOKEN = 6.0  # nats

Step = tuple[int, int, Path]  # a row, the token that it takes, and what that makes


def candidates(order: Order, round_number: int) -> Iterator[list[Candidate]]:
    """After each step, all that are finished."""
    model, search = order.model, _Search(order, round_number)
    seams, trials = search.seams, Trials(search.proposals)
    openings = _OPENINGS + search.more
    rows = model.network.start(
        [Context(seams.context, [])], rows=openings + _LAST_WORDS + MOST_TRIALS, steps=seams.steps
    )
    live: list[tuple[int, Path | Trial]] = [(0, search.proposals.root(number)) for number in range(openings)]
    for step in range(seams.steps):
        logits = rows.logits.cpu()
        log_probs = (logits - dispatch.summarize(logits)[0].float()[:, None]).numpy()
        paths = [(row, own) for row, own in live if isinstance(own, Path)]
        tried = [(row, own) for row, own in live if isinstance(own, Trial)]
        steps: list[tuple[int, int, Path | Trial]] = [
            *search.grow(paths, log_probs, step),
            *trials.advance(paths, tried, log_probs),
        ]
        yield trials.found
        if not steps:
            break
        places = {pair: place for place, pair in enumerate(dict.fromkeys((row, token) for row, token, _ in steps))}
        live = [(places[row, token], own) for row, token, own in steps]
        parents, tokens = torch.tensor(list(places), device=model.device).T.contiguous()
        rows.select(parents)
        rows.step(tokens)


class _Search:
    def __init__(self, order: Order, round_number: int) -> None:
        self.order, self.seams = order, Seams(order)
        self.proposals = Proposals(order, self.seams)
        self.key = np.array([key_of(order.key, round_number)], np.uint64)
        self.opening_steps = max(order.shortest - 3, len(self.seams.owed), 1)
        self.more = _MORE_WITH_WORDS if order.phrases else 0
        self.firsts = np.concatenate([landing.tokens for landing in self.seams.landings])
        self.onsets: dict[int, list[float]] = defaultdict(list)  # the chance that the right context follows a token

    def grow(self, paths: list[tuple[int, Path]], log_probs: Floats, step: int) -> list[Step]:
        for row, path in paths:
            for token in path.tokens[-1:]:
                self.onsets[token].append(math.exp(max(log_probs[row, self.firsts].max(), -100)))
        paths = [(row, path) for row, path in paths if path.length < self.order.longest and not path.is_last]
        if step == self.opening_steps:
            paths = self._best_openings(paths)
        if not paths:
            return []
        shaped = np.stack([self.proposals.shaped(path, log_probs[row]) for row, path in paths])
        shaped -= np.maximum(shaped.max(1, keepdims=True), -1e30)
        drawn = list(self._drawn(paths, shaped, log_probs, step))
        taken = {(row, token) for row, token, _ in drawn}
        endings = (own for own in self._last_words(paths, shaped, log_probs) if own[:2] not in taken)
        return [*drawn, *islice(endings, _LAST_WORDS)]

    def _best_openings(self, paths: list[tuple[int, Path]]) -> list[tuple[int, Path]]:
        distinct = {path.tokens: (row, replace(path, seeded=len(path.spelt))) for row, path in paths}

        def cost(entry: tuple[int, Path]) -> float:
            return _A_LACKING_TOKEN * self.proposals.lacking(entry[1]) + entry[1].strain - entry[1].worth

        return sorted(distinct.values(), key=cost)[: _KEPT + self.more // 2]

    def _drawn(self, paths: list[tuple[int, Path]], shaped: Floats, log_probs: Floats, step: int) -> Iterator[Step]:
        keys = fork(fork(self.key, step), np.array([path.opening for _, path in paths], np.uint64))
        kept = np.where(shaped > -DRAWN_WITHIN, shaped / _TEMPERATURE, np.float32(-math.inf))
        for (row, path), (score,), (token,) in zip(paths, *leaders(kept, 1, keys), strict=True):
            if score > -math.inf:
                yield row, int(token), self.proposals.extended(path, int(token), log_probs[row])

    def _last_words(self, paths: list[tuple[int, Path]], shaped: Floats, log_probs: Floats) -> Iterator[Step]:
        """Tokens to end on: likely here, and of those after which the right context has been seen to be likely."""
        able = [at for at, (_, path) in enumerate(paths) if path.length + 1 >= self.order.shortest]
        tokens = np.array(list(self.onsets), np.int64)
        own = shaped[able][:, tokens]
        scores = np.where(own > -_ENDED_WITHIN, own + np.log([*map(np.mean, self.onsets.values())]), -math.inf)
        for at, column in islice(best_first(scores), 4 * _LAST_WORDS):
            (row, path), token = paths[able[at]], int(tokens[column])
            child = self.proposals.extended(path, token, log_probs[row])
            if not self.proposals.lacking(child) and not self.order.gap.unpaired(self.proposals.text(child.spelt)):
                yield row, token, replace(child, is_last=True)
