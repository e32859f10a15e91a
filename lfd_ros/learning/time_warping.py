"""Dynamic time warping, in a band about its own solution at half the resolution."""

import math

import numpy as np
from numpy.typing import NDArray

from lfd_ros.arrays import Array
from lfd_ros.compiled.cache import kernel

# Each resolution searches this many cells to either side of the match at half that resolution.
BAND_CELLS = 100
UNKNOWN_COST = 0.3  # Of a cell in a gap.


def dtw_path(a: Array, b: Array, warp_cost: float = 0.0, overhang_cost: float = math.inf) -> NDArray[np.int64]:
    """Dynamic time warping: the rows of `a` and `b`, (pairs, 2), from both first to both last, of least Σ |a − b|².

    A step in only one of them costs `warp_cost` more, but `overhang_cost` at most while the other waits at an end.
    A row that is NaN matches any other, at `UNKNOWN_COST`.
    """
    first, last = np.zeros(len(a), dtype=np.int64), np.full(len(a), len(b) - 1)
    if min(len(a), len(b)) > 2 * BAND_CELLS:
        rows, columns = dtw_path(halve_rows(a), halve_rows(b), warp_cost, overhang_cost).T
        halves = np.arange(len(a)) // 2
        first = np.maximum(2 * columns[np.searchsorted(rows, halves - BAND_CELLS // 4)] - BAND_CELLS, first)
        last = np.minimum(
            2 * columns[np.searchsorted(rows, halves + BAND_CELLS // 4, side="right") - 1] + BAND_CELLS, last
        )
    starts = np.r_[0, np.cumsum(last - first + 1)]
    return _search(np.ascontiguousarray(a), np.ascontiguousarray(b), first, starts, warp_cost, overhang_cost)


def halve_rows(values: Array) -> Array:
    """The mean of each two rows. An odd last row stays."""
    return np.asarray((values[::2] + np.r_[values[1::2], values[-1:]][: (len(values) + 1) // 2]) / 2)


@kernel
def _search(
    a: Array, b: Array, first: NDArray[np.int64], starts: NDArray[np.int64], warp_cost: float, overhang_cost: float
) -> NDArray[np.int64]:
    """Row i has the cells from starts[i] to starts[i + 1], for the columns from first[i] on."""
    totals = np.empty(starts[-1])
    moves = np.empty(starts[-1], dtype=np.int8)
    for i in range(len(a)):
        for cell in range(starts[i], starts[i + 1]):
            j = first[i] + cell - starts[i]
            cost = 0.0
            for column in range(a.shape[1]):
                cost += (a[i, column] - b[j, column]) ** 2
            if math.isnan(cost):
                cost = UNKNOWN_COST
            totals[cell] = math.inf if cell else cost
            # The bits of a move say whether it advances in a, and in b.
            for move in (3, 2, 1):
                row, before = i - move // 2, j - move % 2
                if row >= 0 and 0 <= before - first[row] < starts[row + 1] - starts[row]:
                    price = cost if move == 3 else cost + warp_cost
                    if (move == 2 and j % max(len(b) - 1, 1) == 0) or (move == 1 and i % max(len(a) - 1, 1) == 0):
                        price = min(price, overhang_cost)
                    total = totals[starts[row] + before - first[row]] + price
                    if total < totals[cell] or move == 3:
                        totals[cell], moves[cell] = total, move

    pairs = np.zeros((len(a) + len(b), 2), dtype=np.int64)
    i, j, place = len(a) - 1, len(b) - 1, len(pairs) - 1
    while i or j:
        pairs[place, 0], pairs[place, 1] = i, j
        move = moves[starts[i] + j - first[i]]
        i, j, place = i - move // 2, j - move % 2, place - 1
    return pairs[place:]
