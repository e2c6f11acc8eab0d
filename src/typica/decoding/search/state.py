"""What every search works with: hypotheses, the outlook for their next tokens, and the interface of a method."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from typica.decoding.draft import Draft
from typica.decoding.request import Request
from typica.decoding.structure import forced_token, restrict, visible_history
from typica.models.network import Rows
from typica.sampling import dispatch
from typica.sampling.leaders import Ids, Scores, leaders
from typica.sampling.sampler import Sampler
from typica.strategy import Step


@dataclass(eq=False)
class Hypothesis:
    draft: Draft
    log_prob: float
    row: int  # in the batch; its parent's until the cache is reordered
    note: Any = None  # the method's own


class Outlook:
    """The next token of every row in a batch, after the strategy's other steps."""

    def __init__(
        self,
        request: Request,
        rows: Rows,
        live: Sequence[Hypothesis],
        step: int,
        history: Tensor | None,
        *,
        draws: bool,
    ) -> None:
        self.rows, self.step, self.reach = rows, step, 2 * request.rows + len(request.ends)
        logits = rows.logits.cpu()
        self.plain_totals = _log_totals(logits)
        if not np.isfinite(self.plain_totals).all():
            dispatch.check(logits)
        openings, is_forced = [own.draft.opening for own in live], forced_token(request, step) is not None
        restrict(logits, request, openings, step)
        sampler = Sampler(() if is_forced else request.strategy.steps[:-1])
        shaped = sampler.truncate(logits, visible_history(history, openings, step)) if sampler.steps else logits
        self.plain: NDArray[np.float32] = logits.numpy()
        self.shaped: NDArray[np.float32] = shaped.numpy()
        self.totals = _log_totals(shaped)
        if not draws and not is_forced:
            # Barring the end token rules texts out, and makes no other text likelier.
            self.totals = self.totals + self.plain_totals - _log_totals(logits)

    @cached_property
    def leaders(self) -> tuple[Scores, Ids]:
        """Each row's likeliest tokens, with their log-probabilities: [rows, reach] each."""
        logits, tokens = leaders(self.shaped, self.reach)
        return logits - self.totals[:, None], tokens

    def log_prob(self, hypothesis: Hypothesis, token: int) -> float:
        return float(self.shaped[hypothesis.row, token] - self.totals[hypothesis.row])

    def ranked(self, live: Sequence[Hypothesis], losses: Scores | None = None) -> Iterator[tuple[Hypothesis, int]]:
        """Continuations of `live`, the likeliest first once each token has lost its entry in `losses` [vocab]."""
        rows = [hypothesis.row for hypothesis in live]
        log_probs, tokens = self.leaders[0][rows], self.leaders[1][rows]
        scores = log_probs + np.array([hypothesis.log_prob for hypothesis in live])[:, None]
        for parent, place in best_first(scores if losses is None else scores - losses[tokens]):
            yield live[parent], int(tokens[parent, place])

    def extend(self, parent: Hypothesis, token: int, note: object = None, log_prob: float | None = None) -> Hypothesis:
        surprisal = float(self.plain_totals[parent.row] - self.plain[parent.row, token])
        log_prob = self.log_prob(parent, token) if log_prob is None else log_prob
        return Hypothesis(parent.draft.extended(token, surprisal), parent.log_prob + log_prob, parent.row, note)


def _log_totals(logits: Tensor) -> Scores:
    return dispatch.summarize(logits)[0].to(torch.float64).numpy()


def best_first(scores: Scores) -> Iterator[tuple[int, int]]:
    """The row and column of every score above -inf."""
    for flat in np.argsort(-scores, axis=None, kind="stable")[: np.count_nonzero(scores > -math.inf)]:
        yield divmod(int(flat), scores.shape[1])


class Search(ABC):
    """The search for one prompt. It is over when nothing is live."""

    draws: ClassVar[bool] = False  # whether it samples, and so needs distributions that sum to one
    needs_states: ClassVar[bool] = False

    def __init__(self, root: Hypothesis, step: Step) -> None:
        self.width = root.draft.request.rows
        self.live = [root]
        self.finished: dict[str, tuple[float, Draft]] = {}  # by text, with the score that ranks it

    @abstractmethod
    def advance(self, outlook: Outlook) -> None:
        """Replace `live` with at most `width` of its continuations."""

    def finish(self, draft: Draft, score: float) -> bool:
        """Keep the `width` best distinct texts, and say whether this text is a new one."""
        text = draft.transcript.text
        is_new = text not in self.finished
        if is_new or score > self.finished[text][0]:
            self.finished[text] = score, draft
        if len(self.finished) > self.width:
            del self.finished[min(reversed(self.finished), key=lambda text: self.finished[text][0])]
        return is_new

    def results(self) -> list[Draft]:
        return [draft for _, draft in sorted(self.finished.values(), key=lambda entry: -entry[0])]
