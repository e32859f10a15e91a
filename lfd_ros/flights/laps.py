"""One flight with repeated laps, as a demonstration for each lap."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import Flight
from lfd_ros.flights.jumps import stitch_path
from lfd_ros.flights.sampling import usual_step

SAMPLE_PERIOD_S = 0.05
START_LINES_TRIED = 60
OUTLINE_POINTS = 32
START_RADIUS_SHARE = 0.6  # A lap passes this near the start line's middle, as a share of the path's RMS size.
MAX_DISTANCE_SHARE = 0.4  # It stays this near the median lap.
MIN_CROSSING_COSINE = 0.7  # It crosses the start line within 45°.
PACE_RANGE = (0.6, 1.6)  # It takes between these shares of the median time.
MIN_SIZE_M = 0.15  # A smaller path is the wandering of a hover.
MIN_LAP_S = 1.0
MOVING_SHARE = 0.3  # Of the top speed. A start line lies where it flies faster,
HOVER_SHARE = 0.1  # or where it leaves a hover, which is slower than this.


def laps(flight: Flight) -> list[Flight]:
    """The laps that are alike, each from one crossing of a start line to the next. The line is put to give the most."""
    flight.require("position", purpose="splitting it into laps")
    path = stitch_path(flight)
    path = path[np.isfinite(np.c_[path.positions, path.velocities]).all(axis=1)]
    path = path[:: max(round(SAMPLE_PERIOD_S / (usual_step(path.times) or SAMPLE_PERIOD_S)), 1)]
    best = np.empty((0, 2))
    if len(path) > OUTLINE_POINTS:
        speeds = np.linalg.norm(path.velocities, axis=1)
        moving = np.flatnonzero(speeds > MOVING_SHARE * (top := np.quantile(speeds, 0.95)))
        if len(moving) and (size := _size(path.positions[moving])) > MIN_SIZE_M:
            # The first lap begins as it leaves its hover, and the last may stop just short of its crossing.
            first = moving[0] - _count_slowing(speeds[moving[0] :: -1], HOVER_SHARE * top)
            last = moving[-1] + _count_slowing(speeds[moving[-1] :], HOVER_SHARE * top)
            stop = last if moving[-1] < len(path) - 1 else None
            gates = [first, *moving[np.linspace(0, len(moving) - 1, START_LINES_TRIED).astype(int)]]
            # Of the gates that give as many laps, the earliest starts them where the pilot did.
            best = max((_keep_alike(path, _find_crossings(path, gate, size, stop)) for gate in gates), key=len)
    if len(best) < 2:
        raise LfdError(f"{flight.name} has no two laps that are alike. Choose each demonstration with --from and --to.")
    return [
        replace(flight[(flight.times >= start) & (flight.times < end)], name=f"{flight.name} lap {number}")
        for number, (start, end) in enumerate(best, start=1)
    ]


def _count_slowing(speeds: Array, least: float) -> int:
    """For how many steps `speeds` fall, and stay over `least`."""
    return int(np.argmin(np.r_[(np.diff(speeds) < 0) & (speeds[1:] > least), False]))


def _find_crossings(path: Flight, gate: int, size: float, stop: int | None) -> Array:
    """The times at which the path crosses, forwards, the plane that it is square to at the row `gate`.

    The row `stop` counts too, if it is near.
    """
    forward = path.velocities[gate] / np.linalg.norm(path.velocities[gate])
    offsets = path.positions - path.positions[gate]
    ahead = offsets @ forward
    rows = np.flatnonzero((np.r_[-1.0, ahead[:-1]] < 0) & (ahead >= 0))
    near = np.linalg.norm(offsets[rows], axis=1) < START_RADIUS_SHARE * size
    aligned = path.velocities[rows] @ forward > MIN_CROSSING_COSINE * np.linalg.norm(path.velocities[rows], axis=1)
    times = path.times[rows[near & aligned]]
    if stop is not None and np.linalg.norm(offsets[stop]) < size:
        times = np.append(times, path.times[stop])
    return np.asarray(times[np.diff(times, prepend=-np.inf) > MIN_LAP_S])


def _keep_alike(path: Flight, passes: Array) -> Array:
    """The start and the end of each lap that is like the median one, (laps, 2)."""
    spans = np.c_[passes[:-1], passes[1:]]
    if len(spans) < 2:
        return np.empty((0, 2))
    travelled = np.r_[0.0, np.cumsum(np.linalg.norm(np.diff(path.positions, axis=0), axis=1))]
    at_passes = np.asarray(np.interp(passes, path.times, travelled))
    marks = np.linspace(at_passes[:-1], at_passes[1:], OUTLINE_POINTS, axis=1)
    outlines = np.stack([np.interp(marks, travelled, axis) for axis in path.positions.T], axis=-1)
    median = np.median(outlines, axis=0)
    distances = np.sqrt(((outlines - median) ** 2).sum(axis=2).mean(axis=1))
    paces = np.diff(passes) / np.median(np.diff(passes))
    return np.asarray(
        spans[(distances < MAX_DISTANCE_SHARE * _size(median)) & (paces > PACE_RANGE[0]) & (paces < PACE_RANGE[1])]
    )


def _size(points: Array) -> float:
    return float(np.sqrt(points.var(axis=0).sum()))
