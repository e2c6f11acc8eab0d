"""The two kernels of a forward pass: all the layers, and the output head."""

from typing import NamedTuple

from typica.compiled.jit import kernel
from typica.compiled.lanes import WIDTH, filled, load, store, total
from typica.compiled.team import Team, share
from typica.models.lean.arrays import Floats, Numbers
from typica.models.lean.attention import Tokens, attend, remember
from typica.models.lean.linear import Linear
from typica.models.lean.matmul import multiply
from typica.models.lean.rowwise import Norm, activate, normalize, normalize_row


class Layers(NamedTuple):
    attention_norm: Norm
    queries_keys_values: Linear
    head_norm: Norm
    attention_out: Linear
    feed_forward_norm: Norm
    up: Linear
    activation: int
    down: Linear
    outer_norm: Norm  # after the last layer; before the first where the other norms follow their blocks


class Head(NamedTuple):
    """An output matrix less its mean row. GPT-2's logits lie near -100, too far out for bfloat16."""

    centred: Linear
    mean: Floats  # [width]


class Scratch(NamedTuple):
    """[tokens, ...] each, but for `scores`. Those that feed a product have the weights' type."""

    normed: Numbers
    projected: Floats
    attended: Numbers
    expanded: Floats
    activated: Numbers
    scores: Floats  # [members, longest sequence + WIDTH]


@kernel
def run_layers(team: Team, layers: Layers, tokens: Tokens, cache: Numbers, scratch: Scratch, states: Floats) -> None:
    """Turn `states` [tokens, width] from embeddings into last hidden states."""
    normed, projected, attended, expanded, activated, scores = scratch
    replace, add = bool(0), bool(1)  # as literals they would compile `multiply` twice
    for layer in range(len(cache)):
        normalize(team, states, layers.attention_norm, layer, normed)
        multiply(team, normed, layers.queries_keys_values, layer, projected, replace)
        remember(team, projected, tokens, layers.head_norm, layer, cache[layer])
        attend(team, projected, tokens, cache[layer], scores, attended)
        multiply(team, attended, layers.attention_out, layer, states, add)

        normalize(team, states, layers.feed_forward_norm, layer, normed)
        multiply(team, normed, layers.up, layer, expanded, replace)
        activate(team, expanded, layers.activation, activated)
        multiply(team, activated, layers.down, layer, states, add)
    for token in share(team, len(states)):
        normalize_row(states[token], layers.outer_norm, len(layers.outer_norm.gains) - 1, states[token])


@kernel
def run_head(team: Team, head: Head, states: Floats, narrowed: Numbers, padded: Floats, logits: Floats) -> None:
    """Write the `logits` [tokens, vocab] of hidden `states`. `padded` has whole panels."""
    for token in share(team, len(states)):
        for start in range(0, states.shape[1], WIDTH):
            store(narrowed[token], start, load(states[token], start, WIDTH))
    multiply(team, narrowed, head.centred, len(head.centred.weights) - 1, padded, bool(0))
    for token in share(team, len(states)):
        products = filled(0, WIDTH)
        for start in range(0, states.shape[1], WIDTH):
            products += load(states[token], start, WIDTH) * load(head.mean, start, WIDTH)
        shift, source, target = total(products), padded[token], logits[token]
        for index in range(len(target)):
            target[index] = source[index] + shift
