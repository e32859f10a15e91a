"""A log's rows, in the order of their true times."""

from __future__ import annotations

import numpy as np

from lfd_ros.arrays import Array, Mask
from lfd_ros.errors import LfdError
from lfd_ros.flights.bad_stamps import MAX_DISORDER_S, find_stray_stamps
from lfd_ros.flights.damage import Damage, Place, at_rows, limit_damage
from lfd_ros.flights.sampling import usual_step
from lfd_ros.flights.sensor_clock import MIN_ROWS, Rows, find_rushed_steps, retime

# If more rows than this share repeat a time with other values, the clock is too coarse to tell them apart.
MAX_REPEATED_SHARE = 0.2
RETIMED_SHARE = 0.25  # A stamp that moved by this share of a step is counted.

BAD_STAMP = "a stamp is missing or far from its neighbours, and its row is left out"
RETIMED = "a stamp was taken on arrival, and is put back on the sensor's clock"
DISORDER = "a stamp is out of order, and its row is sorted in"
REPEAT = "a stamp repeats with other values, and only its last row is kept"
RUSHED = "a row came in a burst, so that its time is uncertain, and is left out"


def order_rows(
    stamps: Array, values: Array, place: Place, motion: Array | None = None, is_on_grid: bool = False
) -> tuple[Rows, Array, tuple[Damage, ...]]:
    """The rows to keep, their increasing times, and what was wrong.

    `motion`, (N, columns), is a smooth part of `values`, which shows whether the stamps were taken on arrival.
    They are `is_on_grid` if they are those of a faster log.
    """
    rows, bad = np.arange(len(stamps)), ~np.isfinite(stamps)
    refusal = f"{place(int(bad.argmax()))}: the time is missing" if bad.any() else ""
    if bad.all():
        raise LfdError(refusal)
    missing = bad.copy()
    bad[~missing] = find_stray_stamps(stamps[~missing])
    near = np.interp(rows, rows[~bad], stamps[~bad]) if bad.any() else stamps
    damage = limit_damage(at_rows(BAD_STAMP, missing, near, place), len(rows), refusal)
    damage, rows = damage + at_rows(BAD_STAMP, bad & ~missing, near, place), rows[~bad]
    _check_one_flight(stamps[rows], lambda row: place(int(rows[row])))
    rows = rows[~_find_copies(stamps[rows], values, rows)]

    def note(cause: str, chosen: Mask, times: Array) -> tuple[Damage, ...]:
        return at_rows(cause, chosen, times, lambda row: place(int(rows[row])))

    if motion is not None and not np.array_equal(times := retime(stamps[rows], motion[rows], is_on_grid), stamps[rows]):
        damage += note(RUSHED, np.isnan(times), stamps[rows])
        rows, times = rows[np.isfinite(times)], times[np.isfinite(times)]
        if (shifts := times - stamps[rows]).any():
            moved = np.abs(shifts - np.median(shifts))
            damage += note(RETIMED, moved >= min(RETIMED_SHARE * usual_step(times), moved.max() / 2), times)
        stamps = stamps.copy()
        stamps[rows] = times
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
