"""Gaps in a take's positions. A short one is bridged, and a long one needs another take that flew that stretch."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.polynomial import polynomial

from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import Flight
from lfd_ros.flights.sampling import usual_step
from lfd_ros.geometry.state import POSITION
from lfd_ros.learning.alignment import bridge_gaps, find_gaps, resample_evenly
from lfd_ros.learning.trajectory.completion import PATH_STEP_S, path_from_poses
from lfd_ros.learning.trajectory.takes import Take

# A gap is short up to this time, or up to this many steps of a slow log, which is what an estimator's reset leaves.
MAX_BRIDGE_S = 0.8
MAX_BRIDGE_STEPS = 6.5
# Nor may the vehicle turn so far in it that the way round is in doubt.
MAX_BRIDGE_TURN_RAD = 2.5
# The bridge is a polynomial of this degree, fitted on each side to half the gap's length and at least so many rows.
BRIDGE_DEGREE = 4
MIN_SUPPORT_ROWS = 3


def bridge_short_gaps(flight: Flight) -> Flight:
    """The poses of `flight`, with positions in its short gaps. Any gap that is left is a dropout."""
    known = flight[np.flatnonzero(np.isfinite(flight.positions).all(axis=1))]
    step = usual_step(known.times)
    bridges = []
    for start, end in find_gaps(flight):
        length, after = end - start, int(np.searchsorted(known.times, end))
        support = max(round(length / 2 / step), MIN_SUPPORT_ROWS)
        near = known[max(after - support, 0) : after + support]
        turn = length * np.nan_to_num(np.linalg.norm(near.rates, axis=1)).max()
        if length <= max(MAX_BRIDGE_S, MAX_BRIDGE_STEPS * step) and turn <= MAX_BRIDGE_TURN_RAD:
            times = np.linspace(start, end, math.ceil(length / step) + 1)[1:-1]
            curve = polynomial.polyfit(near.times - start, near.positions, min(BRIDGE_DEGREE, len(near) - 2))
            bridges.append(path_from_poses(times, polynomial.polyval(times - start, curve).T, None))
    # The first row stays even if it has no position, since messages count time from it.
    parts = (flight[:1], known, *bridges)
    times, rows = np.unique(np.concatenate([part.times for part in parts]), return_index=True)
    poses = path_from_poses(times, np.concatenate([part.positions for part in parts])[rows], None, flight.name)
    poses.orientations[:] = np.concatenate([part.orientations for part in parts])[rows]
    return poses


def patch_dropouts(flight: Flight, others: Iterable[Flight]) -> Flight:
    """`flight` every `PATH_STEP_S`. In a dropout it follows the first of `others` that flew there, or a line."""
    path = resample_evenly(flight, PATH_STEP_S)
    if not len(find_gaps(flight)):
        return path
    states = flight.resampled(path.times).states[:, :7]
    for other in others:
        theirs = Take.along(other, replace(path, states=np.c_[states, path.states[:, 7:]])).states[:, :7]
        missing = np.isnan(states[:, 0])
        if np.isfinite(offsets := states[:, POSITION] - theirs[:, :3]).any():
            states[missing, POSITION] = (theirs[:, :3] + bridge_gaps(offsets))[missing]
            states[missing, 3:] = theirs[missing, 3:]
    return resample_evenly(replace(path, states=np.c_[states, path.states[:, 7:]]), PATH_STEP_S)


def require_cover(takes: Iterable[Take], rows: slice) -> None:
    """Raise if any of these rows of the takes' path lies in a dropout of one take, and no other flew it."""
    takes = list(takes)
    unseen = ~np.any([take.flown[rows] for take in takes], axis=0)
    for take in takes:
        times = take.times[rows][unseen]
        for start, end in find_gaps(take.flight):
            if np.any((times > start) & (times < end)):
                raise LfdError(
                    f"{describe_dropout(take.flight, start, end)}, and no other take covers that stretch. "
                    "Add a take, or keep one side of the gap with --from or --to"
                )


def describe_dropout(flight: Flight, start: float, end: float) -> str:
    """With its times in seconds after the flight's first row."""
    return (
        f"{flight.name} has a gap in its positions from {start - flight.times[0]:.1f} to {end - flight.times[0]:.1f} s"
    )
