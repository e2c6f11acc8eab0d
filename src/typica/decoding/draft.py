"""A generation while it is being written."""

from typica.decoding.request import Opening, Request
from typica.decoding.results import FinishReason, Generation
from typica.decoding.transcript import Transcript


class Draft:
    def __init__(self, request: Request, opening: Opening, sample: int) -> None:
        self.request, self.opening, self.sample = request, opening, sample
        self.transcript = Transcript(request.model.codec.decode, opening.context.tokens, opening.healed, request.stop)
        self.token_ids: list[int] = []
        self.surprisals: list[float] = []
        self.finish_reason: FinishReason | None = None if request.max_new_tokens else "length"

    def add(self, token: int, surprisal: float) -> None:
        request, transcript = self.request, self.transcript
        self.token_ids.append(token)
        self.surprisals.append(surprisal)
        full, ended = len(self.token_ids) == request.max_new_tokens, token in request.ends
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
        return Generation(self.transcript.text, self.token_ids, self.surprisals, self.finish_reason, self.opening.index)
