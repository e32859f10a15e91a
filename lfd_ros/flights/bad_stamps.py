"""Stamps that are not on the flight's clock: missing, zero, damaged, or from before the clock was set."""

from __future__ import annotations

from bisect import bisect_left

import numpy as np

from lfd_ros.arrays import Array, Mask, find_runs
from lfd_ros.flights.damage import MAX_DAMAGED_SHARE
from lfd_ros.flights.sensor_clock import MIN_ROWS

MAX_DISORDER_S = 1.0  # A clock that goes back further has started again.
MAX_LONE_END_S = 60.0  # A few first or last stamps that are further from the others, and than those last, are stray.


def find_stray_stamps(stamps: Array) -> Mask:
    """The few of the finite `stamps` that leave the others' clock. A second flight is not among them."""
    stray, most = np.zeros(len(stamps), dtype=bool), max(int(MAX_DAMAGED_SHARE * len(stamps)), 2)
    if len(stamps) < MIN_ROWS:
        return stray
    if (np.diff(stamps) < -MAX_DISORDER_S).any():
        leaps = np.r_[True, np.abs(np.diff(stamps)) > MAX_DISORDER_S, True]
        rising = _find_longest_rise(stamps)
        floor = np.maximum.accumulate(np.where(rising, stamps, -np.inf))
        ceiling = np.minimum.accumulate(np.where(rising, stamps, np.inf)[::-1])[::-1]
        for first, end in find_runs((stamps < floor - MAX_DISORDER_S) | (stamps > ceiling + MAX_DISORDER_S)):
            # A clock that was set back leaps only once.
            stray[first:end] = leaps[first] and leaps[end] and end - first <= most
    rows = np.flatnonzero(~stray)
    if len(rows) > 2 * most:
        kept = stamps[rows]
        far = np.flatnonzero(np.diff(kept) > max(MAX_LONE_END_S, kept[-most - 1] - kept[most])) + 1
        stray[rows[: far[far <= most].max(initial=0)]] = True
        stray[rows[far[far >= len(rows) - most].min(initial=len(rows)) :]] = True
    return stray


def _find_longest_rise(stamps: Array) -> Mask:
    """The longest increasing subsequence, by patience sorting."""
    tops: list[float] = []
    ranks = []
    for stamp in stamps.tolist():
        ranks.append(rank := bisect_left(tops, stamp))
        tops[rank : rank + 1] = [stamp]
    rising, wanted = np.zeros(len(stamps), dtype=bool), len(tops) - 1
    for row in reversed(range(len(stamps))):
        if ranks[row] == wanted:
            rising[row], wanted = True, wanted - 1
    return rising
