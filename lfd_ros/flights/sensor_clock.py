"""Stamps that were taken on arrival, put back on the clock of the sensor.

Such a sensor measures every T seconds, and a sample's stamp is late by a delay that is never negative:

    stamp = T · frame + offset + delay.

The motion between two samples shows how many frames were lost, and the least delays show the offset.
"""

from __future__ import annotations

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from lfd_ros.arrays import Array, Mask, find_runs
from lfd_ros.flights.damage import is_tolerable
from lfd_ros.flights.sampling import SAME_TIME_S

Rows = NDArray[np.intp]

MIN_ROWS = 20  # Fewer show no clock.
MAX_PERIOD_S = 0.25  # Slower rows are waypoints, not measurements.
EVEN_SHARE = 0.05  # Steps that are this near whole periods are the sensor's already.
RUSHED_SHARE = 0.25  # A step this much shorter than the period may lie in a burst,
RUSHED_SPEED_RATIO = 3.0  # if it seems to move this many times faster than its surroundings.
NEIGHBOURS = 11  # The usual motion is the median of this many steps.
CLEAR_MOTION_NOISES = 3.0  # It counts frames where it is this many times the noise.
MIN_CLEAR_SHARE = 0.25  # If it does so in this share of the steps, they alone give the period.
PERIOD_BASELINE_ROWS = 2000
MAX_BURST_S = 1.2  # Frames are lost within this much of their stall.
MIN_ROWS_PER_GAP = 100
CLOCK_ITERATIONS = 4
MAX_DELAY_S = 5.0  # No sample waits longer, unless a burst shows it.
MIN_BURST_STEPS = 3  # Fewer short steps may be jitter.
MAX_LEAD_S = 0.1  # A clock that puts samples this long after their arrival, and over a frame, is wrong.
MAX_DRIFT_FRAMES = 3  # More lost frames than this are a stall's, and a greater step back is a clock that was set.
# The sensor's clock must leave less than this share of the stamps' misfit, and of the motion in a frame.
MAX_MISFIT_SHARE = 0.6
MAX_MISFIT_FRAMES = 0.1


def retime(stamps: Array, values: Array, is_on_grid: bool = False) -> Array:
    """The times of the samples. They differ from `stamps` where `values`, (N, columns), fit the sensor's clock better.

    Both are in the order of arrival. A time is NaN if nothing shows it.
    Stamps that are `is_on_grid` are those of a faster log, so they may be even and yet late.
    """
    steps = np.diff(stamps)
    if len(stamps) < MIN_ROWS or _is_even(steps, is_on_grid):
        return stamps
    # No clock is followed across a pause: a long step that no burst makes up for.
    stalls, bursts = _find_stalls(steps)
    unpaid = steps[stalls] - bursts * _measure_period(steps)
    is_pause = (bursts == 0) | (unpaid > MAX_BURST_S)
    times, starts = stamps.copy(), stalls[is_pause] + 1
    for (first, end), burst in zip(pairwise([0, *starts, len(stamps)]), [0, *bursts[is_pause]], strict=True):
        part = slice(first + _count_uncertain(values[first:end], burst) if first else 0, end)
        times[first : part.start] = np.nan
        if (fitted := _retime_part(stamps[part], values[part], is_on_grid)) is not None:
            times[part] = np.where(fitted > stamps[first - 1], fitted, np.nan) if first else fitted
    return times


def _count_uncertain(values: Array, burst: int) -> int:
    """How many rows after a pause may be from either end of it: its `burst`, or a few that lost frames follow."""
    moves = np.linalg.norm(np.diff(values[: burst + NEIGHBOURS + 1], axis=0), axis=1)
    losses = np.flatnonzero(moves > RUSHED_SPEED_RATIO * MAX_DRIFT_FRAMES * (_median(moves[burst:]) or np.inf))
    return int(max(burst + (burst > 0), losses.max(initial=-1) + 1))


def _retime_part(stamps: Array, values: Array, is_on_grid: bool) -> Array | None:
    if len(stamps) < MIN_ROWS or _is_even(np.diff(stamps), is_on_grid) or not np.isfinite(values).all(axis=1).any():
        return None
    from scipy.ndimage import maximum_filter1d, median_filter

    arrivals, steps = stamps - stamps[0], np.diff(stamps)
    if not 0 < (period := _measure_period(steps)) <= MAX_PERIOD_S:
        return None
    moves, bends = (np.linalg.norm(np.diff(values, order, axis=0), axis=1) for order in (1, 2))
    period = min(period, _median(steps[steps > period / 2]))
    # Where most frames are lost, only the stamps show how long a frame is. A stall before a burst does not.
    stamped = np.where(np.r_[steps[1:], period] > period / 2, np.maximum(np.rint(steps / period), 1), 1)
    usual = median_filter(np.nan_to_num(moves) / stamped, NEIGHBOURS, mode="mirror")
    noise = CLEAR_MOTION_NOISES * _median(bends)
    is_clear = (usual > noise) & np.isfinite(moves)
    is_counted = is_clear | ((moves > (MAX_DRIFT_FRAMES + 1) * usual + noise) & (usual > 0))
    counts = np.where(is_counted, np.maximum(np.rint(moves / np.where(is_counted, usual, 1.0)), 1), 1)
    # A jump of the pose is no time: many frames can only be lost where a stall leaves room for them.
    reach = min(round(MAX_BURST_S / period), len(steps) // 4)
    stalls = maximum_filter1d(steps, 2 * reach + 1)
    # A log may also begin in a stall.
    stalls[:reach] = np.maximum(stalls[:reach], MAX_BURST_S / 2)
    counts[(counts > MAX_DRIFT_FRAMES) & (counts * period > 2 * stalls)] = 1
    times = _fit_clock(arrivals, counts, is_clear, reach)
    if times is None or not _fits_better(times, arrivals, values, np.r_[usual, usual[-1]]):
        return None
    return np.where(np.abs(times - arrivals) < SAME_TIME_S, stamps, stamps[0] + times)


def find_rushed_steps(times: Array, values: Array) -> Mask:
    """Which of the N − 1 steps are too short for the motion in them, as in a burst. `times` does not fall."""
    steps = np.diff(times)
    if len(times) < MIN_ROWS or _is_even(steps):
        return np.zeros(len(steps), dtype=bool)
    period = _measure_period(steps)
    moves = np.linalg.norm(np.diff(values, axis=0), axis=1)
    is_known, moves, window = np.isfinite(moves), np.nan_to_num(moves), np.ones(min(len(times) // 2, 10 * NEIGHBOURS))
    distances, durations = (np.convolve(each, window, "same") for each in (moves, steps * is_known))
    is_short = (steps < RUSHED_SHARE * period) & (period <= MAX_PERIOD_S)
    rushed = is_short & (moves * durations > RUSHED_SPEED_RATIO * distances * steps)
    # Deep in a long burst the window holds nothing else, but the stall before it shows what it is.
    runs = find_runs(is_short)
    for first, end in runs[(np.diff(runs)[:, 0] > len(window) // 2) & (runs[:, 0] > 0)]:
        rushed[first:end] |= times[end] - times[first] < RUSHED_SHARE * steps[first - 1]
    return np.asarray(rushed)


def _is_even(steps: Array, is_on_grid: bool = False) -> bool:
    if (usual := np.median(steps)) <= 0:
        return False
    if is_on_grid:
        return bool(np.ptp(steps) < EVEN_SHARE * usual)
    periods = steps / usual
    # After a rare and long gap, any phase will do.
    is_gap = periods > 10
    is_whole = np.abs(periods - np.rint(periods)) < EVEN_SHARE
    return bool((is_whole | is_gap).all() and periods.min() > 0.5 and MIN_ROWS_PER_GAP * is_gap.sum() < len(steps))


def _find_stalls(steps: Array) -> tuple[Rows, Rows]:
    """The rare steps over `MAX_BURST_S`, and how many steps of a burst follow each."""
    stalls = np.flatnonzero(steps > MAX_BURST_S)
    if not 0 < MIN_ROWS * len(stalls) <= len(steps):
        return stalls[:0], stalls[:0]
    # Most rows may be in bursts, but most of the time is not.
    period = MAX_BURST_S / np.median(np.unique(np.cumsum(steps) // MAX_BURST_S, return_counts=True)[1])
    bursts = np.zeros_like(stalls)
    for index, (stall, end) in enumerate(pairwise([*stalls, len(steps)])):
        # A burst ends where the rows are furthest ahead of twice their usual rate.
        bursts[index] = np.r_[0.0, np.cumsum(period / 2 - steps[stall + 1 : end])].argmax()
    return stalls, bursts * (bursts >= MIN_BURST_STEPS)


def _find_timed_steps(steps: Array) -> Mask:
    """All but the long stalls and their bursts."""
    is_timed = np.ones(len(steps), dtype=bool)
    for stall, burst in zip(*_find_stalls(steps), strict=True):
        is_timed[stall : stall + burst + 1] = False
    return is_timed


def _measure_period(steps: Array, counts: Array | float = 1.0, is_sure: Mask | bool = True) -> float:
    """From the `counts` of frames in the steps. Over long spans, so that bursts average out, and without gaps."""
    is_used = _find_timed_steps(steps) & is_sure
    times, frames = (np.r_[0, np.cumsum(each[is_used])] for each in np.broadcast_arrays(steps, counts))
    if len(times) < MIN_ROWS // 2:
        return 0.0
    span = min(len(times) // 4, PERIOD_BASELINE_ROWS)
    periods = np.sort((times[span:] - times[:-span]) / (frames[span:] - frames[:-span]))
    return float(periods[len(periods) // 4 : -(len(periods) // 4)].mean())


def _fit_clock(arrivals: Array, counts: Array, is_clear: Mask, reach: int) -> Array | None:
    """`counts` are the frames in each step, as far as its motion `is_clear`. `reach` is `MAX_BURST_S` in rows."""
    from scipy.ndimage import grey_opening, uniform_filter1d

    losses = np.flatnonzero(counts > MAX_DRIFT_FRAMES)
    # Elsewhere, frames may have been lost unseen.
    is_sure = is_clear if is_clear.mean() > MIN_CLEAR_SHARE else np.ones_like(is_clear)
    if not (period := _measure_period(np.diff(arrivals), counts, is_sure)) > 0:
        return None
    _, bursts = _find_stalls(np.diff(arrivals))
    width = min(max(round(MAX_DELAY_S / period), 2 * bursts.max(initial=0)), len(counts)) // 2 * 2 + 1
    for _ in range(CLOCK_ITERATIONS):
        frames = np.r_[0, np.cumsum(counts)]
        offsets = _find_offsets(arrivals - period * frames, np.diff(arrivals, prepend=-np.inf) < 0, width, reach)
        changes = np.diff(offsets)
        counts, is_miscount = _recount_losses(counts, changes / period, losses, is_clear, reach)
        is_gap = ~is_miscount & (changes > period * np.where(is_clear, reach / 2, 0.5))
        is_set_back = ~is_miscount & (changes < -MAX_DRIFT_FRAMES * period)
        is_step = is_gap | is_miscount | is_set_back
        # With no steps left in it, a rise at the end is a burst that the log cuts off.
        drift = grey_opening(np.r_[0.0, np.cumsum(changes * ~is_step)], min(2 * reach, width) + 1)
        slope = np.diff(drift)[is_sure].sum() / counts[is_sure].sum()
        period += slope
    drift = uniform_filter1d(drift - slope * frames, width // 2 + 1, mode="nearest")
    times = offsets[0] + np.r_[0.0, np.cumsum(period * counts + changes * is_gap)] + drift
    leads = times - arrivals + np.r_[0.0, np.cumsum(changes * is_set_back)]
    is_causal = is_tolerable(int(np.sum(leads > MAX_LEAD_S + period)), len(leads))
    return times if is_causal and (np.diff(times) > 0).all() else None


def _recount_losses(counts: Array, changes: Array, losses: Rows, is_clear: Mask, reach: int) -> tuple[Array, Mask]:
    """The motion shows where a stall lost its frames, and the offset's `changes` near it, in frames, how many.

    Returns the new counts, and which changes they explain.
    """
    steps = np.arange(len(counts))
    if not len(losses):
        return counts, steps < 0
    nearest = losses[np.rint(np.interp(steps, losses, np.arange(len(losses)))).astype(int)]
    least = np.where(counts[nearest] > 3 * MAX_DRIFT_FRAMES, 0.5, MAX_DRIFT_FRAMES)
    is_near = (np.abs(changes) > least) & (np.abs(nearest - steps) <= reach)
    missed = np.rint(np.bincount(nearest, changes * is_near, len(counts)))
    # Clear motion is never far too little, unless the stall is so long that the path may have turned in it.
    is_likely = (missed < counts / 2) | (counts > reach / 4) | ~is_clear
    return np.maximum(counts + missed * is_likely, 1), is_near & is_likely[nearest]


def _find_offsets(lateness: Array, is_early: Mask, width: int, reach: int) -> Array:
    """The floor of `lateness`. An opening removes every rise that comes down again, as a delay does, but no step."""
    from scipy.ndimage import grey_opening, median_filter

    # No sample arrives before the one in front of it, so such a stamp says nothing.
    trusted = lateness[np.maximum.accumulate(np.where(is_early, 0, np.arange(len(lateness))))]
    # A log may start with a burst of old samples, and may end just after a gap.
    padded = np.r_[np.full(width, trusted[:reach].min()), trusted, np.full(width, trusted[-1])]
    return np.asarray(median_filter(grey_opening(padded, width), 5, mode="nearest")[width:-width])


def _fits_better(times: Array, arrivals: Array, values: Array, usual: Array) -> bool:
    """Judged at the rows whose place between their neighbours differs on the two clocks."""
    order = np.argsort(arrivals, kind="stable")
    new, new_shares = _measure_misfits(times, values, np.arange(len(times)))
    old, old_shares = _measure_misfits(arrivals, values, order)
    changed = ~(np.abs(new_shares - old_shares) < EVEN_SHARE) | (order != np.arange(len(order)))
    if not (changed := changed & np.isfinite(new + old)).any():
        return False
    noise = _median(old[~changed]) if 10 * np.sum(~changed) > len(old) else _median(new)
    # An outlier misfits on any clock.
    after, before = (np.minimum(each, 2 * usual + noise)[changed].mean() for each in (new, old))
    if _median(new[changed] - MAX_MISFIT_FRAMES * usual[changed]) > 2 * noise:
        return False
    # In a hover both fit alike, but a burst would still turn the noise into speed.
    has_burst = find_rushed_steps(arrivals[order], values[order]).any()
    return bool(after < MAX_MISFIT_SHARE * before or (has_burst and MAX_MISFIT_SHARE * after < before))


def _measure_misfits(times: Array, values: Array, order: Rows) -> tuple[Array, Array]:
    """How far each sample is from the line between its neighbours in `order`, and how far along that line it lies."""
    misfits, shares = np.full((2, len(times)), np.nan)
    before, rows, after = order[:-2], order[1:-1], order[2:]
    shares[rows] = (times[rows] - times[before]) / np.maximum(times[after] - times[before], SAME_TIME_S)
    line = values[before] + shares[rows, None] * (values[after] - values[before])
    misfits[rows] = np.linalg.norm(values[rows] - line, axis=1)
    return misfits, shares


def _median(values: Array) -> float:
    known = values[np.isfinite(values)]
    return float(np.median(known)) if len(known) else 0.0
