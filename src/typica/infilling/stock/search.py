"""Sample openings for their rare words, then search on from each for a text that the right context follows well.

Fills that grow and trials of the right context are rows of one batch, which share the cache of all before them.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from typica.infilling.order import Candidate, Order
from typica.infilling.stock.proposals import Floats, Path, Proposals
from typica.infilling.stock.seams import Seams
from typica.models.network import Context
from typica.sampling import dispatch
from typica.sampling.leaders import leaders
from typica.sampling.noise import fork, key_of


class K:
    OPENINGS, KEPT, BRANCHES, TRIALS = 12, 8, 2, 24
    T1, T2, FLOOR = 0.9, 0.9, 4.5
    FLUENCY, FLAW, MARGIN, LACK = 2.0, 5.0, 5.0, 6.0
    QUOTA = 1


class _Trial(NamedTuple):
    """A finished text, while the right context is read after it."""

    candidate: Candidate
    opening: int
    rest: tuple[int, ...]  # still to be predicted


class _Step(NamedTuple):
    row: int
    token: int
    then: Path | _Trial


def candidates(order: Order, round_number: int) -> list[Candidate]:
    return _Search(order, round_number).run()


class _Search:
    def __init__(self, order: Order, round_number: int) -> None:
        self.order, self.seams = order, Seams(order)
        self.proposals = Proposals(order, self.seams)
        self.key = np.array([key_of(order.key, round_number)], np.uint64)
        self.opening_length = max(order.shortest - 3, 1)
        self.found: list[Candidate] = []
        # The best merits so far, by the number of tokens that were still to be read, and by opening.
        self.records: dict[int, dict[int, float]] = defaultdict(dict)

    def run(self) -> list[Candidate]:
        model, root = self.order.model, self.proposals.root()
        most_rows = max(K.OPENINGS, K.KEPT * K.BRANCHES) + K.TRIALS
        rows = model.network.start([Context(self.seams.context, [])], rows=most_rows, steps=self.seams.steps)
        live: list[tuple[int, Path | _Trial]] = [(0, replace(root, opening=number)) for number in range(K.OPENINGS)]
        for step in range(self.seams.steps):
            logits = rows.logits.cpu()
            log_probs = (logits - dispatch.summarize(logits)[0][:, None]).numpy()
            paths = [(row, own) for row, own in live if isinstance(own, Path)]
            trials = [(row, own) for row, own in live if isinstance(own, _Trial)]
            steps = [*self._grow(paths, log_probs, step), *self._try(paths, trials, log_probs)]
            if not steps:
                break
            places = {pair: row for row, pair in enumerate(dict.fromkeys((own.row, own.token) for own in steps))}
            live = [(places[own.row, own.token], own.then) for own in steps]
            parents, tokens = torch.tensor(list(places), device=model.device).T.contiguous()
            rows.select(parents)
            rows.step(tokens)
        return self.found

    def _grow(self, paths: list[tuple[int, Path]], log_probs: Floats, step: int) -> list[_Step]:
        paths = [(row, path) for row, path in paths if path.length < self.order.longest]
        if not paths:
            return []
        is_opening = all(not path.seeded for _, path in paths) and paths[0][1].length < self.opening_length
        if not is_opening and not paths[0][1].seeded:
            paths = self._best_openings(paths)
        shaped = np.stack([self.proposals.shaped(path, log_probs[row]) for row, path in paths])
        peaks = shaped.max(1, keepdims=True)
        shaped[shaped < peaks - K.FLOOR] = -math.inf
        shaped /= K.T1 if is_opening else K.T2
        keys = fork(fork(self.key, step), np.arange(len(paths), dtype=np.uint64))
        width = 1 if is_opening else K.BRANCHES
        scores, tokens = leaders(shaped, width, keys)
        by_opening = defaultdict(list)
        for (row, path), own_scores, own_tokens in zip(paths, scores, tokens.tolist(), strict=True):
            for score, token in zip(own_scores, own_tokens, strict=True):
                if score > -math.inf:
                    child = self.proposals.extended(path, token, float(log_probs[row, token]))
                    by_opening[path.opening].append((self._promise(path) + score, _Step(row, token, child)))
        return [own for entries in by_opening.values() for _, own in sorted(entries, key=lambda e: -e[0])[:width]]

    def _promise(self, path: Path) -> float:
        return path.worth - K.LACK * self.proposals.lacking(path)

    def _best_openings(self, paths: list[tuple[int, Path]]) -> list[tuple[int, Path]]:
        distinct = {path.tokens: (row, replace(path, seeded=len(path.spelt))) for row, path in paths}
        return sorted(distinct.values(), key=lambda entry: -self._promise(entry[1]))[: K.KEPT]

    def _try(self, paths: list[tuple[int, Path]], trials: list[tuple[int, _Trial]], log_probs: Floats) -> list[_Step]:
        """Read one more token of the right context, for the texts that are still the best of their opening."""
        steps = [own for row, path in paths for own in self._endings(row, path, log_probs[row])]
        for row, (candidate, opening, (token, *rest)) in trials:
            merit = candidate.merit + float(log_probs[row, token])
            steps.append(_Step(row, token, _Trial(candidate._replace(merit=merit), opening, tuple(rest))))
        going = []
        for own in sorted(steps, key=lambda own: -own.then.candidate.merit):
            candidate, opening, rest = own.then
            records = self.records[len(rest)]
            if not rest:
                self.found.append(candidate)
            else:
                behind = records.get(opening, -math.inf) - candidate.merit
                read = len(self.seams.near) - len(rest)
                lag = max(records.values(), default=-math.inf) - candidate.merit
                if behind < K.QUOTA * 2.0 / max(read, 1) and lag < K.MARGIN + read:
                    going.append((lag - read, own))
                records[opening] = max(records.get(opening, -math.inf), candidate.merit)
        return [own for _, own in sorted(going, key=lambda entry: entry[0])[: K.TRIALS]]

    def _endings(self, row: int, path: Path, log_probs: Floats) -> Iterator[_Step]:
        order, proposals, gap = self.order, self.proposals, self.order.gap
        if path.length < order.shortest - 1 or len(path.spelt) < len(self.seams.owed_bytes):
            return
        for tokens, shared, rest in self.seams.landings:
            token = int(tokens[log_probs[tokens].argmax()])
            piece = proposals.pieces[token]
            lead = piece[: len(piece) - shared]
            text, length = proposals.text(path.spelt + lead), path.length + bool(lead.strip())
            if not order.shortest <= length <= order.longest or "\N{REPLACEMENT CHARACTER}" in text:
                continue
            if order.phrases and order.phrases.lacking(
                order.phrases.after(path.progress, lead + gap.right[:2].encode())
            ):
                continue
            merit = (
                float(log_probs[token]) + K.FLUENCY * path.worth / len(path.tokens or "a") - K.FLAW * gap.flaws(text)
            )
            seeds = gap.whole_words(text, len(proposals.text(path.spelt[: path.seeded or None])))
            yield _Step(row, token, _Trial(Candidate(text, seeds, merit), path.opening, rest))
