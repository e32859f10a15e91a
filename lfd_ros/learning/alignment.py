"""Which moment of one flight matches each moment of another.

Dynamic time warping finds the right lap, and a smooth fit that allows for drift then refines it.
"""

import math
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solveh_banded
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from lfd_ros.arrays import Array
from lfd_ros.compiled.cache import kernel
from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import Flight
from lfd_ros.flights.sampling import SAME_TIME, gaps
from lfd_ros.geometry.state import continuous

STEP = 0.04
LONGEST_FLIGHT = 6 * 3600.0
# Each resolution searches this many cells to either side of the match at half that resolution.
BAND = 100

# Costs of a cell, where unrelated motions cost about 2 for each of position and velocity.
WARP_COST = 0.1
OVERHANG_COST = 1.0
UNKNOWN_COST = 0.3
# Less motion than this, in m and m/s, is not magnified into something to match.
LEAST_MOTION = 0.5
# A match covers this share of either flight's motion, and leaves less than this share of their variance.
LEAST_OVERLAP = 0.7
MOST_UNEXPLAINED = 0.25

# The variance, per second, by which a pilot's pace wanders.
PACE_WANDER = 0.02
# Errors in position, velocity and attitude last about this long, in s, and are taken to be no less than these.
ERROR_MEMORY = 1.0
LEAST_ERRORS = (0.02, 0.02, 0.02)
REFINEMENTS = 8
SLOWEST_PACE = 0.02

# The search for a heading starts from this many, evenly spread, and then halves their spacing this many times.
HEADINGS_TRIED = 6
HEADING_HALVINGS = 3
# It looks at this much of each flight, from a little before the motion starts.
OPENING_S = 30.0
OPENING_LEAD_S = 3.0
# The columns of the features that hold the east components of vectors, and those that hold the north ones.
EAST = [0, 3, 6, 7, 8]
NORTH = [1, 4, 9, 10, 11]
# A turn that only the path shows counts if it leaves less than this share of the mismatch.
MOST_MISMATCH_LEFT = 0.7


def align(flight: Flight, target: Flight) -> Array:
    """For each row of `flight`, the matching time in `target`. It never falls, and holds at the target's ends."""
    return np.asarray(np.clip(np.interp(flight.times, *warp(flight, target)), target.times[0], target.times[-1]))


def warp(flight: Flight, target: Flight) -> tuple[Array, Array]:
    """Times in `flight` and their matches, both rising. Where the flight has more, they run past the target's ends.

    Flights with no motion in common, such as two hovers, are stretched evenly from end to end.
    """
    ours, theirs = _sample_poses(flight, target), _sample_poses(target, flight)
    matches = _rough_matches(ours, theirs)
    if matches is None:
        return ours.times, np.linspace(theirs.times[0], theirs.times[-1], len(ours.times))
    return ours.times, theirs.times[0] + _refined(matches, ours, theirs)


def match_heading(flight: Flight, target: Flight) -> float:
    """The turn about the vertical, in rad anticlockwise, that lays `flight` on `target`. Zero unless it clearly helps.

    The attitude gives the angle where both have one, since a pilot's path drifts more. The path must then fit too.
    """
    ours, theirs = _sample_poses(flight, target), _sample_poses(target, flight)
    a, b = (_opening(_halved(features)) for features in _features(ours, theirs))
    oriented = a.shape[1] > 6
    if not oriented and any(_motion(poses.values * [1, 1, 0])[2].max() <= LEAST_MOTION for poses in (ours, theirs)):
        return 0.0
    east, north = (EAST, NORTH) if oriented else (EAST[:2], NORTH[:2])
    level, target_level = (each[:, east] + 1j * each[:, north] for each in (a, b))
    deciding = slice(2, None) if oriented else slice(None)

    @cache
    def try_turn(angle: float) -> tuple[float, float]:
        """The mismatch after this turn, and the best turn for the rows that it pairs."""
        turned = level * np.exp(1j * angle)
        a[:, east], a[:, north] = turned.real, turned.imag
        rows, columns = cheapest_pairs(a, b, WARP_COST, OVERHANG_COST).T
        costs = np.minimum(np.sum((a[rows] - b[columns]) ** 2, axis=1), OVERHANG_COST)
        products = target_level[columns, deciding] * level[rows, deciding].conj()
        return float(np.nansum(costs)), float(np.angle(np.nansum(products)))

    # Round a circle a turn looks much like a delay, so the pairs alone would hold on to any first guess.
    spacing = math.tau / HEADINGS_TRIED
    best = min(spacing * np.arange(HEADINGS_TRIED), key=try_turn)
    for _ in range(HEADING_HALVINGS):
        spacing /= 2
        best = min((best, best - spacing, best + spacing), key=try_turn)
    mismatch, angle = try_turn(best)
    return angle if mismatch < (1.0 if oriented else MOST_MISMATCH_LEFT) * try_turn(0.0)[0] else 0.0


def find_gaps(flight: Flight) -> Array:
    """The times, (gaps, 2), of the last position before each gap in the positions and of the first after it."""
    known = flight.times[np.isfinite(flight.positions).all(axis=1)]
    before = np.flatnonzero(gaps(known))
    return np.asarray(np.c_[known[before], known[before + 1]])


def evenly(flight: Flight, step: float) -> Flight:
    """The flight every `step` seconds while its position is known, with straight lines across gaps in its pose."""
    flight.require("position", purpose="alignment in time")
    known = flight.times[np.isfinite(flight.positions).all(axis=1)]
    if (duration := known[-1] - known[0]) > LONGEST_FLIGHT:
        raise LfdError(f"{flight.name} lasts {duration:g} s, over the limit of {LONGEST_FLIGHT:g} s. Is t in seconds?")
    even = _resample(flight, known[0] + step * np.arange(max(round(duration / step), 2) + 1))
    even.positions[:] = bridged(even.positions)
    if even.has("orientation"):
        seen = np.isfinite(even.orientations).all(axis=1)
        even.orientations[seen] = continuous(even.orientations[seen])
        even.orientations[:] = continuous(bridged(even.orientations))
    return even


def bridged(values: Array) -> Array:
    """Evenly spaced rows, with straight lines across those that are NaN, and the ends held."""
    known = np.flatnonzero(np.isfinite(values).all(axis=1))
    return between_rows(values[known], np.interp(np.arange(len(values)), known, np.arange(len(known))))


def between_rows(values: Array, places: Array) -> Array:
    """`values` at fractional rows, with the ends held."""
    return np.column_stack([np.interp(places, np.arange(len(values)), column) for column in values.T])


def cheapest_pairs(a: Array, b: Array, warp_cost: float = 0.0, overhang_cost: float = math.inf) -> NDArray[np.int64]:
    """Dynamic time warping: the rows of `a` and `b`, (pairs, 2), from both first to both last, of least Σ |a − b|².

    A step in only one of them costs `warp_cost` more, but `overhang_cost` at most while the other waits at an end.
    A row that is NaN matches any other, at `UNKNOWN_COST`.
    """
    first, last = np.zeros(len(a), dtype=np.int64), np.full(len(a), len(b) - 1)
    if min(len(a), len(b)) > 2 * BAND:
        rows, columns = cheapest_pairs(_halved(a), _halved(b), warp_cost, overhang_cost).T
        halves = np.arange(len(a)) // 2
        first = np.maximum(2 * columns[np.searchsorted(rows, halves - BAND // 4)] - BAND, first)
        last = np.minimum(2 * columns[np.searchsorted(rows, halves + BAND // 4, side="right") - 1] + BAND, last)
    starts = np.r_[0, np.cumsum(last - first + 1)]
    return _search(np.ascontiguousarray(a), np.ascontiguousarray(b), first, starts, warp_cost, overhang_cost)


def _halved(values: Array) -> Array:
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


def _resample(flight: Flight, times: Array) -> Flight:
    """`flight.resampled`, without the cost of interpolating a path that already has a row at each of `times`."""
    rows = np.minimum(np.searchsorted(flight.times, times - SAME_TIME), len(flight) - 1)
    beyond = times > flight.times[-1] + SAME_TIME
    if flight.has("inputs") or (np.abs(flight.times[rows] - times)[~beyond] > SAME_TIME).any():
        return flight.resampled(times)
    return replace(flight[rows], times=times, states=np.where(beyond[:, None], np.nan, flight.states[rows]))


class _Poses(NamedTuple):
    """A flight every `STEP`."""

    times: Array
    values: Array
    """The position, then any rotation matrix, scaled so that its distances are in radians."""
    known: NDArray[np.bool_]
    """False in a gap, where the values are a straight line that must not be matched."""


def _sample_poses(flight: Flight, other: Flight) -> _Poses:
    """With the attitude only if the `other` flight has one too."""
    even = evenly(flight, STEP)
    poses = even.positions
    if flight.has("orientation") and other.has("orientation"):
        poses = np.c_[poses, Rotation.from_quat(even.orientations).as_matrix().reshape(-1, 9) / math.sqrt(2)]
    known = np.searchsorted(find_gaps(flight).ravel(), even.times) % 2 == 0
    return _Poses(even.times, gaussian_filter1d(poses, 1.0, axis=0, mode="nearest"), known)


def _motion(poses: Array) -> tuple[Array, Array, Array]:
    """Position about the middle of the path, velocity, and the RMS of each, none of which idle time changes."""
    velocities = gaussian_filter1d(np.gradient(poses[:, :3], STEP, axis=0), 2.0, axis=0, mode="nearest")
    weights = np.sum(velocities**2, axis=1) + 1e-12
    positions = poses[:, :3] - np.average(poses[:, :3], axis=0, weights=weights)
    sizes = np.sqrt([np.average(np.sum(part**2, axis=1), weights=weights) for part in (positions, velocities)])
    return positions, velocities, np.maximum(sizes, LEAST_MOTION)


def _features(poses: _Poses, target: _Poses) -> tuple[Array, Array]:
    """Of each, at every other row: position and velocity in units of their RMS, then any attitude. NaN in a gap."""
    ours, theirs = _motion(poses.values), _motion(target.values)
    size, speed = np.maximum(ours[2], theirs[2])
    a, b = (
        _halved(np.where(each.known[:, None], np.c_[positions / size, velocities / speed, each.values[:, 3:]], np.nan))
        for (positions, velocities, _), each in ((ours, poses), (theirs, target))
    )
    return a, b


def _opening(features: Array) -> Array:
    """The first part of the manoeuvre, in features that are four `STEP`s apart."""
    speeds = np.nan_to_num(np.linalg.norm(features[:, 3:6], axis=1))
    first = max(int(np.argmax(speeds >= speeds.max() / 3)) - round(OPENING_LEAD_S / (4 * STEP)), 0)
    return features[first : first + round(OPENING_S / (4 * STEP))]


def _rough_matches(poses: _Poses, target: _Poses) -> Array | None:
    """Seconds into the target, for each row of `poses`. None if the best match is no more than chance."""
    a, b = _features(poses, target)
    rows, columns = cheapest_pairs(a, b, WARP_COST, OVERHANG_COST).T
    # Where one waits at its end for the other there is no match, so the warp carries on at an even pace.
    inside = (rows > 0) & (columns > 0) & (rows < len(a) - 1) & (columns < len(b) - 1)
    rows, columns = rows[inside], columns[inside]
    if max(_share_of_motion(a, rows), _share_of_motion(b, columns)) < LEAST_OVERLAP:
        return None
    known = np.isfinite(a[rows, 0] + b[columns, 0])
    if not known.any():
        return None
    rows, columns = rows[known], columns[known]
    if np.var(a[rows] - b[columns], axis=0).sum() >= MOST_UNEXPLAINED * (a[rows].var(0) + b[columns].var(0)).sum():
        return None
    leads = np.full((len(a), 1), np.nan)
    leads[rows, 0] = columns - rows
    places = np.arange(len(poses.times))
    return np.asarray(STEP * (places + 2 * between_rows(bridged(leads), places / 2)[:, 0]))


def _share_of_motion(features: Array, rows: NDArray[np.int64]) -> float:
    changes = np.nansum(np.gradient(features, axis=0) ** 2, axis=1)
    return float(changes[np.unique(rows)].sum() / (changes.sum() + 1e-12))


def _refined(matches: Array, ours: _Poses, target: _Poses) -> Array:
    """Gauss-Newton steps on the warp τ, with d = position − target's position at τ, and each σ from the residuals:

    ∫ (|d − mean d|² / σp² + |d′|² / σv² + |attitude error|² / σa²) / ERROR_MEMORY + τ″² / PACE_WANDER dt.
    """
    poses, target_poses = ours.values, target.values
    target_slopes = np.gradient(target_poses, STEP, axis=0)
    stiffness = ERROR_MEMORY / (PACE_WANDER * STEP**4)
    bends = np.ones(len(matches) - 2)
    matches = gaussian_filter1d(matches - (even := STEP * np.arange(len(matches))), 5.0, mode="nearest") + even
    for _ in range(REFINEMENTS):
        places = matches / STEP
        inside = (ours.known * np.interp(places, np.arange(len(target_poses)), target.known, 0, 0))[:, None] + 1e-9
        errors, slopes = poses - between_rows(target_poses, places), between_rows(target_slopes, places)
        drifts, velocities = errors[:, :3] - np.sum(inside * errors[:, :3], axis=0) / inside.sum(), slopes[:, :3]
        drift_rates = np.diff(drifts, axis=0) / STEP
        on_drift, on_rate, on_attitude = (
            _precision(part, within, least)
            for part, within, least in zip(
                (drifts, drift_rates, errors[:, 3:]),
                (inside, inside[1:] * inside[:-1], inside),
                LEAST_ERRORS,
                strict=True,
            )
        )

        pull = np.sum(on_drift * drifts * velocities, axis=1) + np.sum(on_attitude * errors[:, 3:] * slopes[:, 3:], 1)
        pull -= np.sum(np.diff(on_rate * drift_rates, axis=0, prepend=0, append=0) * velocities, axis=1) / STEP
        pull -= stiffness * np.convolve(np.diff(matches, 2), [1, -2, 1])
        bands = stiffness * np.array([np.convolve(bends, taps) for taps in ([1, 4, 1], [-2, -2, 0], [1, 0, 0])])
        on_speed = on_drift[:, 0] + np.convolve(on_rate[:, 0], [1, 1]) / STEP**2
        # The last term keeps the steps short where nothing moves.
        bands[0] += on_speed * np.sum(velocities**2, axis=1) + np.sum(on_attitude * slopes[:, 3:] ** 2, axis=1) + 1.0
        bands[1, :-1] -= np.sum(on_rate * velocities[1:] * velocities[:-1], axis=1) / STEP**2
        matches = _rising(matches + solveh_banded(bands, pull, lower=True))
    return matches


def _precision(errors: Array, inside: Array, least: float) -> Array:
    """1 / σ² for each row, less for one that is far off, such as a roll flown the other way."""
    squares = np.sum(errors**2, axis=1, keepdims=True)
    variance = np.sum(inside * squares) / inside.sum() / 3 + least**2
    return np.asarray(inside / (variance + squares / 12))


def _rising(matches: Array) -> Array:
    least = SLOWEST_PACE * STEP * np.arange(len(matches))
    rest = matches - least
    return np.asarray(least + (np.maximum.accumulate(rest) + np.minimum.accumulate(rest[::-1])[::-1]) / 2)
