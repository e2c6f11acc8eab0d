"""The lean forward pass as a `Network`: slots, embeddings and buffers around the kernels."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from typica.compiled.jit import HAS_FLOAT16
from typica.compiled.lanes import WIDTH
from typica.compiled.team import run_together, team_size
from typica.models.lean.arrays import Floats, Indices, Numbers, aligned
from typica.models.lean.attention import Tokens
from typica.models.lean.families import Blueprint
from typica.models.lean.forward import Scratch, run_head, run_layers
from typica.models.lean.linear import Linear, unpack
from typica.models.network import CHUNK, Context


class LeanNetwork:
    def __init__(self, blueprint: Blueprint) -> None:
        self.blueprint = blueprint
        self.dtype = blueprint.head.centred.weights.dtype
        # float16 keeps three more bits of a key than bfloat16 would.
        self.cache_dtype = np.dtype(np.uint16 if self.dtype == np.int16 and HAS_FLOAT16 else np.float32)
        self.layer_count, self.width = blueprint.layers.attention_norm.gains.shape

    def start(self, contexts: Sequence[Context], *, rows: int, steps: int) -> "LeanRows":
        return LeanRows(self, contexts, rows, steps)

    def read(self, contexts: Sequence[Context], counts: Sequence[int]) -> Iterator[Tensor]:
        slots, lengths = _lay_out(contexts, 0)
        for states in self.prefill(contexts, counts, slots, self.new_cache(int(lengths.sum()))):
            yield self.logits(states)

    def bytes_for(self, context: Context, *, rows: int, steps: int) -> int:
        slot = self.layer_count * self.blueprint.key_heads * 2 * self.blueprint.head_width * self.cache_dtype.itemsize
        return int((len(context.tokens) + rows * steps) * slot + rows * self.blueprint.vocab * 16)

    def new_cache(self, slots: int) -> Numbers:
        blueprint = self.blueprint
        return aligned(self.layer_count, blueprint.key_heads, slots, 2 * blueprint.head_width, dtype=self.cache_dtype)

    def prefill(
        self, contexts: Sequence[Context], counts: Sequence[int], slots: Indices, cache: Numbers
    ) -> Iterator[Floats]:
        """Read all contexts end to end, a chunk at a time, and yield the states of each one's last `count` tokens."""
        lengths = np.array([len(context.tokens) for context in contexts])
        ids = np.concatenate([context.tokens for context in contexts])
        sequences = np.repeat(np.arange(len(contexts)), lengths)
        positions = np.concatenate([np.arange(length) for length in lengths])
        wanted = positions >= (lengths - counts)[sequences]
        for start in range(0, len(ids), CHUNK):
            part = slice(start, start + CHUNK)
            states = self.forward(ids[part], slots, sequences[part], positions[part], cache)
            if wanted[part].any():
                yield states[wanted[part]]

    def forward(self, ids: Indices, slots: Indices, sequences: Indices, positions: Indices, cache: Numbers) -> Floats:
        """The last hidden states of these tokens, whose keys and values go to the cache."""
        blueprint, layers, members = self.blueprint, self.blueprint.layers, team_size()
        buffer = partial(aligned, len(ids))
        states = np.add(unpack(blueprint.embedding.centred, ids), blueprint.embedding.mean, out=buffer(self.width))
        if blueprint.learned_positions is not None:
            states += blueprint.learned_positions[positions]
        scratch = Scratch(
            normed=buffer(self.width, dtype=self.dtype),
            projected=buffer(layers.queries_keys_values.biases.shape[1]),
            attended=buffer(_inputs(layers.attention_out), dtype=self.dtype),
            expanded=buffer(layers.up.biases.shape[1]),
            activated=buffer(_inputs(layers.down), dtype=self.dtype),
            scores=aligned(members, (slots.shape[1] // WIDTH + 2) * WIDTH),
        )
        tokens = Tokens(slots, sequences, positions, self._turns(positions))
        run_together(run_layers, members, layers, tokens, cache, scratch, states)
        return states

    def logits(self, states: Floats) -> Tensor:
        head, buffer = self.blueprint.head, partial(aligned, len(states))
        narrowed, padded = buffer(self.width, dtype=self.dtype), buffer(head.centred.biases.shape[1])
        logits = buffer(self.blueprint.vocab)
        run_together(run_head, team_size(), head, states, narrowed, padded, logits)
        return torch.from_numpy(logits)

    def _turns(self, positions: Indices) -> Floats:
        frequencies = self.blueprint.rotary_frequencies
        if frequencies is None:
            return np.empty((len(positions), 0), np.float32)
        angles = positions[:, None].astype(np.float32) * frequencies
        turns: Floats = np.hstack([np.cos(angles), np.sin(angles)]) * np.float32(self.blueprint.rotary_gain)
        return turns


class LeanRows:
    """The cache holds the contexts end to end, then a run of `steps` slots for each row."""

    def __init__(self, network: LeanNetwork, contexts: Sequence[Context], rows: int, steps: int) -> None:
        self.network, self.steps, self.taken = network, steps, 0
        self.slots, self.lengths = _lay_out(contexts, steps)
        self.first_free = int(self.lengths.sum())
        self.most_rows = max(rows, len(contexts))
        self.cache = network.new_cache(self.first_free + self.most_rows * steps)
        self.states = np.concatenate(list(network.prefill(contexts, [1] * len(contexts), self.slots, self.cache)))
        self._logits: Tensor | None = None

    @property
    def logits(self) -> Tensor:
        if self._logits is None:
            self._logits = self.network.logits(self.states)
        return self._logits

    def step(self, tokens: Tensor) -> None:
        rows = np.arange(len(self.slots))
        if self.taken == self.steps or not len(tokens) == len(rows) <= self.most_rows:
            raise IndexError("more rows or steps than the cache was made for")
        self.slots[rows, self.lengths] = self.first_free + rows * self.steps + self.taken
        self.states = self.network.forward(tokens.numpy(), self.slots, rows, self.lengths, self.cache)
        self.lengths, self.taken, self._logits = self.lengths + 1, self.taken + 1, None

    def select(self, rows: Tensor) -> None:
        chosen = rows.numpy()
        self.slots, self.lengths, self.states = self.slots[chosen], self.lengths[chosen], self.states[chosen]
        self._logits = None


def _lay_out(contexts: Sequence[Context], steps: int) -> tuple[Indices, Indices]:
    """Each context's slots, with room for `steps` more, and its length."""
    lengths = np.array([len(context.tokens) for context in contexts])
    return (lengths.cumsum() - lengths)[:, None] + np.arange(lengths.max() + steps), lengths


def _inputs(linear: Linear) -> int:
    return int(linear.weights.shape[2] * linear.weights.shape[4])
