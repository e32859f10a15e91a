"""Signals sampled at uneven times: `times` is (N,) and increases, `values` is (N, columns). Nothing bridges a gap."""

import numpy as np

from lfd_ros.arrays import Array, Mask

MIN_GAP_S = 0.1  # A step is a gap if it is longer than this,
MIN_GAP_STEPS = 4.5  # and than this many usual steps.
# Times this close are one instant: a double holds Unix time only to 0.24 µs.
SAME_TIME_S = 1e-6


def usual_step(times: Array) -> float:
    """The median time between samples, in s. Zero for a single sample."""
    return float(np.median(np.diff(times))) if len(times) > 1 else 0.0


def find_gap_steps(times: Array) -> Mask:
    """Which of the N − 1 steps are gaps."""
    return np.diff(times) > max(MIN_GAP_S, MIN_GAP_STEPS * usual_step(times)) + SAME_TIME_S


def snap_times(at: Array, times: Array) -> Array:
    """`at`, moved onto those of `times` that differ from it only by rounding."""
    nearest = times[np.rint(np.interp(at, times, np.arange(len(times)))).astype(int)]
    return np.where(np.abs(nearest - at) <= SAME_TIME_S, nearest, at)


def differentiate(times: Array, changes: Array) -> Array:
    """The rate of change at each sample, from the N − 1 `changes` between them. Exact for a parabola."""
    steps = np.where(find_gap_steps(times), np.nan, np.diff(times))[:, None]
    steps_before, steps_after = _either_side(steps)
    before, after = _either_side(changes / steps)
    share = steps_after / (steps_before + steps_after)
    # The parabola leans on the shorter step, whose slope is mostly noise if it is very short. The chord does not.
    share = np.where(np.abs(share - 0.5) < 0.35, share, 1 - share)
    inner = share * before + (1 - share) * after
    # Where a stretch starts or ends, continue the parabola of the sample beside it.
    previous, following = _either_side(inner[:-1])[0], _either_side(inner[1:])[1]
    for estimate in (2 * after - following, 2 * before - previous, after, before):
        inner = np.where(np.isnan(inner), estimate, inner)
    return inner


def interpolate(times: Array, values: Array, at: Array) -> Array:
    """Finite `values` at other times, by the cubic through each two samples and their derivatives."""
    row = np.clip(np.searchsorted(times, at, side="right") - 1, 0, None)
    result = np.where((times[row] == at)[:, None], values[row], np.nan)
    between = (at > times[row]) & np.r_[~find_gap_steps(times), False][row]
    row = row[between]
    changes = np.diff(values, axis=0)
    slopes = differentiate(times, changes)
    step = (times[row + 1] - times[row])[:, None]
    along = (at[between] - times[row])[:, None] / step
    bulge = (1 - along) * (step * slopes[row] - changes[row]) - along * (step * slopes[row + 1] - changes[row])
    result[between] = values[row] + along * changes[row] + along * (1 - along) * bulge
    return result


def average_held(times: Array, values: Array, at: Array) -> Array:
    """The mean of `values`, each held until the next, from each of `at` to the next. The last is the value in force."""
    ends = np.r_[at[1:], at[-1:]]
    first = np.clip(np.searchsorted(times, at, side="right") - 1, 0, None)
    last = np.maximum(np.searchsorted(times, ends, side="left") - 1, first)

    unknown = ~np.isfinite(values) | np.r_[find_gap_steps(times), False][:, None]
    unknown_before = np.cumsum(unknown, axis=0) - unknown
    # The last sample holds for one usual step: a log that was cut off does not say what came next.
    expiry = times[-1] + usual_step(times)
    outside = (at < times[0]) | (at > expiry - SAME_TIME_S) | (ends > expiry + SAME_TIME_S)
    spoilt = (unknown_before[last] + unknown[last] > unknown_before[first]) | outside[:, None]

    known = np.where(unknown, 0.0, values)
    areas = np.cumsum(np.r_[known[:1] * 0, known[:-1] * np.diff(times)[:, None]], axis=0)
    area = areas[last] - areas[first]
    area += known[last] * (ends - times[last])[:, None] - known[first] * (at - times[first])[:, None]
    single = (first == last)[:, None]
    means = np.divide(area, (ends - at)[:, None], out=values[first], where=~single)
    # A sample is known at its own time, even if a gap follows.
    return np.where(spoilt & ~(single & (at == times[first])[:, None]), np.nan, means)


def _either_side(steps: Array) -> tuple[Array, Array]:
    """What belongs to the step before each sample, and to the step after it."""
    none = np.full((1, steps.shape[1]), np.nan)
    return np.r_[none, steps], np.r_[steps, none]


def running_mean(times: Array, values: Array, seconds: float) -> Array:
    """The mean of `values`, (N,), over this long about each of the evenly spaced `times`."""
    half = round(seconds / 2 / (times[1] - times[0]))
    return np.convolve(np.pad(values, half, mode="symmetric"), np.full(2 * half + 1, 1 / (2 * half + 1)), mode="valid")
