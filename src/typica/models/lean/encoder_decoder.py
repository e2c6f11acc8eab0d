"""The kernels of an encoder-decoder model that normalises after each block, as BART does."""

from typing import NamedTuple

from typica.compiled.jit import kernel, routine
from typica.compiled.lanes import WIDTH, load, store
from typica.compiled.team import Team, share
from typica.models.lean.arrays import Floats, Numbers
from typica.models.lean.attention import Tokens, attend, remember
from typica.models.lean.forward import Layers, Scratch
from typica.models.lean.linear import Linear
from typica.models.lean.matmul import multiply
from typica.models.lean.rowwise import Norm, activate, normalize_row


class CrossAttention(NamedTuple):
    queries: Linear
    keys_values: Linear
    out: Linear
    norm: Norm


class PositionalAttention(NamedTuple):
    """Its queries and keys depend on the position alone. It may have no layers."""

    queries_keys: Floats  # [layers, positions, 2 * width]
    values: Linear
    out: Linear
    norm: Norm


class Sources(NamedTuple):
    """The encoded sources, once each however many rows attend to them."""

    cache: Numbers  # [layers, heads, source tokens, key + value]; no layers while the encoder itself runs
    readers: Tokens  # which source each token of a pass attends to
    projected: Floats  # scratch for keys and values


@routine
def _settle(team: Team, states: Floats, norm: Norm, layer: int, narrowed: Numbers) -> None:
    """Normalise `states` in place, and leave a copy in the weights' type."""
    for token in share(team, len(states)):
        normalize_row(states[token], norm, layer, narrowed[token])
        normalize_row(states[token], norm, layer, states[token])


@routine
def _read_self(
    team: Team, layers: Layers, layer: int, tokens: Tokens, cache: Numbers, scratch: Scratch, states: Floats
) -> None:
    multiply(team, scratch.normed, layers.queries_keys_values, layer, scratch.projected, bool(0))
    remember(team, scratch.projected, tokens, layers.head_norm, layer, cache)
    attend(team, scratch.projected, tokens, cache, scratch.scores, scratch.attended)
    multiply(team, scratch.attended, layers.attention_out, layer, states, bool(1))
    _settle(team, states, layers.attention_norm, layer, scratch.normed)


@routine
def _finish_layer(
    team: Team, layers: Layers, layer: int, scratch: Scratch, states: Floats, cross: CrossAttention, sources: Sources
) -> None:
    normed, projected, attended, expanded, activated, scores = scratch
    replace, add = bool(0), bool(1)
    if len(sources.cache):
        multiply(team, normed, cross.queries, layer, projected, replace)
        attend(team, projected, sources.readers, sources.cache[layer], scores, attended)
        multiply(team, attended, cross.out, layer, states, add)
        _settle(team, states, cross.norm, layer, normed)

    multiply(team, normed, layers.up, layer, expanded, replace)
    activate(team, expanded, layers.activation, activated)
    multiply(team, activated, layers.down, layer, states, add)
    _settle(team, states, layers.feed_forward_norm, layer, normed)


@kernel
def run_post_norm_layers(
    team: Team,
    layers: Layers,
    tokens: Tokens,
    cache: Numbers,
    scratch: Scratch,
    states: Floats,
    cross: CrossAttention,
    sources: Sources,
) -> None:
    """Turn `states` from embeddings into last hidden states. An encoder's `cache` has one layer, used again."""
    _settle(team, states, layers.outer_norm, len(layers.outer_norm.gains) - 1, scratch.normed)
    for layer in range(len(layers.up.weights)):
        _read_self(team, layers, layer, tokens, cache[layer % len(cache)], scratch, states)
        _finish_layer(team, layers, layer, scratch, states, cross, sources)


@kernel
def run_parallel_layers(
    team: Team,
    layers: Layers,
    tokens: Tokens,
    cache: Numbers,
    scratch: Scratch,
    states: Floats,
    cross: CrossAttention,
    sources: Sources,
    positional: PositionalAttention,
    sentences: Tokens,
) -> None:
    """The same for whole sentences at once, with attention by position. In `sentences`, each token sees all."""
    width, projected, values = states.shape[1], scratch.projected, scratch.expanded
    _settle(team, states, layers.outer_norm, len(layers.outer_norm.gains) - 1, scratch.normed)
    for layer in range(len(layers.up.weights)):
        _read_self(team, layers, layer, tokens, cache[0], scratch, states)
        if len(positional.queries_keys):
            multiply(team, scratch.normed, positional.values, layer, values, bool(0))
            for token in share(team, len(states)):
                own = positional.queries_keys[layer, sentences.positions[token]]
                for start in range(0, 2 * width, WIDTH):
                    store(projected[token], start, load(own, start, WIDTH))
                for start in range(0, width, WIDTH):
                    store(projected[token], 2 * width + start, load(values[token], start, WIDTH))
            remember(team, projected, sentences, layers.head_norm, layer, cache[0])
            attend(team, projected, sentences, cache[0], scratch.scores, scratch.attended)
            multiply(team, scratch.attended, positional.out, layer, states, bool(1))
            _settle(team, states, positional.norm, layer, scratch.normed)
        _finish_layer(team, layers, layer, scratch, states, cross, sources)


@kernel
def remember_source(team: Team, encoded: Numbers, cross: CrossAttention, no_norm: Norm, sources: Sources) -> None:
    """Fill the slots of `sources.readers` with every decoder layer's keys and values of an encoder's output."""
    for layer in range(len(sources.cache)):
        multiply(team, encoded, cross.keys_values, layer, sources.projected, bool(0))
        remember(team, sources.projected, sources.readers, no_norm, layer, sources.cache[layer])
