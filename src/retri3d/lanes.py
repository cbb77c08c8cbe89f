"""Sixteen float32 values as one Numba value, so that a kernel reads as plain arithmetic and always runs as SIMD.

LLVM fits the vectors to the processor: one register with AVX-512, two with AVX2, four with NEON.
The functions here can be called from compiled code only.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 16
VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
INTEGERS = ir.VectorType(ir.IntType(32), WIDTH)
FUSE = ("contract",)

kernel: Callable[[Callable[..., Any]], Any] = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})
"""Compile on first use, keep the result on disk, and let other threads run."""
step: Callable[[Callable[..., Any]], Any] = njit(forceinline=True, error_model="numpy", fastmath={"contract"})
"""A part of a kernel."""
Lanes = Any
"""For annotations."""


class LanesType(types.Type):
    pass


class FlagsType(types.Type):
    pass


class SumsType(types.Type):
    """Whole numbers of 32 bits."""


LANES, FLAGS, SUMS = LanesType("lanes"), FlagsType("flags"), SumsType("sums")
register_model(SumsType)(lambda manager, kind: models.PrimitiveModel(manager, kind, INTEGERS))
register_model(LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, VECTOR))
register_model(FlagsType)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, ir.VectorType(ir.IntType(1), WIDTH))
)


def _widen(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    """A number stands for itself in every lane."""
    if not isinstance(kind, types.Number):
        return value
    first = builder.insert_element(VECTOR(None), context.cast(builder, value, kind, types.float32), ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, INTEGERS(None))


def _typed(result: Any, kinds: tuple[Any, ...], emit: Callable[..., Any]) -> tuple[Any, Callable[..., Any]]:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *(_widen(context, builder, *pair) for pair in zip(values, signature.args, strict=True)))

    return result(*kinds), generate


def _unary(result: Any, emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, a: _typed(result, (a,), emit))


def _binary(result: Any, emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, a, b: _typed(result, (a, b), emit))


def _operator(symbol: Callable[..., Any], result: Any, emit: Callable[..., Any]) -> None:
    apply = _binary(result, emit)
    overload(symbol, jit_options={"forceinline": True})(
        lambda a, b: (lambda a, b: apply(a, b)) if {a, b} & {LANES, FLAGS} else None
    )


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values, fastmath=("reassoc",))


def _on_bits(name: str, builder: Any, *values: Any) -> Any:
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(INTEGERS, [INTEGERS] * 2), name)
    return builder.bitcast(builder.call(function, [builder.bitcast(value, INTEGERS) for value in values]), VECTOR)


_operator(operator.add, LANES, lambda builder, a, b: builder.fadd(a, b, flags=FUSE))
_operator(operator.sub, LANES, lambda builder, a, b: builder.fsub(a, b, flags=FUSE))
_operator(operator.mul, LANES, lambda builder, a, b: builder.fmul(a, b, flags=FUSE))
_operator(operator.truediv, LANES, lambda builder, a, b: builder.fdiv(a, b))
_operator(operator.lt, FLAGS, lambda builder, a, b: builder.fcmp_ordered("<", a, b))
_operator(operator.gt, FLAGS, lambda builder, a, b: builder.fcmp_ordered(">", a, b))
_operator(operator.ge, FLAGS, lambda builder, a, b: builder.fcmp_ordered(">=", a, b))
_operator(operator.and_, FLAGS, lambda builder, a, b: builder.and_(a, b))

minimum = _binary(LANES, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
maximum = _binary(LANES, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
positive_minimum, positive_maximum = (
    _binary(LANES, partial(_on_bits, name)) for name in ("llvm.smin.v16i32", "llvm.smax.v16i32")
)
"""For values that are not negative, which are ordered as their bits are. It leaves the multipliers free."""
sqrt = _unary(LANES, lambda builder, a: _call(builder, "llvm.sqrt.v16f32", VECTOR, a))
ceil = _unary(LANES, lambda builder, a: _call(builder, "llvm.ceil.v16f32", VECTOR, a))
smallest = _unary(types.float32, lambda builder, a: _call(builder, "llvm.vector.reduce.fmin.v16f32", ir.FloatType(), a))
largest = _unary(types.float32, lambda builder, a: _call(builder, "llvm.vector.reduce.fmax.v16f32", ir.FloatType(), a))
bits = _unary(types.uint64, lambda builder, a: builder.zext(builder.bitcast(a, ir.IntType(WIDTH)), ir.IntType(64)))
"""Flags as an integer, the first lane lowest."""
where = intrinsic(lambda _, flags, a, b: _typed(LANES, (flags, a, b), lambda builder, *values: builder.select(*values)))
total = _unary(
    types.float32,
    lambda builder, a: _call(builder, "llvm.vector.reduce.fadd.v16f32", ir.FloatType(), ir.FloatType()(-0.0), a),
)
absolute = _unary(LANES, lambda builder, a: _call(builder, "llvm.fabs.v16f32", VECTOR, a))
_from_bits = _unary(LANES, lambda builder, a: builder.bitcast(builder.fptosi(a, INTEGERS), VECTOR))
_raw_bits = _unary(LANES, lambda builder, a: builder.sitofp(builder.bitcast(a, INTEGERS), VECTOR))


@step
def rough_log2(values: Lanes) -> Lanes:
    """Within 0.05: a float's bits, read as an integer, rise nearly as its logarithm does."""
    return _raw_bits(values) * 2.0**-23 - 126.957


@step
def exp(values: Lanes) -> Lanes:
    """Within 1e-5, for -80..80."""
    whole = ceil(values * 1.442695 - 0.5)
    x = values - whole * 0.6931472
    return _from_bits((whole + 127) * 2.0**23) * (1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x / 120)))))


@intrinsic
def lowest_bit(_: Any, number: Any) -> Any:
    """The position of the lowest 1 in a 64-bit integer that is not 0."""
    return types.int64(number), lambda context, builder, signature, values: builder.cttz(values[0], cgutils.true_bit)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    indices = [context.cast(builder, values[axis], signature.args[axis], types.intp) for axis in (1, 2)]
    array = context.make_array(signature.args[0])(context, builder, values[0])
    first = cgutils.get_item_pointer(context, builder, signature.args[0], array, [*indices, cgutils.intp_t(0)])
    return builder.bitcast(first, VECTOR.as_pointer())


@intrinsic
def load(_: Any, array: Any, block: Any, field: Any) -> Any:
    """`array[block, field]`, of a contiguous float32 array whose last axis is WIDTH long."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    return LANES(array, block, field), generate


@intrinsic
def store(_: Any, array: Any, block: Any, field: Any, value: Any) -> Any:
    """`array[block, field] = value`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(
            _widen(context, builder, values[3], value), _address(context, builder, signature, values), align=4
        )

    return types.none(array, block, field, value), generate


no_sums = intrinsic(lambda _: _typed(SUMS, (), lambda builder: INTEGERS(None)))
as_floats = _unary(LANES, lambda builder, sums: builder.sitofp(sums, VECTOR))


@intrinsic
def add_products(_: Any, sums: Any, pairs: Any, pair: Any) -> Any:
    """`sums + pairs . pair`, where each lane of `pairs`, and the float32 `pair`, holds the bits of two int16."""

    def emit(builder: Any, sums: Any, *factors: Any) -> Any:
        shorts, wide = (ir.VectorType(ir.IntType(size), 2 * WIDTH) for size in (16, 32))
        products = builder.mul(*(builder.sext(builder.bitcast(factor, shorts), wide) for factor in factors))
        halves = (builder.shuffle_vector(products, products, INTEGERS([*range(odd, 2 * WIDTH, 2)])) for odd in (0, 1))
        return builder.add(sums, builder.add(*halves))  # The pattern of x86's pmaddwd.

    return _typed(SUMS, (sums, pairs, pair), emit)


@kernel
def allocate(blocks: int, fields: int) -> np.ndarray:
    """An empty [blocks, fields, WIDTH] array in which no vector straddles two cache lines."""
    spare = np.empty((blocks * fields + 1) * WIDTH, np.float32)
    skip = (WIDTH - np.int64(spare.ctypes.data) // 4 % WIDTH) % WIDTH
    return spare[skip : skip + blocks * fields * WIDTH].reshape(blocks, fields, WIDTH)
