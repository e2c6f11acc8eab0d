"""What the training loop asks of a recipe."""

import random
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

IGNORED = -100


class Example(NamedTuple):
    source: list[int]  # the encoder's input; empty for a causal model
    given: list[int]  # what the decoder reads first; for a transformers model, never empty
    target: list[int]

    @property
    def size(self) -> int:
        return len(self.source) + len(self.given) + len(self.target)


class Loss(NamedTuple):
    """Sums over the targets of some examples."""

    objective: Tensor
    surprisal: Tensor | None  # None where no human text was predicted


class Recipe(ABC):
    kind: ClassVar[str]
    learning_rate: float
    batch_size: int

    module: Any
    tokenizer: Any
    size: int  # examples in one pass over the data
    validation: list[Example]
    room = 1.0  # how many more tokens than usual fit in one pass
    keeps_best = True  # whether the lowest validation loss marks the best model

    @abstractmethod
    def batch(self, step: int, size: int, seed: int) -> list[Example]:
        """A function of its arguments alone, so that processes agree and a run resumes exactly."""

    def loss(self, examples: Sequence[Example], step: int | None) -> Loss:
        """`step` is None in validation."""
        logits, targets = predicted(self.module, examples)
        surprisal = cross_entropy(logits.flatten(0, 1), targets.flatten(), ignore_index=IGNORED, reduction="sum")
        return Loss(surprisal, surprisal.detach())

    def card(self) -> dict[str, Any]:
        """What using the model takes, beyond its weights and its tokenizer."""
        return {}


def shuffled(count: int, start: int, size: int, seed: int) -> list[int]:
    """Places `start` to `start + size` of an endless run of passes over `count` items, each in a new order."""
    return [_pass_order(count, place // count, seed)[place % count] for place in range(start, start + size)]


@lru_cache(2)
def _pass_order(count: int, number: int, seed: int) -> list[int]:
    return random.Random(f"{seed} {number}").sample(range(count), count)


def predicted(module: Any, examples: Sequence[Example]) -> tuple[Tensor, Tensor]:
    """Logits [examples, positions, vocab] in float32, and the targets [examples, positions], `IGNORED` elsewhere."""

    def padded(rows: list[list[int]], value: int) -> Tensor:
        return pad_sequence([torch.tensor(row) for row in rows], True, value).to(module.device)

    # Padding follows the text, so a causal decoder needs no mask.
    ids = padded([(example.given + example.target)[:-1] for example in examples], 0)
    targets = padded([[IGNORED] * (len(example.given) - 1) + example.target for example in examples], IGNORED)
    if examples[0].source:
        source = padded([example.source for example in examples], -1)
        inputs = {"input_ids": source.clamp(min=0), "attention_mask": (source >= 0).long(), "decoder_input_ids": ids}
    else:
        inputs = {"input_ids": ids}
    return module(**inputs, use_cache=False).logits.float(), targets
