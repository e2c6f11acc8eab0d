"""The lean forward pass as a `Network`: slots, embeddings and buffers around the kernels."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from typica.compiled.jit import HAS_FLOAT16
from typica.compiled.lanes import WIDTH
from typica.compiled.team import run_together, team_size
from typica.models.lean.arrays import Floats, Indices, Numbers, aligned
from typica.models.lean.attention import Tokens
from typica.models.lean.encoder_decoder import Sources, remember_source, run_post_norm_layers
from typica.models.lean.families import Blueprint
from typica.models.lean.forward import Head, Layers, Scratch, run_head, run_layers
from typica.models.lean.linear import Linear, unpack
from typica.models.network import CHUNK, Context, Reading


class Memory(NamedTuple):
    """The keys and values of some sequences, and where each sequence's are."""

    cache: Numbers
    slots: Indices  # [sequences, most tokens]
    source_cache: Numbers
    source_slots: Indices
    source_lengths: Indices

    def select(self, rows: Indices) -> "Memory":
        sources = {"source_slots": self.source_slots[rows], "source_lengths": self.source_lengths[rows]}
        return self._replace(slots=self.slots[rows], **sources)


class LeanNetwork:
    def __init__(self, blueprint: Blueprint) -> None:
        self.blueprint = blueprint
        self.dtype = blueprint.head.centred.weights.dtype
        self.cache_dtype = cache_type(self.dtype)
        self.layer_count, self.width = blueprint.layers.attention_norm.gains.shape

    def start(self, contexts: Sequence[Context], *, rows: int, steps: int, states: bool = False) -> "LeanRows":
        return LeanRows(self, contexts, rows, steps, states)

    def read(self, contexts: Sequence[Context], counts: Sequence[int], *, states: bool = False) -> Iterator[Reading]:
        for last in self.prefill(contexts, counts, self.new_memory(contexts, 0, 0)):
            yield Reading(self.logits(last), torch.from_numpy(last) if states else None)

    def bytes_for(self, context: Context, *, rows: int, steps: int) -> int:
        slot = self.layer_count * self.blueprint.key_heads * 2 * self.blueprint.head_width * self.cache_dtype.itemsize
        return int((len(context.tokens) + len(context.source) + rows * steps) * slot + rows * self.blueprint.vocab * 16)

    def new_memory(self, contexts: Sequence[Context], rows: int, steps: int) -> Memory:
        """Room for the contexts end to end, then a run of `steps` slots for each row. Sources are encoded now."""
        slots, lengths = _lay_out([context.tokens for context in contexts], steps)
        source_slots, source_lengths = _lay_out([context.source for context in contexts], 0)
        cache, source_cache = self._new_cache(lengths.sum() + rows * steps), self._new_cache(source_lengths.sum())
        for row, context in enumerate(contexts if self.blueprint.encoder else ()):
            memo = {} if context.memo is None else context.memo
            if self not in memo:
                memo[self] = self._encode(np.array(context.source))
            self._remember(memo[self], source_slots[row : row + 1], source_cache)
        return Memory(cache, slots, source_cache, source_slots, source_lengths)

    def prefill(self, contexts: Sequence[Context], counts: Sequence[int], memory: Memory) -> Iterator[Floats]:
        """Read all contexts end to end, a chunk at a time, and yield the states of each one's last `count` tokens."""
        lengths = np.array([len(context.tokens) for context in contexts])
        ids = np.concatenate([context.tokens for context in contexts])
        sequences = np.repeat(np.arange(len(contexts)), lengths)
        positions = np.concatenate([np.arange(length) for length in lengths])
        wanted = positions >= (lengths - counts)[sequences]
        for start in range(0, len(ids), CHUNK):
            part = slice(start, start + CHUNK)
            states = self.forward(ids[part], sequences[part], positions[part], memory)
            if wanted[part].any():
                yield states[wanted[part]]

    def forward(self, ids: Indices, sequences: Indices, positions: Indices, memory: Memory) -> Floats:
        """The last hidden states of these tokens, whose keys and values go to the memory."""
        layers, encoder = self.blueprint.layers, self.blueprint.encoder
        states = self._embed(ids, positions, self.blueprint.learned_positions)
        scratch = new_scratch(layers, len(ids), max(memory.slots.shape[1], memory.source_slots.shape[1]))
        tokens = Tokens(memory.slots, sequences, positions, positions + 1, self._turns(positions))
        arguments = len(scratch.scores), layers, tokens, memory.cache, scratch, states
        if encoder is None:
            run_together(run_layers, *arguments)
        else:
            readers = tokens._replace(slots=memory.source_slots, visible=memory.source_lengths[sequences])
            sources = Sources(memory.source_cache, readers, scratch.projected)
            run_together(run_post_norm_layers, *arguments, encoder.cross, sources)
        return states

    def logits(self, states: Floats) -> Tensor:
        return head_logits(self.blueprint.head, states, self.blueprint.vocab)

    def _encode(self, ids: Indices) -> Numbers:
        """The encoder's output, in the weights' type."""
        encoder, count = self.blueprint.encoder, len(ids)
        assert encoder is not None
        tokens, cache = self._whole(np.arange(count)[None], count), self._new_cache(count, layers=1)
        states = self._embed(ids, tokens.positions, encoder.positions)
        scratch = new_scratch(encoder.layers, count, count)
        arguments = encoder.layers, tokens, cache, scratch, states, encoder.cross
        run_together(
            run_post_norm_layers, len(scratch.scores), *arguments, Sources(cache[:0], tokens, scratch.projected)
        )
        return scratch.normed

    def _remember(self, encoded: Numbers, slots: Indices, source_cache: Numbers) -> None:
        encoder = self.blueprint.encoder
        assert encoder is not None
        sources = Sources(source_cache, self._whole(slots, len(encoded)), aligned(len(encoded), 2 * self.width))
        run_together(remember_source, team_size(), encoded, encoder.cross, encoder.layers.head_norm, sources)

    def _whole(self, slots: Indices, count: int) -> Tokens:
        """One sequence, each of whose tokens sees all."""
        positions = np.arange(count)
        return Tokens(slots, 0 * positions, positions, np.full(count, count), self._turns(positions))

    def _embed(self, ids: Indices, positions: Indices, learned_positions: Floats | None) -> Floats:
        embedding = self.blueprint.embedding
        states = np.add(unpack(embedding.centred, ids), embedding.mean, out=aligned(len(ids), self.width))
        states *= self.blueprint.embedding_gain
        if learned_positions is not None:
            states += learned_positions[positions]
        return states

    def _new_cache(self, slots: int, layers: int | None = None) -> Numbers:
        shape = layers or self.layer_count, self.blueprint.key_heads, int(slots), 2 * self.blueprint.head_width
        return aligned(*shape, dtype=self.cache_dtype)

    def _turns(self, positions: Indices) -> Floats:
        frequencies = self.blueprint.rotary_frequencies
        if frequencies is None:
            return np.empty((len(positions), 0), np.float32)
        angles = positions[:, None].astype(np.float32) * frequencies
        turns: Floats = np.hstack([np.cos(angles), np.sin(angles)]) * np.float32(self.blueprint.rotary_gain)
        return turns


class LeanRows:
    def __init__(self, network: LeanNetwork, contexts: Sequence[Context], rows: int, steps: int, states: bool) -> None:
        self.network, self.steps, self.taken = network, steps, 0
        self.lengths = np.array([len(context.tokens) for context in contexts])
        self.first_free, self.most_rows = int(self.lengths.sum()), max(rows, len(contexts))
        self.memory = network.new_memory(contexts, self.most_rows, steps)
        counts = self.lengths if states else np.ones_like(self.lengths)
        read = np.concatenate(list(network.prefill(contexts, counts.tolist(), self.memory)))
        self._states = np.split(read, counts.cumsum()[:-1])
        self._logits: Tensor | None = None

    @property
    def logits(self) -> Tensor:
        if self._logits is None:
            self._logits = self.network.logits(np.array([states[-1] for states in self._states]))
        return self._logits

    @property
    def states(self) -> list[Tensor]:
        return [torch.from_numpy(states) for states in self._states]

    def step(self, tokens: Tensor) -> None:
        rows = np.arange(len(self.lengths))
        if self.taken == self.steps or not len(tokens) == len(rows) <= self.most_rows:
            raise IndexError("more rows or steps than the cache was made for")
        self.memory.slots[rows, self.lengths] = self.first_free + rows * self.steps + self.taken
        self._states = list(self.network.forward(tokens.numpy(), rows, self.lengths, self.memory)[:, None])
        self.lengths, self.taken, self._logits = self.lengths + 1, self.taken + 1, None

    def select(self, rows: Tensor) -> None:
        chosen = rows.numpy()
        self.memory, self.lengths = self.memory.select(chosen), self.lengths[chosen]
        self._states, self._logits = [self._states[row] for row in chosen], None


def cache_type(weights: np.dtype[Any]) -> np.dtype[Any]:
    """float16 keeps three more bits of a key than bfloat16 would."""
    return np.dtype(np.uint16 if weights == np.int16 and HAS_FLOAT16 else np.float32)


def new_scratch(layers: Layers, tokens: int, longest: int) -> Scratch:
    buffer, dtype = partial(aligned, tokens), layers.up.weights.dtype
    return Scratch(
        normed=buffer(_inputs(layers.up), dtype=dtype),
        projected=buffer(layers.queries_keys_values.biases.shape[1]),
        attended=buffer(_inputs(layers.attention_out), dtype=dtype),
        expanded=buffer(layers.up.biases.shape[1]),
        activated=buffer(_inputs(layers.down), dtype=dtype),
        scores=aligned(team_size(), (longest // WIDTH + 2) * WIDTH),
    )


def head_logits(head: Head, states: Floats, vocab: int) -> Tensor:
    buffer = partial(aligned, len(states))
    narrowed, logits = buffer(states.shape[1], dtype=head.centred.weights.dtype), buffer(vocab)
    run_together(run_head, team_size(), head, states, narrowed, buffer(head.centred.biases.shape[1]), logits)
    return torch.from_numpy(logits)


def _lay_out(sequences: list[list[int]], steps: int) -> tuple[Indices, Indices]:
    """Each sequence's slots, with room for `steps` more, and its length."""
    lengths = np.array([len(sequence) for sequence in sequences])
    return (lengths.cumsum() - lengths)[:, None] + np.arange(lengths.max() + steps), lengths


def _inputs(linear: Linear) -> int:
    return int(linear.weights.shape[2] * linear.weights.shape[4])
