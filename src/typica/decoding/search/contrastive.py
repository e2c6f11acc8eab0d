"""Contrastive search (Su et al. 2022): of the likeliest few tokens, take one whose state is unlike those before."""

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from typica.decoding.search.state import Hypothesis, Outlook, Search
from typica.strategy import Step


class ContrastiveSearch(Search):
    """The live hypotheses are the candidates for one token. They are judged a step later, when they have states."""

    draws = True
    needs_states = True

    def __init__(self, root: Hypothesis, step: Step) -> None:
        super().__init__(root, step)
        self.alpha = step.options["alpha"]
        self.earlier = np.empty(0, np.float32)  # [tokens, width]

    def advance(self, outlook: Outlook) -> None:
        states = np.concatenate([_directions(outlook.rows.states[candidate.row]) for candidate in self.live])
        if outlook.step == 0:
            chosen, self.earlier = self.live[0], states
        else:
            likeness = np.einsum("cw,tw->ct", states, self.earlier).max(1)  # BLAS's threads would spin against ours
            probs = np.exp([candidate.note for candidate in self.live])
            best = int(np.argmax((1 - self.alpha) * probs - self.alpha * likeness))
            chosen, self.earlier = self.live[best], np.vstack([self.earlier, states[best]])
        if chosen.draft.finish_reason is not None:
            self.finish(chosen.draft, 0)
            self.live = []
            return
        likeliest = [token for _, token in outlook.ranked([chosen])][: self.width]
        self.live = [outlook.extend(chosen, token, outlook.log_prob(chosen, token)) for token in likeliest]


def _directions(states: Tensor) -> NDArray[np.float32]:
    vectors = states.cpu().numpy()
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30))
