"""A smooth path through the times, positions and any orientations that a user supplies."""

from itertools import pairwise, product

import numpy as np
from scipy.interpolate import BSpline, CubicSpline, PchipInterpolator, make_interp_spline

from lfd_ros.arrays import Array
from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import Flight
from lfd_ros.flights.sampling import usual_step
from lfd_ros.geometry.state import GRAVITY_M_S2, ORIENTATION, unwrap_quaternions
from lfd_ros.learning.trajectory.completion import path_from_poses, path_times

WAYPOINT_SPACING_S = 0.4  # Points this far apart are waypoints: they do not say how fast the path starts or ends.
MAX_SPARED_STEP_S = 0.11
GENTLE_ACCELERATION_M_S2 = GRAVITY_M_S2 / 2  # An end at rest is preferred if its peak acceleration is below this,
MAX_ACCELERATION_RATIO = 1.5  # or within this ratio of a free end's.

AT_REST = [(1, np.zeros(3)), (2, np.zeros(3))]
FREE = [(3, np.zeros(3)), (4, np.zeros(3))]


def path_through(supplied: Flight) -> Flight:
    """The path of least jerk, from time zero. Between two waypoints at one place, it waits there."""
    _require_every_waypoint(supplied)
    points = supplied[np.flatnonzero(np.isfinite(supplied.positions).all(axis=1))]
    at, times = points.times - points.times[0], path_times(points.duration)
    waits = np.flatnonzero((np.diff(at) >= WAYPOINT_SPACING_S) & ~np.diff(points.positions, axis=0).any(axis=1))
    positions = np.empty((len(times), 3))
    for first, last in pairwise(np.unique(np.r_[0, waits, waits + 1, len(at) - 1])):
        leg, rows = slice(first, last + 1), times >= at[first]
        if last < len(at) - 1:
            rows &= times <= at[last]
        positions[rows] = _leg(at[leg], points.positions[leg], first > 0, last < len(at) - 1)(times[rows])
    return path_from_poses(times, positions, _orientations(supplied, points.times[0] + times), supplied.name)


def _require_every_waypoint(supplied: Flight) -> None:
    """A dense path can spare a row, but a waypoint that is left out changes the route."""
    if usual_step(supplied.times) < MAX_SPARED_STEP_S:
        return
    if supplied.damage:
        raise LfdError(f"{supplied.damage[0].place or supplied.name}: every waypoint must be whole, and this is not")
    if (empty := np.isnan(supplied.states[:, : ORIENTATION.stop]).all(axis=1)).any():
        raise LfdError(f"{supplied.name}: the waypoint at t = {supplied.times[empty.argmax()]:g} s has no position")


def _leg(times: Array, positions: Array, from_rest: bool, to_rest: bool) -> BSpline:
    """A quintic spline, at rest at each end where it must be, or may be without a jolt."""
    choices = [
        [AT_REST] if must or len(times) == 2 else [AT_REST, FREE] if step >= WAYPOINT_SPACING_S else [FREE]
        for must, step in zip((from_rest, to_rest), np.diff(times)[[0, -1]], strict=True)
    ]
    splines = [make_interp_spline(times, positions, 5, bc_type=ends) for ends in product(*choices)]
    samples = np.linspace(times[0], times[-1], 10 * len(times))
    peaks = [np.linalg.norm(spline(samples, 2), axis=1).max() for spline in splines]
    return next(
        spline
        for spline, peak in zip(splines, peaks, strict=True)
        if peak <= max(GENTLE_ACCELERATION_M_S2, MAX_ACCELERATION_RATIO * min(peaks))
    )


def _orientations(supplied: Flight, times: Array) -> Array | None:
    if not supplied.has("orientation"):
        return None
    given = supplied[np.flatnonzero(np.isfinite(supplied.orientations).all(axis=1))]
    if len(given) == 1:
        return np.tile(given.orientations, (len(times), 1))
    # Between waypoints a spline would swing past them.
    curve = PchipInterpolator if np.diff(given.times).max() >= WAYPOINT_SPACING_S else CubicSpline
    return np.asarray(curve(given.times, unwrap_quaternions(given.orientations))(np.clip(times, *given.times[[0, -1]])))
