"""What a parallel method is, and the parts that several have."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from typica.training.recipe import Example, Loss
from typica.translation.autoregressive import Autoregressive
from typica.translation.blocks import WINDOW, Shape, Stack, linear
from typica.translation.layout import Encoded, Ints, Layout
from typica.translation.transformer import END, Transformer

DEFAULT_PASSES = 10
LONGEST = WINDOW - 1  # tokens of a translation
_LOGITS_AT_ONCE = 512  # tokens


@dataclass(frozen=True)
class Options:
    """What a caller has asked of the decoding. A method reads those that it names."""

    decode: str | None = None
    samples: int | None = None
    passes: int | None = None
    lengths: int | None = None
    policy: str | None = None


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

    def candidates(self, options: Options) -> int:
        """The most that it decodes for a sentence."""
        return 1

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

    def from_copies(
        self, stack: Stack, source: Encoded, copies: list[Ints], owners: Ints | None = None
    ) -> tuple[Tensor, Layout]:
        """The states of a stack that reads, at each target position, the source token that `copies` names."""
        layout = Layout([*map(len, copies)], self.device)
        starts = source.layout.starts if owners is None else source.layout.starts[owners]
        copied = layout.tensor(np.concatenate(copies) + starts[layout.sentences])
        inputs = (self.embedded(source.ids) + self.encoder.placed(source.layout)).index_select(0, copied)
        return stack(inputs, layout, source, owners), layout

    def reread(
        self, stack: Stack, tokens: Tensor, layout: Layout, source: Encoded, owners: Ints | None = None
    ) -> Tensor:
        """A state for each token of a draft. It is that of the place before, where a teacher's weights expect it."""
        longer = Layout(layout.lengths + 1, self.device)
        places = layout.tensor(np.arange(len(tokens)) + layout.sentences)
        inputs = tokens.new_full([len(longer.positions)], END).index_copy_(0, places + 1, tokens)
        states: Tensor = stack(self.embedded(inputs), longer, source, owners)
        return states.index_select(0, places)

    def logits_in_parts(self, states: Tensor) -> Iterator[Tensor]:
        return map(self.logits, states.split(_LOGITS_AT_ONCE))

    def likeliest(self, states: Tensor) -> Ints:
        return np.concatenate([*map(self.largest, self.logits_in_parts(states))])

    @staticmethod
    def largest(logits: Tensor) -> Ints:
        """On a CPU, NumPy's argmax is the faster."""
        return np.asarray(logits.detach().numpy().argmax(1) if logits.is_cpu else logits.argmax(1).cpu())


class LengthHead(nn.Module):
    """Predicts how many tokens longer a translation is than its source."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.differences = linear(width, 2 * LONGEST + 1, 0.1)

    def forward(self, source: Encoded) -> Tensor:
        """Logits [sentences, classes]."""
        result: Tensor = self.differences(source.layout.means(source.states)).float()
        return result

    def loss(self, source: Encoded, target: Layout) -> Tensor:
        return cross_entropy(self(source), target.tensor(self.classes(source.layout, target.lengths)), reduction="sum")

    def likeliest(self, source: Encoded, count: int) -> tuple[Ints, Layout]:
        """Up to `count` distinct lengths for each sentence, the likeliest first, and the sentence of each."""
        ranked = self.lengths(source.layout.lengths[:, None], np.argsort(-self(source).cpu().numpy(), kind="stable"))
        lengths = [[*dict.fromkeys(own)][:count] for own in ranked.tolist()]
        owners = np.repeat(np.arange(len(lengths)), [*map(len, lengths)])
        return owners, Layout(np.concatenate(lengths), source.layout.device)

    @staticmethod
    def classes(source: Layout, lengths: Ints) -> Ints:
        return np.asarray(lengths - (source.lengths - 1) + LONGEST)

    @staticmethod
    def lengths(source_lengths: Ints, classes: Ints) -> Ints:
        return (source_lengths - 1 + classes - LONGEST).clip(1, LONGEST)


def evenly(source_length: int, length: int) -> Ints:
    """The source token that lies at each target token's share of the sentence."""
    return (2 * np.arange(length) + 1) * source_length // (2 * length)


def probabilities(logits: Tensor) -> NDArray[np.float32]:
    return np.asarray(torch.softmax(logits.detach(), 1).cpu())
