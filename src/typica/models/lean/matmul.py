"""Matrix products with packed weights.

Sums and results are float32 whatever the weights are, and a row's result doesn't depend on the other rows, to
the last bit.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from typica.compiled.jit import HAS_AVX512, HAS_BFLOAT16, instruction, routine
from typica.compiled.lanes import INT32, call, emit_prefetch, spread
from typica.compiled.team import Team, share
from typica.models.lean.arrays import CACHE_LINE, Floats, Numbers
from typica.models.lean.linear import PANEL, Linear

_TALLEST = 8 if HAS_AVX512 else 4  # rows that are computed together: their sums must fit in the registers
_LANES = 16  # as many as the bfloat16 instruction takes
_FLOATS, _WORDS = ir.VectorType(ir.FloatType(), _LANES), ir.VectorType(INT32, _LANES)
_STEP = 4 * PANEL  # bytes of a panel for each word of input


def _multiply_add(builder: Any, sums: Any, left: Any, right: Any, paired: bool) -> Any:
    """Emit `sums + left * right`, on words that hold one float32 or a pair of bfloat16."""
    if paired and HAS_BFLOAT16:
        return call(builder, "llvm.x86.avx512bf16.dpbf16ps.512", _FLOATS, sums, left, right)
    factors = [(left, right)]
    if paired:
        shift, upper = _WORDS([16] * _LANES), _WORDS([0xFFFF0000] * _LANES)
        factors = [
            (builder.shl(left, shift), builder.shl(right, shift)),
            (builder.and_(left, upper), builder.and_(right, upper)),
        ]
    for pair in factors:
        floats = (builder.bitcast(factor, _FLOATS) for factor in pair)
        sums = call(builder, f"llvm.fmuladd.v{_LANES}f32", _FLOATS, *floats, sums)
    return sums


@instruction
def _tile(_: Any, height: Any, inputs: Any, panel: Any, bias: Any, outputs: Any, add: Any, fetch: Any) -> Any:
    """Multiply the first `height` rows of `inputs` by a panel, into the first `PANEL` columns of `outputs`.

    Meanwhile prefetch from `fetch[0]` bytes past the panel's start, moving `fetch[1]` bytes a step.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        index = context.get_value_type(types.intp)
        sources, weights, biases, targets = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args[1:5], args[1:5], strict=True)
        )

        def at(array: Any, offset: Any, kind: Any) -> Any:
            return cgutils.pointer_add(builder, array.data, offset, kind.as_pointer())

        def across(array: Any, offset: Any, kind: Any) -> list[Any]:
            return [at(array, builder.add(offset, index(lane * 4)), kind) for lane in range(0, PANEL, _LANES)]

        def row_offsets(array: Any) -> list[Any]:
            stride = builder.extract_value(array.strides, 0)
            return [builder.mul(stride, index(row)) for row in range(height.literal_value)]

        rows = row_offsets(sources)
        start = [builder.load(cell, align=4) for cell in across(biases, index(0), _FLOATS)]
        sums = [[cgutils.alloca_once_value(builder, value) for value in start] for _ in rows]
        fetch_from, pace = cgutils.unpack_tuple(builder, args[6])
        with cgutils.for_range(builder, builder.extract_value(weights.shape, 0)) as step:
            ahead = builder.add(fetch_from, builder.mul(step.index, pace))
            for line in range(0, _STEP, CACHE_LINE):
                emit_prefetch(builder, at(weights, builder.add(ahead, index(line)), INT32))
            columns = across(weights, builder.mul(step.index, index(_STEP)), _WORDS)
            columns = [builder.load(column, align=4) for column in columns]
            for row, cells in zip(rows, sums, strict=True):
                word = builder.load(at(sources, builder.add(row, builder.mul(step.index, index(4))), INT32))
                for cell, column in zip(cells, columns, strict=True):
                    factors = spread(builder, word, _LANES), column
                    builder.store(
                        _multiply_add(builder, builder.load(cell), *factors, panel.dtype == types.int16), cell
                    )
        for row, cells in zip(row_offsets(targets), sums, strict=True):
            for target, cell in zip(across(targets, row, _FLOATS), cells, strict=True):
                with builder.if_then(args[5]):
                    builder.store(builder.fadd(builder.load(cell), builder.load(target, align=4)), cell)
                builder.store(builder.load(cell), target, align=4)

    return types.void(height, inputs, panel, bias, outputs, types.boolean, types.UniTuple(types.intp, 2)), emit


@routine
def multiply(team: Team, inputs: Numbers, linear: Linear, layer: int, outputs: Floats, add: bool) -> None:
    """Apply one layer's `linear` to `inputs` [rows, inputs]. The result replaces `outputs`, or adds to it."""
    panels = linear.weights[layer]
    rows, count, size = len(inputs), len(panels), panels.strides[0]
    tiles = rows // _TALLEST
    tasks = min(count, max(2 * team.size, count // 32))
    for task in share(team, tasks):
        for index in range(count * task // tasks, count * (task + 1) // tasks):
            panel, bias = panels[index], linear.biases[layer, index * PANEL :]
            row = 0
            while row < rows:
                source, target = inputs[row:], outputs[row:, index * PANEL :]
                if rows - row >= _TALLEST:
                    # Tall tiles are bound by arithmetic, so between them they fetch the next panel.
                    fetch = size + size * (row // _TALLEST) // tiles, -(-_STEP // tiles)
                    _tile(_TALLEST, source, panel, bias, target, add, fetch)
                    row += _TALLEST
                elif rows - row >= 4:
                    _tile(4, source, panel, bias, target, add, (16 * _STEP, _STEP))
                    row += 4
                elif rows - row >= 2:
                    _tile(2, source, panel, bias, target, add, (16 * _STEP, _STEP))
                    row += 2
                else:
                    _tile(1, source, panel, bias, target, add, (16 * _STEP, _STEP))
                    row += 1
