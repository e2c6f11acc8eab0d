"""Counter-based random numbers: every token's noise is a hash of its row's key, the step and its id.

A draw is the kept token with the largest logit plus Gumbel noise. So it doesn't depend on the batch, on the
device or on how the kept set was found, and rounding in the logits seldom changes it.
"""

import hashlib
import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from typica.compiled.jit import inlined, routine
from typica.compiled.lanes import Vector, lane_numbers, reinterpret, to_float
from typica.cuda import sent
from typica.errors import whole_number

Keys = NDArray[np.uint64]  # one for each row

_LOW = 0xFFFFFFFF
_LN2 = math.log(2)
_GOLDEN = 0x9E3779B97F4A7C15


def settle_seed(seed: int | None) -> int:
    """The seed that was given, or one from PyTorch's generator."""
    return int(torch.randint(2**31, ())) if seed is None else whole_number("seed", seed)


def key_of(*parts: object) -> int:
    """A 64-bit key for anything with a stable `ascii`."""
    return int.from_bytes(hashlib.blake2b(ascii(parts).encode(), digest_size=8).digest())


def fork(keys: Keys, counters: Keys | int) -> Keys:
    """Independent keys, one for each value of a counter (SplitMix64)."""
    mixed = keys + (np.atleast_1d(counters).astype(np.uint64) + 1) * _GOLDEN
    mixed = (mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9
    mixed = (mixed ^ (mixed >> 27)) * 0x94D049BB133111EB
    return np.asarray(mixed ^ (mixed >> 31), np.uint64)


def _hash(ids: Vector, low: Vector, high: Vector) -> Vector:
    """32 random bits for each id. The same lines serve tensors, vectors and scalars; no product passes 2**63."""
    bits = ((ids ^ low) * 0x21F0AAAD) & _LOW
    bits = (((bits ^ (bits >> 16)) ^ high) * 0x735A2D97) & _LOW
    bits = ((bits ^ (bits >> 15)) * 0x7FEB352D) & _LOW
    return bits ^ (bits >> 15)


random_bits = inlined(_hash)


@routine
def gumbel(bits: int) -> float:
    """Gumbel noise. Small `bits` give large noise, where floats are finest."""
    return -math.log(-math.log1p(-(bits + 0.5) / 2**32))


@inlined
def gumbel_ceilings(start: int, low: int, high: int) -> Vector:
    """Cheap upper bounds on the noise of the tokens from `start` on, so that few need their logarithms taken."""
    # The noise is under -ln(bits / 2**32), and a float's bits bound its logarithm.
    bits = random_bits(lane_numbers() + start, low, high)
    return (158 * _LN2 + 1e-3) - to_float(reinterpret(to_float(bits >> 1))) * (_LN2 / 2**23)


@inlined
def halves(key: np.uint64) -> tuple[Any, Any]:
    return np.int64(np.uint32(key)), np.int64(key >> np.uint64(32))


def gumbel_like(logits: Tensor, keys: Keys) -> Tensor:
    """The noise of every token in `logits` [rows, vocab], in plain PyTorch."""
    low, high = sent(torch.from_numpy(np.stack([keys & _LOW, keys >> 32]).astype(np.int64)), logits.device)
    bits = _hash(torch.arange(logits.shape[-1], device=logits.device), low[:, None], high[:, None])
    uniform = (bits.to(logits.dtype) + 0.5) / 2**32
    return -torch.log(-torch.log1p(-uniform.clamp(max=1 - torch.finfo(logits.dtype).eps)))
