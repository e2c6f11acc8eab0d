"""The random numbers of `sampling.noise`, in 32-bit arithmetic."""

import math

import triton
import triton.language as tl

_LN2 = tl.constexpr(math.log(2))


@triton.jit
def random_bits(ids: tl.tensor, key: tl.tensor) -> tl.tensor:
    bits = (ids.to(tl.uint32) ^ key.to(tl.uint32)) * 0x21F0AAAD
    bits = (bits ^ (bits >> 16) ^ (key >> 32).to(tl.uint32)) * 0x735A2D97
    bits = (bits ^ (bits >> 15)) * 0x7FEB352D
    return bits ^ (bits >> 15)


@triton.jit
def gumbel(bits: tl.tensor) -> tl.tensor:
    """In float64, which only a tile or two of a row ever need."""
    return (-tl.log(-tl.log(1 - (bits.to(tl.float64) + 0.5) / 4294967296.0))).to(tl.float32)


@triton.jit
def gumbel_ceilings(bits: tl.tensor) -> tl.tensor:
    """The noise is under -ln(bits / 2**32), and a float's bits bound its logarithm."""
    logarithms = (bits >> 1).to(tl.float32).to(tl.int32, bitcast=True).to(tl.float32)
    return (158 * _LN2 + 1e-3) - logarithms * (_LN2 / 8388608)
