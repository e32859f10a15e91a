"""The one Riccati recursion, in two halves between which the caller adds the stage's cost.

With s states and m inputs, z = [x; u], dynamics x' = F z and cost-to-go x'ᵀ P x':

    pull_back:  H = Fᵀ P F
    minimise:   K = Huu⁻¹ Hux,  P = Hxx − Huxᵀ K,  and the best input is u = −K x.

Affine problems are the same problem with a last state that is always 1. Every matrix has rows of `width` entries, which
is s + m padded to whole vectors, and as many rows unless stated. Only H's lower triangle and its input rows are kept.
"""

from typing import TypeAlias

from lfd_ros.arrays import Array
from lfd_ros.compiled.cache import jit_inlined
from lfd_ros.compiled.simd import LANES, Lanes, load, load_one, multiply_add, multiply_lanes, splat, store

TILE_ROWS = 4
Tile: TypeAlias = tuple[Lanes, Lanes, Lanes, Lanes]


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
def _multiply_rows(out: Array, left: Array, right: Array, row: int, columns: int, inner: int, width: int) -> None:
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


@jit_inlined
def q_function_hessian(
    value: Array, dynamics: Array, hessian: Array, scratch: Array, s: int, m: int, width: int
) -> None:
    """Set `hessian` to Fᵀ P F, from `value` P and `dynamics` F, which has s rows."""
    for row in range(0, s, TILE_ROWS):
        _multiply_rows(scratch, value, dynamics, row, width, s, width)
    for row in range(0, s + m, TILE_ROWS):
        _multiply_rows(hessian, dynamics, scratch, row, row + TILE_ROWS if row + TILE_ROWS <= s else width, s, width)


@jit_inlined
def minimise(hessian: Array, gain: Array, value: Array, s: int, m: int, width: int) -> bool:
    """Set the `gain` K, which has m rows, and the `value` P. Return whether Huu was positive definite."""
    for offset in range(0, m * width, LANES):
        store(gain, offset, load(hessian, s * width + offset))

    # Gauss-Jordan elimination, which needs no pivoting on a positive definite matrix.
    definite = True
    for pivot in range(m):
        definite &= gain[pivot, s + pivot] > 0
        scale = splat(1 / gain[pivot, s + pivot])
        for column in range(0, width, LANES):
            store(gain, pivot * width + column, multiply_lanes(scale, load(gain, pivot * width + column)))
        for row in range(m):
            if row != pivot:
                factor = splat(-gain[row, s + pivot])
                for column in range(0, width, LANES):
                    lanes = load(gain, pivot * width + column)
                    store(gain, row * width + column, multiply_add(factor, lanes, load(gain, row * width + column)))

    for column in range(0, s, LANES):
        for row in range(column, s):
            reduction = splat(0.0)
            for k in range(m):
                coupling = load_one(hessian, (s + k) * width + row)
                reduction = multiply_add(coupling, load(gain, k * width + column), reduction)
            store(
                value, row * width + column, multiply_add(splat(-1.0), reduction, load(hessian, row * width + column))
            )
    mirror(value, s)
    return definite


@jit_inlined
def mirror(value: Array, s: int) -> None:
    """Copy the lower triangle to the upper. Any asymmetry in P would grow as fast as the open loop does."""
    for row in range(s):
        for column in range(row):
            value[column, row] = value[row, column]
