"""Single samples of a channel that cannot be true. Each becomes unknown, and nothing else is lost."""

from __future__ import annotations

import numpy as np

from lfd_ros.arrays import Array, Mask
from lfd_ros.errors import LfdError
from lfd_ros.flights.damage import Damage, Place, at_rows, limit_damage
from lfd_ros.flights.sampling import usual_step
from lfd_ros.flights.sensor_clock import MIN_ROWS, Rows
from lfd_ros.geometry.state import unwrap_quaternions

MAX_VALUE = 1e12  # In any unit that a log uses.
QUATERNION_TOLERANCE = 0.05
MAX_SPIKE_STEP_S = 0.25  # Slower rows say too little of each other.
# By channel: the least spike, and what true motion can add to it in each second, and in each second squared.
SPIKE_LIMITS = {
    "position": (0.005, 0.0, 50.0),
    "orientation": (0.01, 0.0, 100.0),
    "velocity": (0.3, 50.0, 0.0),
    "rates": (1.0, 200.0, 0.0),
}
SPIKE_NOISES = 8.0  # A spike is also this many times the median misfit of its neighbours,
NOISE_ROWS = 10  # of which this many are on each side.
MIN_MISMATCH_M_S = 0.2  # A position and a velocity may disagree by this over a step,
MAX_JERK_M_S3 = 200.0  # and by what this much jerk hides in it.
SPIKE = "a sample of the {} is far from those around it, so it is unknown"
MIN_DROPOUT_M = 0.1  # Zeros are a dropout if the path leaps to them by this,
DROPOUT_STEPS = 3.0  # and by this many of its own steps.


def mend_values(channel: str, times: Array, values: Array, place: Place) -> tuple[Array, tuple[Damage, ...]]:
    """Without samples that are partly missing or absurd. Quaternions get unit length, and no sign flips."""
    values, bad = values.copy(), np.zeros(len(values), dtype=bool)
    if not (known := np.abs(values) < MAX_VALUE).all():
        bad = np.asarray(~known.all(axis=1) & ~np.isnan(values).all(axis=1))
    damage = at_rows(f"a part of the {channel} is missing or absurd, so it is unknown", bad, times, place)
    if damage:
        damage = limit_damage(damage, len(values), f"{damage[0].place}: a part of the {channel} is missing or absurd")
    values[bad] = np.nan
    if channel == "orientation":
        lengths = np.linalg.norm(values, axis=1)
        wrong = np.abs(lengths - 1) > QUATERNION_TOLERANCE
        # A tracker that has lost the body may send zeros for most of a log.
        if 2 * np.sum(wrong & (lengths > 0)) > np.sum(lengths > 0):
            row = int((wrong & (lengths > 0)).argmax())
            raise LfdError(f"{place(row)}: the quaternion has length {lengths[row]:.3g}, not 1")
        damage += at_rows("a quaternion's length is not 1, so the orientation is unknown", wrong, times, place)
        values[wrong] = np.nan
        if (rows := np.isfinite(values[:, 0])).any():
            mended = unwrap_quaternions(values[rows])
            # Normalising again would change the last digit of what was written exactly.
            is_exact = np.abs(lengths[rows, None] - 1) < 1e-12
            values[rows] = np.where(is_exact, np.copysign(values[rows], mended), mended)
    return values, damage


def find_spikes(channel: str, times: Array, values: Array) -> Mask:
    """The samples that neither the two before nor the two after lead to. A jump has one side that does."""
    rows, spikes = np.flatnonzero(np.isfinite(values[:, 0])), np.zeros(len(values), dtype=bool)
    if len(rows) < MIN_ROWS:
        return spikes
    known, steps = np.take(values, rows, axis=0), np.diff(times[rows])
    slopes, ratios = np.diff(known, axis=0) / steps[:, None], steps[1:] / steps[:-1]
    bends = np.diff(slopes, axis=0)
    kinks = np.sqrt(np.einsum("ij,ij->i", bends, bends))
    least, per_second, per_square = SPIKE_LIMITS[channel]
    spans = steps[1:] + steps[:-1]

    def find_excess(step: Array, leverage: Array) -> Array:
        allowed = least * np.maximum(leverage, 1) + per_second * step + per_square * step * spans / 2
        return np.asarray(np.where(spans < 2 * MAX_SPIKE_STEP_S, kinks * step - allowed, 0.0))

    forward, backward = find_excess(steps[1:], ratios), find_excess(steps[:-1], 1 / ratios)
    excess = np.minimum(np.r_[np.inf, np.inf, forward], np.r_[backward, np.inf, np.inf])
    suspects = np.flatnonzero(excess > 0)
    spikes[rows[suspects]] = excess[suspects] > SPIKE_NOISES * _median_around(kinks * spans / 2, suspects)
    return spikes


def find_odd_samples(times: Array, positions: Array, velocities: Array) -> dict[str, Mask]:
    """By channel, the lone samples that the other channel contradicts. In a slow log these are too small for spikes.

    A wrong position spoils the steps on its two sides in opposite ways, and a wrong velocity in the same way.
    """
    odd = {"position": np.zeros(len(times), dtype=bool), "velocity": np.zeros(len(times), dtype=bool)}
    if len(times) < MIN_ROWS or np.isnan(velocities[:, 0]).all():
        return odd
    steps = np.diff(times)
    mismatches = np.diff(positions, axis=0) / steps[:, None] - (velocities[1:] + velocities[:-1]) / 2
    sizes = np.nan_to_num(np.linalg.norm(mismatches, axis=1))
    excess = np.where(steps < MAX_SPIKE_STEP_S, sizes - MIN_MISMATCH_M_S - MAX_JERK_M_S3 * steps**2 / 12, 0.0)
    # The first and the last sample have one step, which does not show the channel that is wrong.
    excess, padded = np.r_[np.inf, excess, np.inf], np.pad(sizes, 2)
    rows = np.flatnonzero(np.minimum(excess[:-1], excess[1:]) > 0)
    usual = np.maximum(SPIKE_NOISES * _median_around(sizes, rows), 3 * np.maximum(padded[rows], padded[rows + 3]))
    rows = rows[np.minimum(excess[rows], excess[rows + 1]) > usual]
    mismatches = np.pad(mismatches, [(1, 1), (0, 0)])
    likeness = np.sum(mismatches[rows] * mismatches[rows + 1], axis=1)
    odd["velocity"][rows[likeness >= 0]], odd["position"][rows[likeness <= 0]] = True, True
    return odd


def find_zero_dropouts(times: Array, positions: Array) -> Mask:
    """The rows in which a tracker that has lost the body sends the origin. A path may also truly be there."""
    is_zero = np.asarray(~positions.any(axis=1))
    if not is_zero.any() or len(times) < MIN_ROWS or usual_step(times) > MAX_SPIKE_STEP_S:
        return np.zeros(len(times), dtype=bool)
    is_new = np.r_[True, (positions[1:] != positions[:-1]).any(axis=1)]
    steps = np.pad(np.linalg.norm(np.diff(positions[is_new], axis=0), axis=1), 2, constant_values=np.nan)
    is_leap = steps[1:-2] > MIN_DROPOUT_M + DROPOUT_STEPS * steps[:-3]
    is_leap |= steps[2:-1] > MIN_DROPOUT_M + DROPOUT_STEPS * steps[3:]
    return np.asarray(is_zero & is_leap[np.cumsum(is_new) - 1])


def _median_around(values: Array, rows: Rows) -> Array:
    """Near an end the window moves inwards, so that the end counts only once."""
    width = min(2 * NOISE_ROWS + 1, len(values))
    firsts = np.clip(rows - NOISE_ROWS, 0, len(values) - width)
    return np.asarray(np.median(values[firsts[:, None] + np.arange(width)], axis=1))
