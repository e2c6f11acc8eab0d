"""Linear layers, packed so that a product reads its weights once, in order.

Weights are float32, or bfloat16 held in int16 arrays; sums and results are float32 either way. A row's result
doesn't depend on the other rows, to the last bit.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray
from torch import Tensor

from typica.compiled.jit import HAS_AVX512, HAS_BFLOAT16, instruction, routine
from typica.compiled.lanes import INT32, WIDTH, address, call, spread
from typica.compiled.team import Team, share

PANEL = WIDTH  # outputs computed together
TALLEST = 8 if HAS_AVX512 else 4  # rows computed together: their sums must fit in the registers
_REGISTER = 16  # lanes that the bfloat16 instruction takes
_FLOATS = ir.VectorType(ir.FloatType(), _REGISTER)
_WORDS = ir.VectorType(INT32, _REGISTER)
_LINE = 64  # bytes in a cache line
_AHEAD = 2048  # bytes that a short tile prefetches ahead of its reading


class Linear(NamedTuple):
    """One linear map for each layer of a network."""

    weights: NDArray[Any]  # [layers, panels, inputs * PANEL]
    biases: NDArray[np.float32]  # [layers, panels * PANEL]


def pack(weight: Tensor, panels: NDArray[Any]) -> None:
    """Write `weight` [outputs, inputs] to zeroed `panels`. In bfloat16, two neighbouring inputs share a word."""
    target = torch.from_numpy(panels)
    target = target.view(torch.bfloat16) if target.dtype == torch.int16 else target
    per_word = 4 // target.element_size()
    outputs, inputs = weight.shape
    if outputs % PANEL:
        weight = torch.nn.functional.pad(weight, (0, 0, 0, -outputs % PANEL))
    source = weight.unflatten(1, (-1, per_word)).unflatten(0, (-1, PANEL)).transpose(1, 2)
    target[: len(source)].view(-1, inputs // per_word, PANEL, per_word).copy_(source)


def _multiply_add(builder: Any, sums: Any, left: Any, right: Any, paired: bool) -> Any:
    """Emit `sums + left * right`, on words that hold one float32 or a pair of bfloat16."""
    if paired and HAS_BFLOAT16:
        return call(builder, "llvm.x86.avx512bf16.dpbf16ps.512", _FLOATS, sums, left, right)
    factors = [(left, right)]
    if paired:
        shift, upper = _WORDS([16] * _REGISTER), _WORDS([0xFFFF0000] * _REGISTER)
        factors = [
            (builder.shl(left, shift), builder.shl(right, shift)),
            (builder.and_(left, upper), builder.and_(right, upper)),
        ]
    for pair in factors:
        floats = (builder.bitcast(factor, _FLOATS) for factor in pair)
        sums = call(builder, f"llvm.fmuladd.v{_REGISTER}f32", _FLOATS, *floats, sums)
    return sums


@instruction
def _tile(_: Any, height: Any, inputs: Any, panel: Any, bias: Any, outputs: Any, row: Any, column: Any, add: Any, fetch: Any, pace: Any) -> Any:
    """`height` rows of `inputs` times one panel, while prefetching `pace` bytes a step from offset `fetch`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        _, source, weights, biases, target, top, left, adding, fetched, stride = args
        number = top.type

        def words(kind: Any, array: Any) -> Any:
            return builder.bitcast(address(context, builder, kind, array, number(0)), INT32.as_pointer())

        def rows(kind: Any, array: Any) -> tuple[list[Any], Any]:
            step = builder.extract_value(context.make_array(kind)(context, builder, array).strides, 0)
            length = builder.udiv(step, number(4))
            starts = (builder.mul(builder.add(top, number(i)), length) for i in range(height.literal_value))
            return [builder.gep(words(kind, array), [start]) for start in starts], length

        def registers(pointer: Any, offset: Any, kind: Any) -> list[Any]:
            offsets = (builder.add(offset, number(lane)) for lane in range(0, PANEL, _REGISTER))
            return [builder.bitcast(builder.gep(pointer, [at]), kind.as_pointer()) for at in offsets]

        sources, depth = rows(inputs, source)
        start = [builder.load(at, align=4) for at in registers(words(bias, biases), left, _FLOATS)]
        sums = [[cgutils.alloca_once_value(builder, value) for value in start] for _ in sources]
        base = words(panel, weights)
        with cgutils.for_range(builder, depth) as loop:
            ahead = builder.add(fetched, builder.mul(loop.index, stride))
            for line in range(0, PANEL * 4, _LINE):
                wanted = cgutils.pointer_add(builder, base, builder.add(ahead, number(line)), cgutils.voidptr_t)
                call(builder, "llvm.prefetch.p0", ir.VoidType(), wanted, INT32(0), INT32(2), INT32(1))
            columns = registers(base, builder.mul(loop.index, number(PANEL)), _WORDS)
            columns = [builder.load(at, align=4) for at in columns]
            for pointer, cells in zip(sources, sums, strict=True):
                value = spread(builder, builder.load(builder.gep(pointer, [loop.index])), _REGISTER)
                for cell, weight in zip(cells, columns, strict=True):
                    paired = panel.dtype == types.int16
                    builder.store(_multiply_add(builder, builder.load(cell), value, weight, paired), cell)
        for pointer, cells in zip(rows(outputs, target)[0], sums, strict=True):
            for at, cell in zip(registers(pointer, left, _FLOATS), cells, strict=True):
                with builder.if_then(adding):
                    builder.store(builder.fadd(builder.load(cell), builder.load(at, align=4)), cell)
                builder.store(builder.load(cell), at, align=4)

    index = types.intp
    return types.void(height, inputs, panel, bias, outputs, index, index, types.boolean, index, index), emit


@routine
def multiply(team: Team, inputs: NDArray[Any], linear: Linear, layer: int, outputs: NDArray[np.float32], add: bool) -> None:
    """Apply one layer's `linear` to `inputs` [rows, inputs]; the result replaces `outputs`, or adds to it."""
    panels, bias = linear.weights[layer], linear.biases[layer]
    rows, count = len(inputs), len(panels)
    size = panels.strides[0]
    tiles = rows // TALLEST
    tasks = min(count, max(2 * team.size, count // 32))
    for task in share(team, tasks):
        for index in range(count * task // tasks, count * (task + 1) // tasks):
            panel, column = panels[index], index * PANEL
            # Tall tiles are bound by arithmetic, so between them they fetch the next panel from memory.
            for tile in range(tiles):
                pace = -(-4 * PANEL // tiles)
                _tile(TALLEST, inputs, panel, bias, outputs, tile * TALLEST, column, add, size + size * tile // tiles, pace)
            row = tiles * TALLEST
            while row < rows:
                if rows - row >= 4:
                    _tile(4, inputs, panel, bias, outputs, row, column, add, _AHEAD, 4 * PANEL)
                    row += 4
                elif rows - row >= 2:
                    _tile(2, inputs, panel, bias, outputs, row, column, add, _AHEAD, 4 * PANEL)
                    row += 2
                else:
                    _tile(1, inputs, panel, bias, outputs, row, column, add, _AHEAD, 4 * PANEL)
                    row += 1
