"""Fewer points that draw the same picture."""

import numpy as np
from numpy.typing import NDArray

from lfd_ros.arrays import Array
from lfd_ros.flights.sampling import find_gap_steps


def thin_rows(times: Array, values: Array, count: int) -> tuple[Array, Array]:
    """About `count` rows of `values`, (N, columns), with each column's peaks. A row of NaN marks each gap."""
    known = np.isfinite(values).all(axis=1)
    times, values = times[known], values[known]
    if len(times) == 0:
        return times, values
    rows = _peak_rows(values, count)
    stretch = np.r_[0, np.cumsum(find_gap_steps(times))][rows]
    breaks = np.flatnonzero(np.diff(stretch)) + 1
    return np.insert(times[rows], breaks, np.nan), np.insert(values[rows], breaks, np.nan, axis=0)


def _peak_rows(values: Array, count: int) -> NDArray[np.intp]:
    """The two ends, and where each column is lowest and highest in each of many equal runs of rows."""
    length, columns = values.shape
    if length <= count:
        return np.arange(length)
    width = -(-2 * columns * length // count)
    runs = np.pad(values, ((0, -length % width), (0, 0)), mode="edge").reshape(-1, width, columns)
    starts = width * np.arange(len(runs))[:, None]
    return np.unique(np.r_[0, length - 1, (starts + runs.argmin(axis=1)).flat, (starts + runs.argmax(axis=1)).flat])
