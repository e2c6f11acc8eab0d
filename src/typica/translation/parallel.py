"""What a parallel method is, and the parts that several have."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from typica.training.recipe import Example, Loss
from typica.translation.autoregressive import Autoregressive
from typica.translation.blocks import WINDOW, Shape, linear
from typica.translation.layout import Encoded, Ints, Layout
from typica.translation.transformer import Transformer

_LOGITS_AT_ONCE = 512  # tokens
_MOST_DIFFERENCE = 40  # tokens, between the lengths of a sentence and its translation


@dataclass(frozen=True)
class Options:
    """What a caller has asked of the decoding. A method reads those that it names."""

    decode: str | None = None
    samples: int | None = None


class Candidate(NamedTuple):
    tokens: list[int]
    trace: dict[str, Any]  # how it came about


class Parallel(Transformer):
    architecture = "TypicaParallelTranslator"
    options: ClassVar[Sequence[str]] = ()
    variants: ClassVar[Mapping[str, Sequence[str]]] = {}  # choices made in training, each with its default first

    def __init__(self, shape: Shape, variant: Mapping[str, str]) -> None:
        super().__init__(shape)
        self.variant = dict(variant)

    @abstractmethod
    def translate(self, source: Encoded, options: Options, keys: Sequence[int]) -> list[list[Candidate]]:
        """For each sentence one candidate, or several for the teacher to choose from. `keys` seed its draws."""

    def check(self, options: Options) -> None:
        """Refuse options that make no sense together."""

    def asks_teacher(self, options: Options) -> bool:
        return False

    @classmethod
    def aligns(cls, variant: Mapping[str, str]) -> bool:
        """If so, an example's `given` has the source token of each target token."""
        return False

    def fine_tuning_loss(self, examples: Sequence[Example], teacher: Autoregressive) -> Loss:
        raise NotImplementedError

    @classmethod
    def is_fine_tuned(cls) -> bool:
        return cls.fine_tuning_loss is not Parallel.fine_tuning_loss

    def likeliest(self, states: Tensor) -> Ints:
        chunks = (self.logits(part).detach() for part in states.split(_LOGITS_AT_ONCE))
        # NumPy's argmax is the faster.
        return np.concatenate([own.numpy().argmax(1) if own.is_cpu else own.argmax(1).cpu().numpy() for own in chunks])


class LengthHead(nn.Module):
    """Predicts how many tokens longer a translation is than its source."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.differences = linear(width, 2 * _MOST_DIFFERENCE + 1, 0.1)

    def forward(self, source: Encoded) -> Tensor:
        """Logits [sentences, classes]."""
        result: Tensor = self.differences(source.layout.means(source.states)).float()
        return result

    @staticmethod
    def classes(source: Layout, lengths: Ints) -> Ints:
        return np.asarray(lengths - (source.lengths - 1) + _MOST_DIFFERENCE).clip(0, 2 * _MOST_DIFFERENCE)

    @staticmethod
    def lengths(source_lengths: Ints, classes: Ints) -> Ints:
        return (source_lengths - 1 + classes - _MOST_DIFFERENCE).clip(1, WINDOW)


def evenly(source_length: int, length: int) -> Ints:
    """The source token that lies at each target token's share of the sentence."""
    return (2 * np.arange(length) + 1) * source_length // (2 * length)


def probabilities(logits: Tensor) -> NDArray[np.float32]:
    return np.asarray(torch.softmax(logits.detach(), 1).cpu())
