"""Rows that repeat a sensor's last pose, because the log is faster than the sensor or the sensor froze."""

from __future__ import annotations

import numpy as np

from lfd_ros.arrays import Array, Mask
from lfd_ros.flights.sampling import interpolate, usual_step
from lfd_ros.flights.sensor_clock import MIN_ROWS, retime
from lfd_ros.geometry.state import ORIENTATION, POSITION, RATES, VELOCITY

HELD = "a row only repeats the sensor's last pose, which is not used again"
HORIZONTAL, HEIGHT = slice(0, 2), slice(2, 3)
# Lengths are in m, or in a quaternion's own units.
MIN_MOVE = 1e-4  # A smaller step may be the start of a motion,
MIN_MOVE_DIGITS = 3.0  # and one of fewer last digits may be rounding.
FLOAT_ERROR = 1e-9
MIN_HOLDS = 5  # Fewer show no rate of the sensor.
HOLD_RATIO = 1.5  # A hold this much longer than the median one is a rest or a freeze.
CATCH_UP_RATIO = 1.5  # A freeze ends in a step this much larger than those beside it,
MIN_CATCH_UP = 0.005  # and by this besides.


def find_held_rows(times: Array, values: Array, is_whole_pose: bool = True) -> Mask:
    """The rows that repeat `values`, (N, columns), without having measured them. A true rest is not among them.

    Each run of equal rows is judged by its length beside the median run's, and by the step that ends it.
    A part of a pose may truly stand still in motion, so there only a sensor that is clearly slower counts.
    """
    repeats = np.r_[False, (values[1:] == values[:-1]).all(axis=1)]
    firsts = np.flatnonzero(~repeats)
    if len(times) < MIN_ROWS or not repeats.any() or len(firsts) < 3:
        return np.zeros(len(times), dtype=bool)
    changes = np.diff(values[firsts], axis=0)
    moves, lengths = np.r_[np.linalg.norm(changes, axis=1), np.nan], np.diff(firsts, append=len(times))
    resolution = _measure_resolution(changes)
    is_clear = moves > max(MIN_MOVE, MIN_MOVE_DIGITS * resolution)
    if not is_clear.any():
        return np.zeros(len(times), dtype=bool)
    # Noise also repeats a rounded value now and then.
    by_chance = is_clear.sum() * resolution / np.median(moves[is_clear])
    is_regular = np.sum(is_clear & (lengths > 1)) >= MIN_HOLDS + by_chance
    usual = float(np.median(lengths[is_clear])) if is_regular else 1.0
    if usual == 1 and not is_whole_pose:
        return np.zeros(len(times), dtype=bool)
    is_held = is_clear & is_regular & (lengths <= HOLD_RATIO * usual + 1)
    if is_whole_pose:
        beside = np.fmax(np.r_[0.0, moves[:-1]], np.r_[moves[1:], 0.0])
        is_in_motion = np.minimum(np.r_[np.inf, lengths[:-1]], np.r_[lengths[1:], np.inf]) <= HOLD_RATIO * usual
        is_held |= is_clear & is_in_motion & (moves > CATCH_UP_RATIO * beside + MIN_CATCH_UP)
    # At rest the sensor still measures at its own rate, and the rows that are kept must show no other.
    run = np.cumsum(~repeats) - 1
    age = np.arange(len(times)) - firsts[run]
    is_measured = (age % round(usual) == 0) & (lengths[run] - age > usual / 2)
    return np.asarray(repeats & (is_held[run] | ~is_measured))


def refill_held_poses(times: Array, states: Array) -> Mask:
    """Interpolates them in `states`, or makes them unknown in a freeze. Returns their rows.

    A receiver and a barometer have rates of their own, so the height is also judged apart.
    """
    changed = np.zeros(len(times), dtype=bool)
    for channel, rate, parts in (POSITION, VELOCITY, (HORIZONTAL, HEIGHT)), (ORIENTATION, RATES, ()):
        whole = find_held_rows(times, states[:, channel])
        for columns in parts or (channel,):
            held = whole | find_held_rows(times, states[:, columns], is_whole_pose=False) if parts else whole
            if held.any():
                states[:, columns] = _refill(times, states[:, columns], held)
                changed |= held
        if changed.any():
            lost = changed & np.isnan(states[:, channel]).any(axis=1)
            states[lost & np.r_[False, (states[1:, rate] == states[:-1, rate]).all(axis=1)], rate] = np.nan
            states[np.isnan(states[:, channel]).any(axis=1), channel] = np.nan
    return changed


def _refill(times: Array, values: Array, held: Mask) -> Array:
    known = np.isfinite(values).all(axis=1)
    stamps, samples = times[known & ~held], values[known & ~held]
    if len(stamps) < 2:
        return values
    # A sample shows in the first row after it, so it is late by up to a row.
    measured = retime(stamps, samples, is_on_grid=True)
    if np.isnan(measured).any() or np.abs(measured - stamps).max() > 2 * usual_step(times):
        measured = stamps
    rows = held if np.array_equal(measured, stamps) else known
    filled = values.copy()
    filled[rows] = interpolate(measured, samples, times[rows])
    # What happened in a freeze is not known.
    spans = np.diff(stamps, append=np.inf)[np.searchsorted(stamps, times, side="right") - 1]
    filled[held & (spans > HOLD_RATIO * usual_step(stamps) + 1.5 * usual_step(times))] = np.nan
    if values.shape[1] == 4:
        filled[rows] /= np.linalg.norm(filled[rows], axis=1, keepdims=True)
    return filled


def _measure_resolution(changes: Array) -> float:
    """The last digit of the values that have these `changes`."""
    sizes = np.abs(np.r_[changes, np.diff(changes, axis=0)])
    return float(sizes[sizes > FLOAT_ERROR].min(initial=np.inf))
