"""Constrained beam search by dynamic beam allocation: the beam is shared out among degrees of progress."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice, zip_longest

import numpy as np

from typica.decoding.search.beam import BeamSearch
from typica.decoding.search.state import Hypothesis, Outlook
from typica.strategy import Step


class ConstrainedSearch(BeamSearch):
    """A hypothesis's note is its `Progress` through the phrases."""

    def __init__(self, root: Hypothesis, step: Step) -> None:
        super().__init__(root, step)
        request, opening = root.draft.request, root.draft.opening
        assert request.phrases is not None
        self.phrases, self.ends = request.phrases, request.ends
        healed = [] if opening.healed is None else [opening.healed]
        self.start = root.note = self.phrases.start([*opening.context.tokens, *healed])
        self.repeated = sum(len(self.phrases.pieces[token]) for token in healed)  # bytes that are the prompt's

    def advance(self, outlook: Outlook) -> None:
        banks = defaultdict(list)
        for (parent, token), log_prob in dict(self._candidates(outlook)).items():
            piece = self.phrases.pieces[token][0 if outlook.step else self.repeated :]
            progress = self.phrases.after(parent.note, piece)
            banks[self.phrases.lacking(progress)].append((parent, token, progress, log_prob))
        queues = (sorted(banks[lacking], key=lambda c: -(c[0].log_prob + c[3])) for lacking in sorted(banks))
        in_turn = (candidate for turn in zip_longest(*queues) for candidate in turn if candidate)
        self.fill(filter(self._may_stand, (outlook.extend(*candidate) for candidate in in_turn)))

    def _candidates(self, outlook: Outlook) -> Iterator[tuple[tuple[Hypothesis, int], float]]:
        def best(live: list[Hypothesis], count: int) -> Iterator[tuple[tuple[Hypothesis, int], float]]:
            allowed = (pair for pair in outlook.ranked(live) if not self._ends_too_soon(*pair))
            return ((pair, outlook.log_prob(*pair)) for pair in islice(allowed, count))

        yield from best(self.live, 2 * self.width)
        for parent in self.live:
            yield from best([parent], 1)
            for tokens in self.phrases.advancing(parent.note):
                yield from self._insist(outlook, parent, tokens, self.width)
            if self.phrases.ends_in_phrase(parent.note):  # it counts only if the word stops here
                closers = self.phrases.closers
                kept = closers[outlook.shaped[parent.row, closers] > -math.inf]
                yield from self._insist(outlook, parent, kept if len(kept) else closers, 1)

    def _insist(
        self, outlook: Outlook, parent: Hypothesis, tokens: np.ndarray, count: int
    ) -> Iterator[tuple[tuple[Hypothesis, int], float]]:
        """The likeliest of `tokens`. One that the strategy's other steps dropped has the plain model's price."""
        row = parent.row
        shaped = outlook.shaped[row, tokens] - outlook.totals[row]
        log_probs = np.where(shaped > -math.inf, shaped, outlook.plain[row, tokens] - outlook.plain_totals[row])
        places = np.argpartition(-log_probs, count)[:count] if count < len(tokens) else range(len(tokens))
        return (((parent, int(tokens[at])), float(log_probs[at])) for at in places if log_probs[at] > -math.inf)

    def _ends_too_soon(self, parent: Hypothesis, token: int) -> bool:
        return token in self.ends and self.phrases.lacking(parent.note) > 0

    def _may_stand(self, candidate: Hypothesis) -> bool:
        """A finished text is read again as it was decoded, since a stop string may have cut it."""
        if candidate.draft.finish_reason is None:
            return True
        if self.phrases.lacking(candidate.note) and candidate.draft.finish_reason != "stop":
            return False
        return not self.phrases.lacking(self.phrases.after(self.start, candidate.draft.transcript.text.encode()))
