"""Products of small matrices inside kernels: dense ones of any size, and straight-line code for known zeros."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types

from lfd_ros.arrays import Array
from lfd_ros.compiled.cache import jit_inlined
from lfd_ros.compiled.numba_internals import call_native, data_pointer
from lfd_ros.compiled.simd import LANES, VECTOR, Lanes, broadcast, intrinsic, load, load_one, multiply_add, splat, store

# Enough sums at once to fill the multipliers, and few enough to stay in registers.
SUMS_AT_ONCE = 12 if LANES == 8 else 8
TILE_ROWS = 4
Tile: TypeAlias = tuple[Lanes, Lanes, Lanes, Lanes]


def sparse_product(sums: Mapping[int, list[tuple[int, int]]]) -> Any:
    """A function for kernels, of `out`, `left` and `right`, which are contiguous and indexed flat.

    The vector of `out` at each place in `sums` becomes Σ left[i] · (the vector of `right` at j), over its pairs.
    """

    @intrinsic
    def multiply(_: Any, out: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, arrays: Any) -> None:
            starts = [data_pointer(context, builder, *each) for each in zip((out, left, right), arrays, strict=True)]

            def address(array: int, offset: int, kind: Any) -> Any:
                return builder.bitcast(builder.gep(starts[array], [ir.IntType(64)(offset)]), kind.as_pointer())

            places = list(sums)
            for first in range(0, len(places), SUMS_AT_ONCE):
                totals = dict.fromkeys(places[first : first + SUMS_AT_ONCE], VECTOR(None))
                for j, i, place in sorted((j, i, at) for at in totals for i, j in sums[at]):
                    factor = broadcast(builder, builder.load(address(1, i, ir.DoubleType())))
                    terms = factor, builder.load(address(2, j, VECTOR), align=8), totals[place]
                    totals[place] = call_native(builder, f"llvm.fmuladd.v{LANES}f64", VECTOR, terms)
                for place, total in totals.items():
                    builder.store(total, address(0, place, VECTOR), align=8)

        return types.void(out, left, right), emit

    return multiply


@jit_inlined
def _add_products(sums: Tile, left: Array, offset: int, lanes: Lanes) -> Tile:
    return (
        multiply_add(load_one(left, offset), lanes, sums[0]),
        multiply_add(load_one(left, offset + 1), lanes, sums[1]),
        multiply_add(load_one(left, offset + 2), lanes, sums[2]),
        multiply_add(load_one(left, offset + 3), lanes, sums[3]),
    )


@jit_inlined
def _store_tile(out: Array, offset: int, width: int, sums: Tile) -> None:
    for row, lanes in enumerate(sums):
        store(out, offset + row * width, lanes)


@jit_inlined
def multiply_rows(out: Array, left: Array, right: Array, row: int, columns: int, inner: int, width: int) -> None:
    """Set the first `columns` of four rows of out = leftᵀ right. Eight sums at once fill the multipliers."""
    zeros = (splat(0.0), splat(0.0), splat(0.0), splat(0.0))
    for column in range(0, columns, 2 * LANES):
        near = far = zeros
        if column + LANES < columns:
            for k in range(inner):
                near = _add_products(near, left, k * width + row, load(right, k * width + column))
                far = _add_products(far, left, k * width + row, load(right, k * width + column + LANES))
            _store_tile(out, row * width + column + LANES, width, far)
        else:
            for k in range(inner):
                near = _add_products(near, left, k * width + row, load(right, k * width + column))
        _store_tile(out, row * width + column, width, near)
