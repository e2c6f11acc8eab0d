"""The decorators that turn Python functions into machine code."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.registry import cpu_target

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so reference counting is off. So is `fastmath`: real logits hold NaN and -inf.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

# What Numba compiles for, which NUMBA_CPU_NAME and NUMBA_CPU_FEATURES can narrow.
_TRIPLE, _, _FEATURES = cpu_target.target_context.codegen().magic_tuple()
HAS_AVX512 = "+avx512f" in _FEATURES.split(",")
HAS_BFLOAT16 = "+avx512bf16" in _FEATURES.split(",")
HAS_FLOAT16 = "+f16c" in _FEATURES.split(",") or _TRIPLE.startswith(("aarch64", "arm64"))


def _fingerprint() -> int:
    sources = (path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
    return zlib.crc32(b"".join(source for source in sources if b"typica.compiled.jit import" in source))


_FINGERPRINT = _fingerprint()


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, on first use, and keep the result on disk."""
    # Numba names its cache after the function and would miss a change to a routine in another file.
    function.__qualname__ += f"_{_FINGERPRINT:08x}"
    compiled = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # no writable folder: every process compiles for itself
        compiled.enable_caching()
    return cast(Function, compiled)


def routine(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return cast(Function, numba.njit(**_OPTIONS, no_cpython_wrapper=True)(function))


def inlined(function: Function) -> Function:
    """A routine for inner loops, whose vectors must stay in registers."""
    return cast(Function, numba.njit(**_OPTIONS, no_cpython_wrapper=True, forceinline=True)(function))


def instruction(definition: Callable[..., Any]) -> Callable[..., Any]:
    """An operation written in LLVM IR. `definition` maps argument types to (signature, emitter)."""
    return cast(Callable[..., Any], numba.extending.intrinsic(prefer_literal=True)(definition))
