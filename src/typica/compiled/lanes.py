"""Vectors as values in Numba code, so that a kernel's speed doesn't rest on the auto-vectoriser.

A vector takes Python's operators, and a scalar beside it is spread over its lanes. LLVM maps a vector of any
width onto the registers that the processor has. Nothing here checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from typica.compiled.jit import HAS_AVX512, instruction

Vector: TypeAlias = Any

WIDTH = 32 if HAS_AVX512 else 16  # two registers, to hide the latency of a running sum
INT32 = ir.IntType(32)


class Lanes(types.Type):  # type: ignore[misc]
    """The Numba type of `width` values of float32, uint32 or bool."""

    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Lanes({dtype}, {width})")

    @property
    def llvm(self) -> Any:
        element = {types.float32: ir.FloatType(), types.uint32: INT32, types.boolean: ir.IntType(1)}
        return ir.VectorType(element[self.dtype], self.width)


register_model(Lanes)(lambda manager, lanes: models.PrimitiveModel(manager, lanes, lanes.llvm))


def call(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    """Emit a call to one of LLVM's own functions."""
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments, **options)


def shuffle(builder: Any, first: Any, second: Any, picks: list[int]) -> Any:
    """Emit a choice of lanes from two vectors laid end to end."""
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(INT32, len(picks)), picks))


def spread(builder: Any, scalar: Any, width: int) -> Any:
    """Emit a vector that holds `scalar` in every lane."""
    single = builder.insert_element(ir.VectorType(scalar.type, 1)(ir.Undefined), scalar, INT32(0))
    return shuffle(builder, single, single, [0] * width)


def address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    """Emit the address of an element of a contiguous array, counted over all its dimensions."""
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [index])


def _as_vector(context: Any, builder: Any, value: Any, given: Any, lanes: Lanes) -> Any:
    if isinstance(given, Lanes):
        return value
    return spread(builder, context.cast(builder, value, given, lanes.dtype), lanes.width)


def _define(functions: list[Any], on_floats: Any, on_integers: Any, *, compares: bool = False) -> None:
    def typer(left: Any, right: Any) -> Lanes | None:
        lanes = left if isinstance(left, Lanes) else right
        if not isinstance(lanes, Lanes):
            return None
        return Lanes(types.boolean, lanes.width) if compares else lanes

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = next(given for given in signature.args if isinstance(given, Lanes))
        pair = (_as_vector(context, builder, *item, lanes) for item in zip(values, signature.args, strict=True))
        return (on_floats if lanes.dtype == types.float32 else on_integers)(builder, *pair)

    for function in functions:
        type_callable(function)(lambda context: typer)
        for operands in ((Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)):
            lower_builtin(function, *operands)(emit)


def _fusing(name: str) -> Callable[..., Any]:
    return lambda builder, left, right: getattr(builder, name)(left, right, flags=["contract"])


def _comparing(symbol: str) -> Callable[..., Any]:
    return lambda builder, left, right: builder.fcmp_ordered(symbol, left, right)


_define([operator.add, operator.iadd], _fusing("fadd"), ir.IRBuilder.add)
_define([operator.sub], _fusing("fsub"), ir.IRBuilder.sub)
_define([operator.mul, operator.imul], _fusing("fmul"), ir.IRBuilder.mul)
_define([operator.truediv], _fusing("fdiv"), None)
_define([operator.and_, operator.iand], None, ir.IRBuilder.and_)
_define([operator.or_], None, ir.IRBuilder.or_)
_define([operator.xor, operator.ixor], None, ir.IRBuilder.xor)
_define([operator.lshift], None, ir.IRBuilder.shl)
_define([operator.rshift], None, ir.IRBuilder.lshr)
_define([operator.lt], _comparing("<"), None, compares=True)
_define([operator.le], _comparing("<="), None, compares=True)
_define([operator.gt], _comparing(">"), None, compares=True)
_define([operator.ge], _comparing(">="), None, compares=True)


@instruction
def filled(_: Any, value: Any, width: Any) -> Any:
    """`width` float32 lanes that hold `value`."""
    lanes = Lanes(types.float32, width.literal_value)
    return lanes(value, width), lambda context, builder, _, args: _as_vector(context, builder, args[0], value, lanes)


@instruction
def lane_numbers(_: Any) -> Any:
    """0, 1, 2, ... as uint32."""
    lanes = Lanes(types.uint32, WIDTH)
    return lanes(), lambda *_: lanes.llvm(list(range(WIDTH)))


@instruction
def load(_: Any, array: Any, index: Any, width: Any) -> Any:
    """`width` float32 lanes from `index` on. A uint16 array holds float16, a type that Numba lacks."""
    lanes = Lanes(types.float32, width.literal_value)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        stored = lanes.llvm if array.dtype == types.float32 else ir.VectorType(ir.HalfType(), lanes.width)
        pointer = builder.bitcast(address(context, builder, array, *args[:2]), stored.as_pointer())
        return builder.fpext(builder.load(pointer, align=1, typ=stored), lanes.llvm)

    return lanes(array, types.intp, width), emit


@instruction
def load_padded(_: Any, array: Any, index: Any, padding: Any) -> Any:
    """`WIDTH` lanes of a float32 row, with `padding` past its end."""
    lanes = Lanes(types.float32, WIDTH)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        size = context.make_array(array)(context, builder, args[0]).nitems
        left = builder.sub(size, args[1])
        source = address(context, builder, array, *args[:2])
        tail = cgutils.alloca_once(builder, lanes.llvm)
        short = builder.icmp_signed("<", left, left.type(WIDTH))
        with builder.if_then(short, likely=False):
            builder.store(spread(builder, args[2], WIDTH), tail)
            cgutils.raw_memcpy(builder, tail, source, left, 4)
        pointer = builder.select(short, tail, builder.bitcast(source, tail.type))
        return builder.load(pointer, align=1, typ=lanes.llvm)

    return lanes(array, types.intp, types.float32), emit


@instruction
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write float32 lanes from `index` on: as float16 to a uint16 array, as bfloat16 to an int16 array."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        value, width = args[2], vector.width
        if array.dtype == types.uint16:
            value = builder.fptrunc(value, ir.VectorType(ir.HalfType(), width))
        elif array.dtype == types.int16:
            bits = builder.bitcast(value, ir.VectorType(INT32, width))
            rounded = builder.lshr(builder.add(bits, bits.type([0x8000] * width)), bits.type([16] * width))
            value = builder.trunc(rounded, ir.VectorType(ir.IntType(16), width))
        pointer = builder.bitcast(address(context, builder, array, *args[:2]), value.type.as_pointer())
        builder.store(value, pointer, align=1)

    return types.void(array, types.intp, vector), emit


@instruction
def where(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    """Float32 lanes: `chosen` where `mask` holds, `otherwise` elsewhere. Either may be a scalar."""
    lanes = Lanes(types.float32, mask.width)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        first = _as_vector(context, builder, args[1], chosen, lanes)
        return builder.select(args[0], first, _as_vector(context, builder, args[2], otherwise, lanes))

    return lanes(mask, chosen, otherwise), emit


@instruction
def reinterpret(_: Any, vector: Any) -> Any:
    """The same bits: float32 lanes as uint32, or uint32 as float32."""
    lanes = Lanes(types.uint32 if vector.dtype == types.float32 else types.float32, vector.width)
    return lanes(vector), lambda _, builder, __, args: builder.bitcast(args[0], lanes.llvm)


@instruction
def to_float(_: Any, vector: Any) -> Any:
    """Integer lanes below 2**31, as float32."""
    lanes = Lanes(types.float32, vector.width)
    return lanes(vector), lambda _, builder, __, args: builder.sitofp(args[0], lanes.llvm)


@instruction
def bitmask(_: Any, mask: Any) -> Any:
    """An integer with bit i set where lane i holds."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(mask.width)), ir.IntType(64))

    return types.int64(mask), emit


@instruction
def first_lane(_: Any, bits: Any) -> Any:
    """The lowest set bit of a non-zero `bitmask`."""
    return types.int64(types.int64), lambda _, builder, __, args: builder.cttz(args[0], cgutils.true_bit)


@instruction
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        name, scalar = f"llvm.vector.reduce.fadd.v{vector.width}f32", ir.FloatType()
        return call(builder, name, scalar, scalar(-0.0), args[0], fastmath=["reassoc"])

    return types.float32(vector), emit


@instruction
def largest(_: Any, vector: Any) -> Any:
    """The largest lane."""
    name = f"llvm.vector.reduce.fmax.v{vector.width}f32"
    return types.float32(vector), lambda _, builder, __, args: call(builder, name, ir.FloatType(), args[0])


def emit_prefetch(builder: Any, pointer: Any) -> None:
    """Emit a request for the cache line at `pointer`, which need not be valid."""
    read, into_level_2, data = INT32(0), INT32(2), INT32(1)
    call(
        builder,
        "llvm.prefetch.p0",
        ir.VoidType(),
        builder.bitcast(pointer, cgutils.voidptr_t),
        read,
        into_level_2,
        data,
    )


@instruction
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask for the cache line that holds an element."""
    return types.void(array, types.intp), lambda context, builder, _, args: emit_prefetch(
        builder, address(context, builder, array, *args)
    )
