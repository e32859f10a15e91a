"""A log's rows, in the order of their true times."""

from __future__ import annotations

import numpy as np

from lfd_ros.arrays import Array, Mask
from lfd_ros.errors import LfdError
from lfd_ros.flights.damage import Damage, Place, at_rows, is_tolerable
from lfd_ros.flights.sampling import usual_step
from lfd_ros.flights.sensor_clock import MIN_ROWS, Rows, find_rushed_steps, retime

MAX_DISORDER_S = 1.0  # A clock that goes back further has started again.
MAX_LONE_END_S = 60.0  # A first or last stamp that is further from all others, and than they last, is damaged.
# If more rows than this share repeat a time with other values, the clock is too coarse to tell them apart.
MAX_REPEATED_SHARE = 0.2
RETIMED_SHARE = 0.25  # A stamp that moved by this share of a step is counted.

BAD_STAMP = "a stamp is missing or far from its neighbours, and its row is left out"
RETIMED = "a stamp was taken on arrival, and is put back on the sensor's clock"
DISORDER = "a stamp is out of order, and its row is sorted in"
REPEAT = "a stamp repeats with other values, and only its last row is kept"
RUSHED = "a row came in a burst, so that its time is uncertain, and is left out"


def order_rows(
    stamps: Array, values: Array, place: Place, motion: Array | None = None
) -> tuple[Rows, Array, tuple[Damage, ...]]:
    """The rows to keep, their increasing times, and what was wrong.

    `motion`, (N, columns), is a smooth part of `values`, which shows whether the stamps were taken on arrival.
    """
    rows, bad = np.arange(len(stamps)), _find_bad_stamps(stamps, place)
    near = np.interp(rows, rows[~bad], stamps[~bad]) if bad.any() else stamps
    damage, rows = at_rows(BAD_STAMP, bad, near, place), rows[~bad]
    _check_one_flight(stamps[rows], lambda row: place(int(rows[row])))
    rows = rows[~_find_copies(stamps[rows], values, rows)]

    def note(cause: str, chosen: Mask, times: Array) -> tuple[Damage, ...]:
        return at_rows(cause, chosen, times, lambda row: place(int(rows[row])))

    if motion is not None and (times := retime(stamps[rows], motion[rows])) is not None:
        moved = np.abs((shifts := times - stamps[rows]) - np.median(shifts))
        return (
            rows,
            times,
            damage + note(RETIMED, moved >= min(RETIMED_SHARE * usual_step(times), moved.max() / 2), times),
        )
    damage += note(DISORDER, np.diff(stamps[rows], prepend=-np.inf) < 0, stamps[rows])
    rows = rows[np.argsort(stamps[rows], kind="stable")]
    repeats = np.diff(stamps[rows], append=np.inf) == 0
    if repeats.sum() > MAX_REPEATED_SHARE * len(rows):
        row = int(rows[repeats.argmax() + 1])
        raise LfdError(
            f"{place(row)}: the time {stamps[row]} s repeats with other values ({repeats.sum()} of {len(rows)} rows "
            "do). If the times were rounded, save them with more digits."
        )
    damage += note(REPEAT, np.roll(repeats, 1), stamps[rows])
    rows = rows[~repeats]
    if motion is not None:
        steps = find_rushed_steps(stamps[rows], motion[rows])
        # The last of a burst is the least late, and stays only if little else would.
        rushed = np.r_[steps, False] | np.r_[False, steps & (4 * steps.sum() < len(steps))]
        damage += note(RUSHED, rushed, stamps[rows])
        rows = rows[~rushed]
    return rows, stamps[rows], damage


def _find_bad_stamps(stamps: Array, place: Place) -> Mask:
    bad = ~np.isfinite(stamps)
    if not is_tolerable(int(bad.sum()), len(stamps)):
        raise LfdError(f"{place(int(bad.argmax()))}: the time is missing")
    if len(known := stamps[~bad]) < MIN_ROWS:
        return bad
    lone, steps = np.zeros(len(known), dtype=bool), np.diff(known)
    if (steps < 0).any():
        around = np.median(np.lib.stride_tricks.sliding_window_view(np.pad(known, 2, "reflect"), 5), axis=1)
        lone = np.abs(known - around) > MAX_DISORDER_S + 2 * abs(usual_step(known))
        # Beside a gap, the median moves too.
        lone &= np.r_[False, steps < 0] | np.r_[steps < 0, False]
    lone[[0, -1]] |= steps[[0, -1]] > max(MAX_LONE_END_S, known[-2] - known[1])
    bad[~bad] = lone
    return bad


def _check_one_flight(stamps: Array, place: Place) -> None:
    if (back := np.diff(stamps) < -MAX_DISORDER_S * (len(stamps) >= MIN_ROWS)).any():
        row = int(back.argmax()) + 1
        raise LfdError(
            f"{place(row)}: time goes back from {stamps[row - 1]} s to {stamps[row]} s. "
            "If this is a second flight, split the file there."
        )


def _find_copies(stamps: Array, values: Array, rows: Rows) -> Mask:
    """The rows that say nothing that the next does not."""
    copies = np.diff(stamps, append=np.inf) == 0
    first, second = values[rows[copies]], values[rows[np.roll(copies, 1)]]
    copies[copies] = ((first == second) | (np.isnan(first) & np.isnan(second))).all(axis=1)
    return np.asarray(copies)
