"""The kernels of an encoder-decoder model that normalises after each block, as BART does."""

from typing import NamedTuple

from typica.compiled.jit import kernel, routine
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
    normed, projected, attended, expanded, activated, scores = scratch
    replace, add = bool(0), bool(1)
    _settle(team, states, layers.outer_norm, len(layers.outer_norm.gains) - 1, normed)
    for layer in range(len(layers.up.weights)):
        multiply(team, normed, layers.queries_keys_values, layer, projected, replace)
        remember(team, projected, tokens, layers.head_norm, layer, cache[layer % len(cache)])
        attend(team, projected, tokens, cache[layer % len(cache)], scores, attended)
        multiply(team, attended, layers.attention_out, layer, states, add)
        _settle(team, states, layers.attention_norm, layer, normed)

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
def remember_source(team: Team, encoded: Numbers, cross: CrossAttention, no_norm: Norm, sources: Sources) -> None:
    """Fill the slots of `sources.readers` with every decoder layer's keys and values of an encoder's output."""
    for layer in range(len(sources.cache)):
        multiply(team, encoded, cross.keys_values, layer, sources.projected, bool(0))
        remember(team, sources.projected, sources.readers, no_norm, layer, sources.cache[layer])
