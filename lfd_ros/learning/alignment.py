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

from lfd_ros.arrays import Array, Mask
from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import Flight
from lfd_ros.flights.sampling import SAME_TIME_S, find_gap_steps, usual_step
from lfd_ros.geometry.state import unwrap_quaternions
from lfd_ros.learning.time_warping import dtw_path, halve_rows

ALIGNMENT_STEP_S = 0.04
MAX_FLIGHT_S = 6 * 3600.0
# A flight may last this long, and this many times what its rows cover, if each covers at most this.
MAX_PAUSE_S = 60.0
MAX_SPAN_RATIO = 4.0
MAX_COVERED_STEP_S = 0.5

# Costs of a cell, where unrelated motions cost about 2 for each of position and velocity.
WARP_COST = 0.1
OVERHANG_COST = 1.0
# Less motion than this, in m and m/s, is not magnified into something to match.
MIN_MOTION = 0.5
MIN_OVERLAP_SHARE = 0.7  # A match covers this much of either flight's motion,
MAX_UNEXPLAINED_SHARE = 0.25  # and leaves less than this much of their variance.

PACE_VARIANCE_1_S = 0.02  # How fast a pilot's pace wanders.
ERROR_MEMORY_S = 1.0  # Errors in position, velocity and attitude last about this long.
MIN_ERRORS = (0.02, 0.02, 0.02)  # They are taken to be no less than these, in SI units.
REFINEMENTS = 8
MIN_PACE = 0.02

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
MAX_MISMATCH_SHARE = 0.7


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
    return ours.times, theirs.times[0] + _refine_warp(matches, ours, theirs)


def match_heading(flight: Flight, target: Flight) -> float:
    """The turn about the vertical, in rad anticlockwise, that lays `flight` on `target`. Zero unless it clearly helps.

    The attitude gives the angle where both have one, since a pilot's path drifts more. The path must then fit too.
    """
    ours, theirs = _sample_poses(flight, target), _sample_poses(target, flight)
    a, b = (_opening(halve_rows(features)) for features in _features(ours, theirs))
    oriented = a.shape[1] > 6
    if not oriented and any(_motion(poses.values * [1, 1, 0])[2].max() <= MIN_MOTION for poses in (ours, theirs)):
        return 0.0
    east, north = (EAST, NORTH) if oriented else (EAST[:2], NORTH[:2])
    level, target_level = (each[:, east] + 1j * each[:, north] for each in (a, b))
    deciding = slice(2, None) if oriented else slice(None)

    @cache
    def try_turn(angle: float) -> tuple[float, float]:
        """The mismatch after this turn, and the best turn for the rows that it pairs."""
        turned = level * np.exp(1j * angle)
        a[:, east], a[:, north] = turned.real, turned.imag
        rows, columns = dtw_path(a, b, WARP_COST, OVERHANG_COST).T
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
    return angle if mismatch < (1.0 if oriented else MAX_MISMATCH_SHARE) * try_turn(0.0)[0] else 0.0


def find_gaps(flight: Flight) -> Array:
    """The times, (gaps, 2), of the last position before each gap in the positions and of the first after it."""
    known = flight.times[np.isfinite(flight.positions).all(axis=1)]
    before = np.flatnonzero(find_gap_steps(known))
    return np.asarray(np.c_[known[before], known[before + 1]])


def is_sparse(flight: Flight) -> bool:
    """Whether its positions cover so little of its time that working along that would be out of proportion."""
    known = flight.times[np.isfinite(flight.positions).all(axis=1)]
    covered = len(known) * min(usual_step(known), MAX_COVERED_STEP_S)
    return len(known) > 1 and bool(known[-1] - known[0] > MAX_PAUSE_S + MAX_SPAN_RATIO * covered)


def describe_sparseness(flight: Flight) -> str:
    """The rest of a sentence about a flight that `is_sparse`."""
    known = flight.times[np.isfinite(flight.positions).all(axis=1)] - flight.times[0]
    row = int(np.diff(known).argmax())
    return f"has no positions for most of its time, as from {known[row]:.1f} to {known[row + 1]:.1f} s"


def resample_evenly(flight: Flight, step: float) -> Flight:
    """The flight every `step` seconds while its position is known, with straight lines across gaps in its pose."""
    flight.require("position", purpose="alignment in time")
    known = flight.times[np.isfinite(flight.positions).all(axis=1)]
    if (duration := known[-1] - known[0]) > MAX_FLIGHT_S:
        raise LfdError(f"{flight.name} lasts {duration:g} s, over the limit of {MAX_FLIGHT_S:g} s. Is t in seconds?")
    if is_sparse(flight):
        raise LfdError(f"{flight.name} {describe_sparseness(flight)}")
    even = _resample(flight, known[0] + step * np.arange(max(round(duration / step), 2) + 1))
    even.positions[:] = bridge_gaps(even.positions)
    if even.has("orientation"):
        seen = np.isfinite(even.orientations).all(axis=1)
        even.orientations[seen] = unwrap_quaternions(even.orientations[seen])
        even.orientations[:] = unwrap_quaternions(bridge_gaps(even.orientations))
    return even


def bridge_gaps(values: Array) -> Array:
    """Evenly spaced rows, with straight lines across those that are NaN, and the ends held."""
    known = np.flatnonzero(np.isfinite(values).all(axis=1))
    return interpolate_rows(values[known], np.interp(np.arange(len(values)), known, np.arange(len(known))))


def interpolate_rows(values: Array, places: Array) -> Array:
    """`values` at fractional rows, with the ends held."""
    return np.column_stack([np.interp(places, np.arange(len(values)), column) for column in values.T])


def _resample(flight: Flight, times: Array) -> Flight:
    """`flight.resampled`, without the cost of interpolating a path that already has a row at each of `times`."""
    rows = np.minimum(np.searchsorted(flight.times, times - SAME_TIME_S), len(flight) - 1)
    beyond = times > flight.times[-1] + SAME_TIME_S
    if flight.has("inputs") or (np.abs(flight.times[rows] - times)[~beyond] > SAME_TIME_S).any():
        return flight.resampled(times)
    return replace(flight[rows], times=times, states=np.where(beyond[:, None], np.nan, flight.states[rows]))


class _Poses(NamedTuple):
    """A flight every `ALIGNMENT_STEP_S`."""

    times: Array
    values: Array
    """The position, then any rotation matrix, scaled so that its distances are in radians."""
    known: Mask
    """False in a gap, where the values are a straight line that must not be matched."""


def _sample_poses(flight: Flight, other: Flight) -> _Poses:
    """With the attitude only if the `other` flight has one too."""
    even = resample_evenly(flight, ALIGNMENT_STEP_S)
    poses = even.positions
    if flight.has("orientation") and other.has("orientation"):
        poses = np.c_[poses, Rotation.from_quat(even.orientations).as_matrix().reshape(-1, 9) / math.sqrt(2)]
    known = np.searchsorted(find_gaps(flight).ravel(), even.times) % 2 == 0
    return _Poses(even.times, gaussian_filter1d(poses, 1.0, axis=0, mode="nearest"), known)


def _motion(poses: Array) -> tuple[Array, Array, Array]:
    """Position about the middle of the path, velocity, and the RMS of each, none of which idle time changes."""
    velocities = gaussian_filter1d(np.gradient(poses[:, :3], ALIGNMENT_STEP_S, axis=0), 2.0, axis=0, mode="nearest")
    weights = np.sum(velocities**2, axis=1) + 1e-12
    positions = poses[:, :3] - np.average(poses[:, :3], axis=0, weights=weights)
    sizes = np.sqrt([np.average(np.sum(part**2, axis=1), weights=weights) for part in (positions, velocities)])
    return positions, velocities, np.maximum(sizes, MIN_MOTION)


def _features(poses: _Poses, target: _Poses) -> tuple[Array, Array]:
    """Of each, at every other row: position and velocity in units of their RMS, then any attitude. NaN in a gap."""
    ours, theirs = _motion(poses.values), _motion(target.values)
    size, speed = np.maximum(ours[2], theirs[2])
    a, b = (
        halve_rows(
            np.where(each.known[:, None], np.c_[positions / size, velocities / speed, each.values[:, 3:]], np.nan)
        )
        for (positions, velocities, _), each in ((ours, poses), (theirs, target))
    )
    return a, b


def _opening(features: Array) -> Array:
    """The first part of the manoeuvre, in features that are four `ALIGNMENT_STEP_S`s apart."""
    speeds = np.nan_to_num(np.linalg.norm(features[:, 3:6], axis=1))
    first = max(int(np.argmax(speeds >= speeds.max() / 3)) - round(OPENING_LEAD_S / (4 * ALIGNMENT_STEP_S)), 0)
    return features[first : first + round(OPENING_S / (4 * ALIGNMENT_STEP_S))]


def _rough_matches(poses: _Poses, target: _Poses) -> Array | None:
    """Seconds into the target, for each row of `poses`. None if the best match is no more than chance."""
    a, b = _features(poses, target)
    rows, columns = dtw_path(a, b, WARP_COST, OVERHANG_COST).T
    # Where one waits at its end for the other there is no match, so the warp carries on at an even pace.
    inside = (rows > 0) & (columns > 0) & (rows < len(a) - 1) & (columns < len(b) - 1)
    rows, columns = rows[inside], columns[inside]
    if max(_share_of_motion(a, rows), _share_of_motion(b, columns)) < MIN_OVERLAP_SHARE:
        return None
    known = np.isfinite(a[rows, 0] + b[columns, 0])
    if not known.any():
        return None
    rows, columns = rows[known], columns[known]
    if np.var(a[rows] - b[columns], axis=0).sum() >= MAX_UNEXPLAINED_SHARE * (a[rows].var(0) + b[columns].var(0)).sum():
        return None
    leads = np.full((len(a), 1), np.nan)
    leads[rows, 0] = columns - rows
    places = np.arange(len(poses.times))
    return np.asarray(ALIGNMENT_STEP_S * (places + 2 * interpolate_rows(bridge_gaps(leads), places / 2)[:, 0]))


def _share_of_motion(features: Array, rows: NDArray[np.int64]) -> float:
    changes = np.nansum(np.gradient(features, axis=0) ** 2, axis=1)
    return float(changes[np.unique(rows)].sum() / (changes.sum() + 1e-12))


def _refine_warp(matches: Array, ours: _Poses, target: _Poses) -> Array:
    """Gauss-Newton steps on the warp τ, with d = position − target's position at τ, and each σ from the residuals:

    ∫ (|d − mean d|² / σp² + |d′|² / σv² + |attitude error|² / σa²) / ERROR_MEMORY_S + τ″² / PACE_VARIANCE_1_S dt.
    """
    poses, target_poses = ours.values, target.values
    target_slopes = np.gradient(target_poses, ALIGNMENT_STEP_S, axis=0)
    stiffness = ERROR_MEMORY_S / (PACE_VARIANCE_1_S * ALIGNMENT_STEP_S**4)
    bends = np.ones(len(matches) - 2)
    matches = (
        gaussian_filter1d(matches - (even := ALIGNMENT_STEP_S * np.arange(len(matches))), 5.0, mode="nearest") + even
    )
    for _ in range(REFINEMENTS):
        places = matches / ALIGNMENT_STEP_S
        inside = (ours.known * np.interp(places, np.arange(len(target_poses)), target.known, 0, 0))[:, None] + 1e-9
        errors, slopes = poses - interpolate_rows(target_poses, places), interpolate_rows(target_slopes, places)
        drifts, velocities = errors[:, :3] - np.sum(inside * errors[:, :3], axis=0) / inside.sum(), slopes[:, :3]
        drift_rates = np.diff(drifts, axis=0) / ALIGNMENT_STEP_S
        on_drift, on_rate, on_attitude = (
            _precision(part, within, least)
            for part, within, least in zip(
                (drifts, drift_rates, errors[:, 3:]),
                (inside, inside[1:] * inside[:-1], inside),
                MIN_ERRORS,
                strict=True,
            )
        )

        pull = np.sum(on_drift * drifts * velocities, axis=1) + np.sum(on_attitude * errors[:, 3:] * slopes[:, 3:], 1)
        pull -= (
            np.sum(np.diff(on_rate * drift_rates, axis=0, prepend=0, append=0) * velocities, axis=1) / ALIGNMENT_STEP_S
        )
        pull -= stiffness * np.convolve(np.diff(matches, 2), [1, -2, 1])
        bands = stiffness * np.array([np.convolve(bends, taps) for taps in ([1, 4, 1], [-2, -2, 0], [1, 0, 0])])
        on_speed = on_drift[:, 0] + np.convolve(on_rate[:, 0], [1, 1]) / ALIGNMENT_STEP_S**2
        # The last term keeps the steps short where nothing moves.
        bands[0] += on_speed * np.sum(velocities**2, axis=1) + np.sum(on_attitude * slopes[:, 3:] ** 2, axis=1) + 1.0
        bands[1, :-1] -= np.sum(on_rate * velocities[1:] * velocities[:-1], axis=1) / ALIGNMENT_STEP_S**2
        matches = _make_rising(matches + solveh_banded(bands, pull, lower=True))
    return matches


def _precision(errors: Array, inside: Array, least: float) -> Array:
    """1 / σ² for each row, less for one that is far off, such as a roll flown the other way."""
    squares = np.sum(errors**2, axis=1, keepdims=True)
    variance = np.sum(inside * squares) / inside.sum() / 3 + least**2
    return np.asarray(inside / (variance + squares / 12))


def _make_rising(matches: Array) -> Array:
    least = MIN_PACE * ALIGNMENT_STEP_S * np.arange(len(matches))
    rest = matches - least
    return np.asarray(least + (np.maximum.accumulate(rest) + np.minimum.accumulate(rest[::-1])[::-1]) / 2)
