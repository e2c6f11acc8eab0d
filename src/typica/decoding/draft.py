"""A generation while it is being written."""

from copy import copy
from typing import NamedTuple

from torch import Tensor

from typica.decoding.request import Opening, Request
from typica.decoding.results import FinishReason, Generation, Traced
from typica.decoding.transcript import Transcript
from typica.sampling.noise import key_of


class Tick(NamedTuple):
    """What one step of a batch brought."""

    finished: dict[int, Generation | None]  # by place among all results; None where a search found too few
    work: int  # steps taken, or spared by an early end, summed over texts
    text: str  # what is certain so far, if the batch is one text


class Draft:
    def __init__(self, request: Request, opening: Opening, sample: int) -> None:
        self.request, self.opening, self.sample = request, opening, sample
        self.transcript = Transcript(request.model.codec.decode, opening.context.tokens, opening.healed, request.stop)
        self.token_ids: list[int] = []
        self.surprisals: list[float] = []
        self.finish_reason: FinishReason | None = None
        self.entropies: list[float] = []  # these two only where it is traced
        self.state: Tensor | None = None

    @property
    def key(self) -> int:
        """Of its random numbers."""
        return key_of(self.opening.key, self.opening.first_sample + self.sample)

    @property
    def is_full(self) -> bool:
        return len(self.token_ids) == self.request.max_new_tokens

    def extended(self, token: int, surprisal: float) -> "Draft":
        """A copy with one more token."""
        other = copy(self)
        other.transcript = copy(self.transcript)
        other.token_ids, other.surprisals = [*self.token_ids], [*self.surprisals]
        other.add(token, surprisal)
        return other

    def add(self, token: int, surprisal: float) -> None:
        request, transcript = self.request, self.transcript
        self.token_ids.append(token)
        self.surprisals.append(surprisal)
        full, ended = self.is_full, token in request.ends
        if not ended:
            transcript.add(token)
        if full or ended:
            transcript.close()
        if transcript.stopped:
            self.finish_reason = "stop"
        elif full and (not ended or token == request.model.special.forced_last):
            self.finish_reason = "length"
        elif ended:
            self.finish_reason = "end"

    def result(self) -> Generation:
        assert self.finish_reason is not None
        fields = self.transcript.text, self.token_ids, self.surprisals, self.finish_reason, self.opening.index
        return Generation(*fields) if self.state is None else Traced(*fields, self.entropies, self.state.clone())
