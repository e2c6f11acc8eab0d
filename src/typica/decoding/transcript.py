"""Tokens to text as they come: whole characters only, and nothing of a stop string."""

from collections.abc import Callable, Sequence

from typica.models.codec import LEAD_IN, lead_in

_UNFINISHED = "\N{REPLACEMENT CHARACTER}"


class Transcript:
    """The pieces that `add` and `close` return join to `text`."""

    def __init__(
        self, decode: Callable[[Sequence[int]], str], prompt: list[int], healed: int | None, stop: Sequence[str]
    ) -> None:
        self.decode, self.stop = decode, stop
        self.recent = lead_in(decode, prompt)
        self.known = len(decode(self.recent if healed is None else [*self.recent, healed]))  # characters of `recent`
        self.settled = 0  # tokens of `recent` that go at the next chance
        self.text = self.held = ""
        self.stopped = False

    def add(self, token: int) -> str:
        """The text that this token makes certain."""
        self.recent = [*self.recent, token]  # a new list, so that a shallow copy is a transcript of its own
        decoded = self.decode(self.recent)
        certain = decoded.rstrip(_UNFINISHED)
        fresh, self.known = certain[self.known :], max(self.known, len(certain))
        if fresh and certain == decoded and len(self.recent) - self.settled >= LEAD_IN:
            self.recent = self.recent[self.settled :]
            self.known, self.settled = len(self.decode(self.recent)), len(self.recent)
        return self._release(fresh, final=False)

    def close(self) -> str:
        """What was held back in case it began a character or a stop string."""
        return "" if self.stopped else self._release(self.decode(self.recent)[self.known :], final=True)

    def _release(self, fresh: str, *, final: bool) -> str:
        pending = self.held + fresh
        if found := [at for stop in self.stop if (at := pending.find(stop)) >= 0]:
            self.stopped, end = True, min(found)
        else:
            begun = (at for at in range(len(pending)) if any(stop.startswith(pending[at:]) for stop in self.stop))
            end = len(pending) if final else next(begun, len(pending))
        piece, self.held = pending[:end], pending[end:]
        self.text += piece
        return piece
