"""Read the right context after each place where a fill could end, and give up early on the poor ones."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from typica.infilling.order import Candidate
from typica.infilling.stock.proposals import Floats, Path, Proposals

MOST_TRIALS = 22  # at once

# In nats.
_FLUENCY = 2.0  # the weight of a fill's mean worth, beside the join
_FLAW = 5.0
_BEHIND_ITS_OWN, _BEHIND_ALL = 3.0, 5.0  # how far a trial may lag the best of its opening, and the best of all


class Trial(NamedTuple):
    """A finished text, whose merit falls as the right context is read after it."""

    candidate: Candidate
    opening: int
    rest: tuple[int, ...]  # still to be predicted


class Trials:
    def __init__(self, proposals: Proposals) -> None:
        self.proposals, self.order, self.seams = proposals, proposals.order, proposals.seams
        self.found: list[Candidate] = []
        self.records: dict[int, dict[int, float]] = defaultdict(dict)  # by the tokens still to read, then by opening

    def advance(
        self, paths: list[tuple[int, Path]], trials: list[tuple[int, Trial]], log_probs: Floats
    ) -> list[tuple[int, int, Trial]]:
        """Read one more token. Each trial that goes on comes with its row and that token."""
        steps = [(row, *ending) for row, path in paths for ending in self._endings(path, log_probs[row])]
        for row, (candidate, opening, rest) in trials:
            merit = candidate.merit + float(log_probs[row, rest[0]])
            steps.append((row, rest[0], Trial(candidate._replace(merit=merit), opening, rest[1:])))
        going = []
        for step in sorted(steps, key=lambda step: -step[2].candidate.merit):
            candidate, opening, rest = step[2]
            records, read = self.records[len(rest)], max(len(self.seams.near) - len(rest), 1)
            records[opening] = max(records.get(opening, -math.inf), candidate.merit)
            lag = max(records.values()) - candidate.merit - read
            if not rest:
                self.found.append(candidate)
            elif records[opening] - candidate.merit < _BEHIND_ITS_OWN / read and lag < _BEHIND_ALL:
                going.append((lag, step))
        return [step for _, step in sorted(going, key=lambda entry: entry[0])[:MOST_TRIALS]]

    def _endings(self, path: Path, log_probs: Floats) -> Iterator[tuple[int, Trial]]:
        order, proposals, gap = self.order, self.proposals, self.order.gap
        if path.length < order.shortest - 1 or len(path.spelt) < len(self.seams.owed_bytes):
            return
        for tokens, shared, rest in self.seams.landings:
            token = int(tokens[log_probs[tokens].argmax()])
            lead = proposals.pieces[token][: len(proposals.pieces[token]) - shared]
            text, length = proposals.text(path.spelt + lead), path.length + bool(lead.strip())
            if not order.shortest <= length <= order.longest or "\N{REPLACEMENT CHARACTER}" in text:
                continue
            if not order.has_words(path.progress, lead):
                continue
            merit = float(log_probs[token]) + _FLUENCY * path.worth / max(len(path.tokens), 1)
            merit -= path.strain + _FLAW * (gap.flaws(text) + gap.anticipates(text))
            seeds = gap.whole_words(text, len(proposals.text(path.spelt[: path.seeded])))
            yield token, Trial(Candidate(text, seeds, merit), path.opening, rest)
