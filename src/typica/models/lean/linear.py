"""Linear layers, packed so that a product reads its weights once, in order."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import DTypeLike
from torch import Tensor

from typica.compiled.lanes import WIDTH
from typica.models.lean.arrays import Floats, Indices, Numbers, aligned

PANEL = WIDTH  # outputs that are computed together
_SLAB = 64 * PANEL  # outputs packed at once, to keep the copies small


class Linear(NamedTuple):
    """The same linear map of every layer."""

    weights: Numbers  # [layers, panels, words, PANEL, inputs in a word]: a word is one float32 or two bfloat16
    biases: Floats  # [layers, panels * PANEL]


def empty_linear(layers: int, outputs: int, inputs: int, dtype: DTypeLike) -> Linear:
    panels, per_word = -(-outputs // PANEL), 4 // np.dtype(dtype).itemsize
    weights = aligned(layers, panels, inputs // per_word, PANEL, per_word, dtype=dtype, zeroed=True)
    return Linear(weights, aligned(layers, panels * PANEL, zeroed=True))


def pack(linear: Linear, layer: int, weight: Tensor, *, less: Tensor | None = None) -> None:
    """Store `weight` [outputs, inputs], with the row `less` taken from every row."""
    panels = torch.from_numpy(linear.weights[layer])
    panels = panels.view(torch.bfloat16) if panels.dtype == torch.int16 else panels
    for slab, target in zip(weight.split(_SLAB), panels.split(_SLAB // PANEL), strict=True):
        slab = slab if less is None else slab - less
        if len(slab) % PANEL:
            slab = torch.nn.functional.pad(slab, (0, 0, 0, -len(slab) % PANEL))
        target.copy_(slab.unflatten(1, (target.shape[1], -1)).unflatten(0, (-1, PANEL)).transpose(1, 2))


def unpack(linear: Linear, outputs: Indices) -> Floats:
    """Some rows of the first layer's weight, so that tied embeddings need no copy of their own."""
    rows = linear.weights[0, outputs // PANEL, :, outputs % PANEL].reshape(len(outputs), -1)
    floats: Floats = (rows.astype(np.int32) << 16).view(np.float32) if rows.dtype == np.int16 else rows
    return floats
