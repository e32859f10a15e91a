"""The one Riccati recursion, in two halves between which the caller adds the stage's cost.

With s states and m inputs, z = [x; u], dynamics x' = F z and cost-to-go x'ᵀ P x':

    pull_back:  H = Fᵀ P F
    minimise:   K = Huu⁻¹ Hux,  P = Hxx − Huxᵀ K,  and the best input is u = −K x.

Affine problems are the same problem with a last state that is always 1. Every matrix has rows of `width` entries, which
is s + m padded to whole vectors, and as many rows unless stated. Only H's lower triangle and its input rows are kept.
"""

from lfd_ros.arrays import Array
from lfd_ros.compiled.cache import inlined
from lfd_ros.compiled.simd import LANES, load, load_one, multiply_add, splat, store, times

TILE_ROWS = 4


@inlined
def _multiply_tile(out: Array, left: Array, right: Array, row: int, columns: int, inner: int, width: int) -> None:
    """Set the first `columns` of four rows of out = leftᵀ right. Four sums at once keep the multipliers busy."""
    for column in range(0, columns, LANES):
        first = second = third = fourth = splat(0.0)
        for k in range(inner):
            lanes = load(right, k * width + column)
            first = multiply_add(load_one(left, k * width + row), lanes, first)
            second = multiply_add(load_one(left, k * width + row + 1), lanes, second)
            third = multiply_add(load_one(left, k * width + row + 2), lanes, third)
            fourth = multiply_add(load_one(left, k * width + row + 3), lanes, fourth)
        store(out, row * width + column, first)
        store(out, (row + 1) * width + column, second)
        store(out, (row + 2) * width + column, third)
        store(out, (row + 3) * width + column, fourth)


@inlined
def pull_back(value: Array, dynamics: Array, hessian: Array, scratch: Array, s: int, m: int, width: int) -> None:
    """`dynamics` has s rows."""
    for row in range(0, s, TILE_ROWS):
        _multiply_tile(scratch, value, dynamics, row, width, s, width)
    for row in range(0, s + m, TILE_ROWS):
        _multiply_tile(hessian, dynamics, scratch, row, row + TILE_ROWS if row + TILE_ROWS <= s else width, s, width)


@inlined
def minimise(hessian: Array, gain: Array, value: Array, s: int, m: int, width: int) -> bool:
    """`gain` has m rows. Return whether Huu was positive definite."""
    for offset in range(0, m * width, LANES):
        store(gain, offset, load(hessian, s * width + offset))

    # Gauss-Jordan elimination, which needs no pivoting on a positive definite matrix.
    definite = True
    for pivot in range(m):
        definite &= gain[pivot, s + pivot] > 0
        scale = splat(1 / gain[pivot, s + pivot])
        for column in range(0, width, LANES):
            store(gain, pivot * width + column, times(scale, load(gain, pivot * width + column)))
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


@inlined
def mirror(value: Array, s: int) -> None:
    """Copy the lower triangle to the upper. Any asymmetry in P would grow as fast as the open loop does."""
    for row in range(s):
        for column in range(row):
            value[column, row] = value[row, column]
