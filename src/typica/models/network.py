"""What decoding asks of a neural network. A lookup table can do it too."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from torch import Tensor

CHUNK = 256  # the most positions whose logits are held at once


class Context(NamedTuple):
    """What a network reads before it predicts."""

    tokens: list[int]  # the decoder's input, never empty
    source: list[int]  # the encoder's input; empty for a causal model
    memo: dict[object, Any] | None = None  # for a source that is read often: networks may keep its encoding here


class Reading(NamedTuple):
    """What a network makes of some positions."""

    logits: Tensor  # [positions, vocab]
    states: Tensor | None  # [positions, width], of the last layer, if asked for


class Rows(Protocol):
    """Sequences that are being decoded together."""

    @property
    def logits(self) -> Tensor:
        """Of each row's next token: [rows, vocab] float32, which the caller may overwrite."""

    @property
    def states(self) -> Sequence[Tensor]:
        """If `start` was asked: each row's last hidden states [tokens, width], of its context or its latest token."""

    def step(self, tokens: Tensor) -> None:
        """Append one token to each row."""

    def select(self, rows: Tensor) -> None:
        """Go on with these rows, in this order. A row may be named twice."""


class Network(Protocol):
    def start(self, contexts: Sequence[Context], *, rows: int, steps: int, states: bool = False) -> Rows:
        """Read each context as a row. There will be at most `rows` rows, for at most `steps` steps."""

    def read(self, contexts: Sequence[Context], counts: Sequence[int], *, states: bool = False) -> Iterator[Reading]:
        """The last `count` positions of each context, in order, `CHUNK` at most at a time."""

    def bytes_for(self, context: Context, *, rows: int, steps: int) -> int:
        """About how much memory it takes to decode `rows` continuations of one context."""
