"""Beam search: keep the likeliest few."""

from collections.abc import Iterable

from typica.decoding.search.state import Hypothesis, Outlook, Search
from typica.strategy import Step


class BeamSearch(Search):
    def __init__(self, root: Hypothesis, step: Step) -> None:
        super().__init__(root, step)
        self.length_penalty = step.options["length-penalty"]

    def advance(self, outlook: Outlook) -> None:
        self.fill(outlook.extend(parent, token) for parent, token in outlook.ranked(self.live))

    def fill(self, candidates: Iterable[Hypothesis]) -> list[Hypothesis]:
        """Take candidates in order until the beam is full, and return those taken.

        One that ends a text counts only if it would have been in the beam.
        """
        taken, live, room = [], [], self.width
        for rank, candidate in enumerate(candidates):
            draft = candidate.draft
            if draft.finish_reason is None:
                live.append(candidate)
                room -= 1
            elif draft.is_full:
                room -= self.finish(draft, self._score(candidate))
            elif rank < self.width:
                self.finish(draft, self._score(candidate))
            else:
                continue
            taken.append(candidate)
            if not room:
                break
        self.live = [] if self._is_settled(live) else live
        return taken

    def _score(self, hypothesis: Hypothesis) -> float:
        return float(hypothesis.log_prob / len(hypothesis.draft.token_ids) ** self.length_penalty)

    def _is_settled(self, live: list[Hypothesis]) -> bool:
        """Whether no live hypothesis, scored at its present length, beats the worst of a full set of results."""
        if len(self.finished) < self.width:
            return False
        worst = min(score for score, _ in self.finished.values())
        return all(self._score(hypothesis) <= worst for hypothesis in live)
