"""Memory for the kernels."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Floats = NDArray[np.float32]
Numbers = NDArray[Any]  # float32, or bfloat16 in int16, or float16 in uint16
Indices = NDArray[np.int64]

CACHE_LINE = 64


def aligned(*shape: int, dtype: DTypeLike = np.float32, zeroed: bool = False) -> Numbers:
    """An array that starts on a cache line. NumPy, unlike PyTorch, asks for huge pages."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = (np.zeros if zeroed else np.empty)(size + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, raw, -raw.ctypes.data % CACHE_LINE)
