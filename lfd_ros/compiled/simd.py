"""Arithmetic on several doubles at once, inside kernels. LLVM maps it to whatever vectors the processor has."""

import math
from typing import Any, TypeAlias

import numpy as np
from llvmlite import binding, ir
from numba import extending, types
from numba.extending import models, register_model

from lfd_ros.arrays import Array
from lfd_ros.compiled.cache import jit_inlined
from lfd_ros.compiled.numba_internals import call_native, data_pointer, wrap_matrix

LANES = 8 if binding.get_host_cpu_features().get("avx512f") else 4
Lanes: TypeAlias = Any
# An intrinsic is called without its first parameter, which Numba's annotations do not say.
intrinsic: Any = extending.intrinsic

VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_NAME = f"v{LANES}f64"


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, VECTOR)  # type: ignore[no-untyped-call]


_lanes = _LanesType()


def pad_to_lanes(length: int) -> int:
    """`length` rounded up to whole vectors."""
    return -(-length // LANES) * LANES


def aligned_zeros(*shape: int) -> Array:
    """Zeros that start on a vector's boundary, so that no load straddles two cache lines."""
    size = math.prod(shape)
    block = np.zeros(size + LANES)
    start = -block.ctypes.data % (8 * LANES) // 8
    return block[start : start + size].reshape(shape)


@intrinsic
def scratch(_: Any, rows: Any, columns: Any) -> Any:
    """An uninitialised matrix on the stack. LLVM knows its shape, and that nothing else points into it."""
    matrix_type = types.Array(types.float64, 2, "C")

    def emit(context: Any, builder: Any, _: Any, shape: Any) -> Any:
        data = builder.alloca(ir.DoubleType(), builder.mul(*shape))
        data.align = 8 * LANES
        return wrap_matrix(context, builder, matrix_type, data, shape)

    return matrix_type(types.intp, types.intp), emit


def _address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> Any:
    return builder.gep(data_pointer(context, builder, array_type, array), [offset], inbounds=True)


def broadcast(builder: Any, number: Any) -> Any:
    """In an intrinsic: `number` in every lane."""
    first = builder.insert_element(VECTOR(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """`LANES` entries of a contiguous array, from flat `offset` on."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        address = _address(context, builder, array, *arguments)
        return builder.load(builder.bitcast(address, VECTOR.as_pointer()), align=8)

    return _lanes(array, types.intp), emit


@intrinsic
def load_one(_: Any, array: Any, offset: Any) -> Any:
    """The entry at flat `offset`, in every lane."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return broadcast(builder, builder.load(_address(context, builder, array, *arguments)))

    return _lanes(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """Write `LANES` entries of a contiguous array, from flat `offset` on."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        address = _address(context, builder, array, *arguments[:2])
        builder.store(arguments[2], builder.bitcast(address, VECTOR.as_pointer()), align=8)

    return types.void(array, types.intp, _lanes), emit


@intrinsic
def splat(_: Any, number: Any) -> Any:
    """`number` in every lane."""
    return _lanes(types.float64), lambda context, builder, _, arguments: broadcast(builder, arguments[0])


@intrinsic
def multiply_lanes(_: Any, a: Any, b: Any) -> Any:
    """a · b."""
    return _lanes(_lanes, _lanes), lambda context, builder, _, arguments: builder.fmul(*arguments)


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a · b + c."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return call_native(builder, f"llvm.fmuladd.{_NAME}", VECTOR, arguments)

    return _lanes(_lanes, _lanes, _lanes), emit


@intrinsic
def _total(_: Any, lanes: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        name, terms = f"llvm.vector.reduce.fadd.{_NAME}", [ir.DoubleType()(-0.0), arguments[0]]
        return call_native(builder, name, ir.DoubleType(), terms, fastmath=("reassoc",))

    return types.float64(_lanes), emit


@jit_inlined
def dot(a: Array, b: Array, length: int) -> Any:
    """The dot product over the first `length` entries, rounded up to whole vectors."""
    lanes = splat(0.0)
    for offset in range(0, length, LANES):
        lanes = multiply_add(load(a, offset), load(b, offset), lanes)
    return _total(lanes)


@jit_inlined
def fill(matrix: Array, number: float) -> None:
    """Set every entry of a matrix whose size is whole vectors."""
    for offset in range(0, matrix.shape[0] * matrix.shape[1], LANES):
        store(matrix, offset, splat(number))
