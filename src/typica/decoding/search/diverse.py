"""Diverse beam search: groups advance in turn, and each shuns the tokens that those before it just chose."""

import numpy as np

from typica.decoding.search.beam import BeamSearch
from typica.decoding.search.state import Hypothesis, Outlook, Search
from typica.strategy import Step


class DiverseSearch(Search):
    def __init__(self, root: Hypothesis, step: Step) -> None:
        super().__init__(root, step)
        self.penalty = step.options["penalty"]
        self.groups = [BeamSearch(root, step) for _ in range(int(step.options["groups"]))]
        for group in self.groups:
            group.width = self.width // len(self.groups)

    def advance(self, outlook: Outlook) -> None:
        losses = np.zeros(outlook.shaped.shape[1])
        for group in filter(lambda group: group.live, self.groups):
            candidates = (outlook.extend(*pair) for pair in outlook.ranked(group.live, losses))
            for taken in group.fill(filter(self._is_unclaimed, candidates)):
                if taken.draft.token_ids != [taken.draft.opening.healed]:  # that token is the prompt's
                    losses[taken.draft.token_ids[-1]] += self.penalty
            for score, draft in group.finished.values():
                self.finish(draft, score)
        self.live = [hypothesis for group in self.groups for hypothesis in group.live]

    def _is_unclaimed(self, candidate: Hypothesis) -> bool:
        """Groups may walk the same way, but each must end in texts of its own."""
        text = candidate.draft.transcript.text
        return candidate.draft.finish_reason is None or not any(text in group.finished for group in self.groups)
