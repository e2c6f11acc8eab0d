"""Sentences end to end in one tensor, so that no linear layer computes padding."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

Ints = NDArray[np.int64]


class Layout:
    """Where each token of a packed tensor [tokens, ...] belongs. No sentence is empty."""

    def __init__(self, lengths: ArrayLike, device: torch.device) -> None:
        self.lengths: Ints = np.asarray(lengths, np.int64)
        self.starts: Ints = self.lengths.cumsum() - self.lengths
        self.sentences: Ints = np.repeat(np.arange(len(self.lengths)), self.lengths)  # [tokens]
        self.positions: Ints = np.arange(len(self.sentences)) - self.starts[self.sentences]
        self.longest, self.device = int(self.lengths.max()), device

    @classmethod
    def of(cls, sentences: Sequence[Sequence[int]], device: torch.device) -> tuple[Tensor, "Layout"]:
        layout = cls([*map(len, sentences)], device)
        return layout.tensor(np.fromiter(chain.from_iterable(sentences), np.int64)), layout

    def tensor(self, values: NDArray[Any]) -> Tensor:
        return torch.from_numpy(values).to(self.device)

    def split(self, values: NDArray[Any]) -> list[NDArray[Any]]:
        return np.split(values, self.starts[1:])

    def sums(self, values: Tensor) -> Tensor:
        """Over each sentence."""
        return values.new_zeros(len(self.lengths), *values.shape[1:]).index_add(0, self.tensor(self.sentences), values)

    def means(self, values: Tensor) -> Tensor:
        return (self.sums(values).movedim(0, -1) / self.tensor(self.lengths)).movedim(-1, 0)

    def padded(self, packed: Tensor) -> Tensor:
        """[sentences, longest, width]"""
        rows = packed.new_zeros(len(self.lengths) * self.longest, packed.shape[1])
        return rows.index_copy_(0, self._places, packed).view(-1, self.longest, packed.shape[1])

    def packed(self, padded: Tensor) -> Tensor:
        return padded.flatten(0, 1).index_select(0, self._places)

    @cached_property
    def is_token(self) -> Tensor:
        """[sentences, longest]"""
        return self.tensor(np.arange(self.longest) < self.lengths[:, None])

    @cached_property
    def _places(self) -> Tensor:
        return self.tensor(self.sentences * self.longest + self.positions)


@dataclass(frozen=True)
class Encoded:
    """Source sentences as an encoder has read them, each with its end token."""

    ids: Tensor  # [tokens]
    states: Tensor  # [tokens, width]
    layout: Layout
    memo: dict[object, Any] = field(default_factory=dict)  # a decoder may keep its keys and values here
