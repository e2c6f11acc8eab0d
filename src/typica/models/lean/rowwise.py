"""Normalisation and activation: the parts of a layer that work on one token at a time."""

import math
from typing import NamedTuple

from typica.compiled.functions import normal_cdf, sigmoid
from typica.compiled.jit import routine
from typica.compiled.lanes import WIDTH, filled, load, store, total
from typica.compiled.team import Team, share
from typica.models.lean.arrays import Floats, Numbers

GELU, TANH_GELU, GATED_SILU = range(3)
_GELU_SCALE = 2 * math.sqrt(2 / math.pi)
_GROUP = 4  # tokens to a task


class Norm(NamedTuple):
    """The same normalisation of every layer: LayerNorm if it centres, RMSNorm if not."""

    gains: Floats  # [layers, width]
    biases: Floats
    centres: bool
    epsilon: float


@routine
def normalize_row(row: Floats, norm: Norm, layer: int, out: Numbers) -> None:
    width, mean = len(row), 0.0
    if norm.centres:
        sums = filled(0, WIDTH)
        for start in range(0, width, WIDTH):
            sums += load(row, start, WIDTH)
        mean = total(sums) / width
    squares = filled(0, WIDTH)
    for start in range(0, width, WIDTH):
        centred = load(row, start, WIDTH) - mean
        squares += centred * centred
    scale = 1 / math.sqrt(total(squares) / width + norm.epsilon)
    gains, biases = norm.gains[layer], norm.biases[layer]
    for start in range(0, width, WIDTH):
        scaled = (load(row, start, WIDTH) - mean) * scale
        store(out, start, scaled * load(gains, start, WIDTH) + load(biases, start, WIDTH))


@routine
def normalize(team: Team, states: Floats, norm: Norm, layer: int, out: Numbers) -> None:
    for task in share(team, -(-len(states) // _GROUP)):
        for token in range(task * _GROUP, min((task + 1) * _GROUP, len(states))):
            normalize_row(states[token], norm, layer, out[token])


@routine
def activate(team: Team, inputs: Floats, activation: int, out: Numbers) -> None:
    """A gated activation takes its gates from the first half of a row, and its values from the second."""
    width = out.shape[1]
    for task in share(team, -(-len(inputs) // _GROUP)):
        for token in range(task * _GROUP, min((task + 1) * _GROUP, len(inputs))):
            row, target = inputs[token], out[token]
            for start in range(0, width, WIDTH):
                x = load(row, start, WIDTH)
                if activation == GATED_SILU:
                    store(target, start, x * sigmoid(x) * load(row, width + start, WIDTH))
                elif activation == GELU:
                    store(target, start, x * normal_cdf(x))
                else:
                    store(target, start, x * sigmoid((x + 0.044715 * x * x * x) * _GELU_SCALE))
