"""Elementary functions on vectors."""

import math

from typica.compiled.jit import inlined
from typica.compiled.lanes import Vector, reinterpret, where

EXP_FLOOR = -80.0  # e^-80 counts for nothing, and stays clear of slow subnormal numbers
_ROUNDER = 1.5 * 2**23  # adding it rounds a float32 to an integer, held in the low bits
_LOG2_E = math.log2(math.e)
_LN2_HEAD = 355 / 512  # few enough bits that its multiples are exact
_LN2_TAIL = math.log(2) - _LN2_HEAD


@inlined
def at_least(vector: Vector, floor: Vector | float) -> Vector:
    return where(vector > floor, vector, floor)


@inlined
def exp(x: Vector) -> Vector:
    """e^x to about 2e-7, for |x| <= 80: a power of two times a Taylor polynomial."""
    shifted = x * _LOG2_E + _ROUNDER
    power = shifted - _ROUNDER
    r = x - power * _LN2_HEAD - power * _LN2_TAIL
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720))))))
    return reinterpret(reinterpret(series) + (reinterpret(shifted) << 23))


@inlined
def normal_cdf(x: Vector) -> Vector:
    """To about 2e-7 (Abramowitz and Stegun, 7.1.26)."""
    t = 1 / (1 + at_least(x, 0 - x) * (0.3275911 / math.sqrt(2)))
    series = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))))
    tail = 0.5 * series * exp(at_least(-0.5 * x * x, EXP_FLOOR / 2))
    return where(x > 0, 1 - tail, tail)


@inlined
def sigmoid(x: Vector) -> Vector:
    return 1 / (1 + exp(at_least(0 - at_least(x, EXP_FLOOR), EXP_FLOOR)))
