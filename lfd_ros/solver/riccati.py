"""The one Riccati recursion, in two halves between which the caller adds the stage's cost.

With s states and m inputs, z = [x; u], dynamics x' = F z and cost-to-go x'ᵀ P x':

    pull_back:  H = Fᵀ P F
    minimise:   K = Huu⁻¹ Hux,  P = Hxx − Huxᵀ K,  and the best input is u = −K x.

Affine problems are the same problem with a last state that is always 1. Every matrix has rows of `width` entries, which
is s + m padded to whole vectors, and as many rows unless stated. Only the lower triangles of P and H, and H's input
rows, are kept: any asymmetry in P would grow as fast as the open loop does.
"""

from typing import Any

import numpy as np

from lfd_ros.arrays import Array, Mask
from lfd_ros.compiled.cache import jit_inlined
from lfd_ros.compiled.products import TILE_ROWS, multiply_rows, sparse_product
from lfd_ros.compiled.simd import LANES, load, load_one, multiply_add, multiply_lanes, splat, store


@jit_inlined
def pull_back(value: Array, dynamics: Array, hessian: Array, scratch: Array, s: int, m: int, width: int) -> None:
    """Set `hessian` to Fᵀ P F, from the whole of `value` P, for sizes that are not known when it is compiled."""
    for row in range(0, s, TILE_ROWS):
        multiply_rows(scratch, value, dynamics, row, width, s, width)
    for row in range(0, s + m, TILE_ROWS):
        multiply_rows(hessian, dynamics, scratch, row, row + TILE_ROWS if row + TILE_ROWS <= s else width, s, width)


def sparse_pull_back(pattern: Mask, m: int) -> Any:
    """A routine that sets H = Fᵀ P F, for an F that is zero outside `pattern`, (s, width)."""
    s, width = pattern.shape
    vectors = range(0, width, LANES)
    filled = {column: np.flatnonzero(pattern[:, column : column + LANES].any(axis=1)).tolist() for column in vectors}
    right_half = sparse_product(
        {
            row * width + column: [(max(row, k) * width + min(row, k), k * width + column) for k in filled[column]]
            for row in range(s)
            for column in vectors
        }
    )
    left_half = sparse_product(
        {
            row * width + column: [(k * width + row, k * width + column) for k in range(s) if pattern[k, row]]
            for row in range(s + m)
            for column in vectors
            if column <= row or row >= s
        }
    )

    @jit_inlined
    def both_halves(value: Array, dynamics: Array, hessian: Array, scratch: Array) -> None:
        right_half(scratch, value, dynamics)
        left_half(hessian, dynamics, scratch)

    return both_halves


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
    return definite


@jit_inlined
def mirror(value: Array, s: int) -> None:
    """Copy the lower triangle to the upper."""
    for row in range(s):
        for column in range(row):
            value[column, row] = value[row, column]
