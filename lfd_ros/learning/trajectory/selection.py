"""Which flights count, and which part of them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from lfd_ros.arrays import Array
from lfd_ros.flights.flight import Flight
from lfd_ros.geometry.quaternion import to_world
from lfd_ros.geometry.state import body_rates
from lfd_ros.learning.alignment import between_rows, evenly
from lfd_ros.learning.scoring import rms
from lfd_ros.learning.trajectory.completion import STEP, derivative, grid, posed
from lfd_ros.learning.trajectory.takes import Take

# A vehicle that a person holds in a hover stays within this speed, in m/s, turn rate, in rad/s, and tilt, in rad.
HOVER_SPEED = 0.6
HOVER_RATE = 0.6
HOVER_TILT = 0.3
# So does one below this share of the manoeuvre's peak speed, up to a speed in m/s.
IDLE_SHARE = 0.25
FASTEST_IDLE = 1.5
# Rows that are kept before the first motion and after the last.
IDLE_KEPT = 50

# A take is unlike the others at this many times their usual error, unless that is a small share of the path's
# size, or small in m or rad.
UNLIKE = 3.0
SMALL_SHARE = 0.25
SMALL_DISTANCE = 0.05
SMALL_TURN = 0.5
# Two flights are of different manoeuvres if their shapes differ by this share of their size, and by this much in m.
DIFFERENT_SHARE = 0.7
DIFFERENT_DISTANCE = 1.2
# A flight follows a path if its velocity is off by less than this share of the path's, plus this much in m/s.
FOLLOWING_SHARE = 0.3
FOLLOWING_SPEED = 0.2


def most_typical(flights: Sequence[Flight]) -> Flight:
    """As a path, the flight whose shape is nearest to the median of all. One with an orientation is preferred."""
    paths = [evenly(flight, STEP) for flight in flights]
    outlines = np.array([_outline(path) for path in paths])
    distances = [rms(outline - np.median(outlines, axis=0)) for outline in outlines]
    best = paths[np.lexsort((distances, [not path.has("orientation") for path in paths]))[0]]
    times = grid(best.duration - STEP)
    orientations = best.orientations[: len(times)] if best.has("orientation") else None
    return posed(times, best.positions[: len(times)], orientations)


def unlike(takes: Sequence[Take], path: Flight) -> dict[int, str]:
    """By index, why a take along the most typical `path` should be left out."""
    motion = _speeds(path) ** 2 + 1e-12
    shares = [np.average(take.flown, weights=motion) for take in takes]
    reasons = {
        index: f"it holds only {share:.0%} of the manoeuvre" for index, share in enumerate(shares) if share < 0.6
    }
    shapes = {index: _centred(take.positions(path), motion) for index, take in enumerate(takes) if index not in reasons}

    # An even split between two manoeuvres has no odd one out, so first the path itself is the standard.
    typical = _centred(path.positions, motion)
    size = _weighted_rms(typical, motion)
    for index, shape in shapes.items():
        if (distance := _weighted_rms(shape - typical, motion)) > max(DIFFERENT_SHARE * size, DIFFERENT_DISTANCE):
            reasons[index] = f"its shape is {distance:.2g} m RMS from that of the most typical one"

    rest = [index for index in shapes if index not in reasons]
    common = np.median([shapes[index] for index in rest], axis=0)
    distances = np.array([_weighted_rms(shapes[index] - common, motion) for index in rest])
    turns = np.nan_to_num([rms(takes[index].turns(path.orientations)[:, None]) for index in rest])
    for index, distance, turn in zip(rest, distances, turns, strict=True):
        if distance > _usual_limit(distances, max(SMALL_SHARE * size, SMALL_DISTANCE)):
            reasons[index] = f"its shape is {distance:.2g} m RMS from that of the others"
        # A roll flown the other way does not count against a path that is otherwise the same.
        elif turn > _usual_limit(turns, SMALL_TURN) and (distance > SMALL_SHARE * size or turn > np.pi / 2):
            reasons[index] = f"its attitude is {np.degrees(turn):.0f}° RMS from that of the others"
    return reasons


def follows(take: Take, path: Flight) -> bool:
    """Whether the take flew a completed `path` at its pace and in its attitude, wherever it was placed."""
    if take.flown.sum() < IDLE_KEPT or not take.flight.has("velocity"):
        return False
    miss = rms(take.states[:, 7:10] - path.velocities)
    turn = rms(take.turns(path.orientations)[:, None])
    return miss < FOLLOWING_SHARE * rms(path.velocities[take.flown]) + FOLLOWING_SPEED and not turn > SMALL_TURN


def without_idle_ends(path: Flight) -> Flight:
    """`path` from just before it first moves to just after it last does. One that never moves is a hover, and whole."""
    moving = np.flatnonzero(~_hovering(path))
    if not len(moving):
        return path
    # A slow manoeuvre is mostly below a hover's speed, so anything near its own peak counts as well.
    speeds = _speeds(path)
    moving = np.r_[moving, np.flatnonzero(speeds > 2 * IDLE_SHARE * speeds.max())]
    first, last = max(moving.min() - IDLE_KEPT, 0) // 2 * 2, (moving.max() + IDLE_KEPT) // 2 * 2
    part = path[first : last + 1]
    return posed(part.times - part.times[0], part.positions, part.orientations if path.has("orientation") else None)


def ends_in_hover(path: Flight) -> tuple[bool, bool]:
    """At its start, and at its end."""
    hovering = _hovering(path)
    return bool(hovering[0]), bool(hovering[-1])


def _hovering(path: Flight) -> NDArray[np.bool_]:
    speeds = _speeds(path)
    hovering = speeds < np.clip(IDLE_SHARE * speeds.max(), HOVER_SPEED, FASTEST_IDLE)
    if path.has("orientation"):
        rates = body_rates(path.orientations, derivative(path.orientations))
        hovering &= np.linalg.norm(_steady(rates), axis=1) < HOVER_RATE
        hovering &= to_world(path.orientations.T, (0.0, 0.0, 1.0))[2] > np.cos(HOVER_TILT)
    return np.asarray(hovering)


def _speeds(path: Flight) -> Array:
    return np.asarray(np.linalg.norm(_steady(derivative(path.positions)), axis=1))


def _steady(values: Array) -> Array:
    return np.asarray(gaussian_filter1d(values, 0.2 / STEP, axis=0, mode="reflect"))


def _outline(path: Flight, count: int = 100) -> Array:
    """Points about the path's middle, spaced by the integral of speed squared, which hardly counts idle time."""
    progress = np.cumsum(_speeds(path) ** 2 + 1e-12)
    points = between_rows(
        path.positions,
        np.interp(np.linspace(0.02, 0.98, count) * progress[-1], progress, path.times - path.times[0]) / STEP,
    )
    return np.asarray(points - points.mean(axis=0))


def _centred(positions: Array, weights: Array) -> Array:
    return np.asarray(positions - np.average(positions, axis=0, weights=weights))


def _weighted_rms(vectors: Array, weights: Array) -> float:
    return float(np.sqrt(np.average(np.sum(vectors**2, axis=1), weights=weights)))


def _usual_limit(errors: Array, small: float) -> float:
    """The least error is the standard's own, so it says nothing of the usual one."""
    others = np.sort(errors)[1:]
    return max(UNLIKE * float(others[(len(others) - 1) // 2]), small) if len(others) > 1 else np.inf
