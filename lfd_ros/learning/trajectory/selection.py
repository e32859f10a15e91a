"""Which flights count, and which part of them."""

from collections.abc import Mapping

import numpy as np
from scipy.ndimage import gaussian_filter1d

from lfd_ros.arrays import Array, Mask, rms
from lfd_ros.flights.flight import Flight
from lfd_ros.geometry.quaternion import attitude_error, rotation_angle
from lfd_ros.geometry.state import ORIENTATION, VELOCITY, body_rates, tilt_cosine, unwrap_quaternions
from lfd_ros.learning.alignment import find_gaps, interpolate_rows, resample_evenly
from lfd_ros.learning.trajectory.completion import PATH_STEP_S, path_from_poses, smooth_derivative
from lfd_ros.learning.trajectory.takes import Take

HOVER_SPEED_M_S = 0.6  # A vehicle that a person holds in a hover stays within these three.
HOVER_RATE_RAD_S = 0.6
HOVER_TILT_RAD = 0.3
IDLE_SHARE = 0.25  # A vehicle is also idle below this share of the manoeuvre's peak speed,
MAX_IDLE_SPEED_M_S = 1.5  # up to this speed.
# Rows that are kept before the first motion and after the last.
IDLE_ROWS_KEPT = 50
# A take that is all hover keeps within this RMS distance of its middle, and within this angle of its first attitude.
HOVER_RADIUS_M = 0.8
HOVER_TURN_RAD = 0.7
# Among hovers, one may wander this many times as far.
HOVER_MARGIN = 1.5
# A take with other laps differs in length by at least this many times the path's RMS radius, and by this much.
HALF_LAP_RADII = 3.0
MIN_LAP_M = 3.0
# A take holds at least this share of the manoeuvre's motion.
MIN_MOTION_SHARE = 0.6

# A take is unlike the others at this many times their usual error, unless that is within these three.
OUTLIER_RATIO = 3.0
SMALL_SHARE = 0.25  # Of the path's size.
SMALL_DISTANCE_M = 0.05
SMALL_TURN_RAD = 0.5
DIFFERENT_SHARE = 0.7  # Two flights are of different manoeuvres if their shapes differ by this share of their size,
DIFFERENT_DISTANCE_M = 1.2  # and by this distance.
# So they are if one turns about some axis this many times as far as the other, and this much besides.
DIFFERENT_TURN_RATIO = 2.0
DIFFERENT_TURN_RAD = 3.0
FOLLOWING_SHARE = 0.3  # A flight follows a path if its velocity is off by less than this share of the path's,
FOLLOWING_SPEED_M_S = 0.2  # plus this.


def rank_by_typicality(flights: Mapping[int, Flight], any_heading: bool = False) -> list[int]:
    """The keys, first that of the flight whose shape is nearest to the median of all.

    One with an orientation is preferred. Of two that are as near, the first has more ends in a hover, or fewer gaps.
    """
    paths = [resample_evenly(flight, PATH_STEP_S) for flight in flights.values()]
    outlines = np.array([_outline(path) for path in paths])
    if any_heading:
        outlines = np.stack([np.linalg.norm(outlines[..., :2], axis=2), outlines[..., 2]], axis=2)
    distances = [round(rms(outline - np.median(outlines, axis=0)), 6) for outline in outlines]
    ranks = {
        index: (
            not path.has("orientation"),
            distance,
            (-sum(ends_in_hover(path)), len(find_gaps(flight))) if distances.count(distance) > 1 else (),
        )
        for (index, flight), path, distance in zip(flights.items(), paths, distances, strict=True)
    }
    return sorted(ranks, key=ranks.__getitem__)


def find_outliers(takes: Mapping[int, Take], path: Flight) -> dict[int, str]:
    """By key, why a take along the most typical `path` should be left out."""
    if is_hover(path):
        # Its wandering is no shape to compare with. The test for the others is wider, so that none is on the edge.
        paths = {index: resample_evenly(take.flight, PATH_STEP_S) for index, take in takes.items()}
        moving = [index for index, own in paths.items() if not is_hover(own, HOVER_MARGIN * HOVER_RADIUS_M)]
        return dict.fromkeys(moving, "it moves, and the most typical one is a hover")
    motion = _speeds(path) ** 2 + 1e-12
    typical = _centre(path.positions, motion)
    size = _weighted_rms(typical, motion)
    reasons = {index: reason for index, take in takes.items() if (reason := _compare_extent(take, path, size))}
    shapes = {index: _centre(take.positions(path), motion) for index, take in takes.items() if index not in reasons}

    # An even split between two manoeuvres has no odd one out, so first the path itself is the standard.
    for index, shape in shapes.items():
        if (distance := _weighted_rms(shape - typical, motion)) > max(DIFFERENT_SHARE * size, DIFFERENT_DISTANCE_M):
            reasons[index] = f"its shape is {distance:.2g} m RMS from that of the most typical one"
        elif _moves_otherwise(shape, path):
            reasons[index] = "it moves quite differently from the most typical one"
        elif axis := _compare_turning(takes[index], path):
            reasons[index] = f"it turns quite differently in {axis} from the most typical one"

    rest = [index for index in shapes if index not in reasons]
    common = np.median([shapes[index] for index in rest], axis=0)
    distances = np.array([_weighted_rms(shapes[index] - common, motion) for index in rest])
    turns = np.nan_to_num([rms(takes[index].turns(path.orientations)[:, None]) for index in rest])
    for index, distance, turn in zip(rest, distances, turns, strict=True):
        if distance > _usual_limit(distances, max(SMALL_SHARE * size, SMALL_DISTANCE_M)):
            reasons[index] = f"its shape is {distance:.2g} m RMS from that of the others"
        # A roll flown the other way does not count against a path that is otherwise the same.
        elif turn > _usual_limit(turns, SMALL_TURN_RAD) and (distance > SMALL_SHARE * size or turn > np.pi / 2):
            reasons[index] = f"its attitude is {np.degrees(turn):.0f}° RMS from that of the others"
    return reasons


def _compare_extent(take: Take, path: Flight, size: float) -> str | None:
    """How the take holds less of the manoeuvre than the path does, or more. `size` is the path's RMS radius, in m."""
    first, last = np.flatnonzero(take.flown)[[0, -1]] if take.flown.any() else (0, 0)
    speeds = _speeds(path)
    motion = speeds**2 + 1e-12
    if (share := motion[first : last + 1].sum() / motion.sum()) < MIN_MOTION_SHARE:
        return f"it holds only {share:.0%} of the manoeuvre"

    # With a lap more or less, one of the two waits at an end while the other flies on.
    even = resample_evenly(take.flight, PATH_STEP_S)
    own_speeds = _speeds(even)
    paces = np.c_[np.interp(take.times, even.times, own_speeds), speeds][first : last + 1] / speeds.max()
    ends = (paces, paces[::-1], paces[:, ::-1], paces[::-1, ::-1])
    farther = PATH_STEP_S * (own_speeds.sum() - speeds.sum())
    if abs(farther) > max(HALF_LAP_RADII * size, MIN_LAP_M) and any(_flies_on(*end.T) for end in ends):
        length, count = ("longer", "more") if farther > 0 else ("shorter", "fewer")
        return f"it is {abs(farther):.0f} m {length} than the most typical one, as if it had {count} laps"
    return None


def _moves_otherwise(positions: Array, path: Flight) -> bool:
    """Whether the velocities are unrelated, which tells apart manoeuvres that are too small for their shapes to.

    A hover's velocity is mostly the pilot's error, and so is that of a flip or a roll.
    """
    if path.has("orientation") and tilt_cosine(path.states.T).min() < 0:
        return False
    ours, theirs = _smooth(smooth_derivative(positions)), _smooth(smooth_derivative(path.positions))
    speed = max(rms(ours), rms(theirs))
    return speed > HOVER_SPEED_M_S and rms(ours - theirs) > DIFFERENT_SHARE * speed


def _compare_turning(take: Take, path: Flight) -> str | None:
    """The body axis, if any, about which one turns far more than the other, as a flip and a roll do."""
    rows = np.isfinite(take.states[:, ORIENTATION]).all(axis=1)
    if not (rows.any() and path.has("orientation")):
        return None
    own = unwrap_quaternions(take.states[rows, ORIENTATION]), path.orientations[rows]
    ours, theirs = (np.abs(_smooth(body_rates(each[1:], np.diff(each, axis=0)))).sum(axis=0) for each in own)
    excess = np.maximum(ours, theirs) - DIFFERENT_TURN_RATIO * np.minimum(ours, theirs)
    return ("roll", "pitch", "yaw")[excess.argmax()] if excess.max() > DIFFERENT_TURN_RAD else None


def _flies_on(waiting: Array, flying: Array) -> bool:
    """Whether the first starts idle, and the second is under way all that time. Speeds are shares of the peak."""
    wait = int(np.argmax(waiting > IDLE_SHARE))
    return bool(wait and flying[:wait].min() > IDLE_SHARE and flying[:wait].max() > 2 * IDLE_SHARE)


def follows(take: Take, path: Flight) -> bool:
    """Whether the take flew a completed `path` at its pace and in its attitude, wherever it was placed."""
    if take.flown.sum() < IDLE_ROWS_KEPT or not take.flight.has("velocity"):
        return False
    miss = rms(take.states[:, VELOCITY] - path.velocities)
    turn = rms(take.turns(path.orientations)[:, None])
    return miss < FOLLOWING_SHARE * rms(path.velocities[take.flown]) + FOLLOWING_SPEED_M_S and not turn > SMALL_TURN_RAD


def active_rows(path: Flight) -> slice:
    """From just before `path` first moves to just after it last does. One that never moves is a hover, and whole."""
    moving = np.flatnonzero(~_find_hovering(path))
    if not len(moving):
        return slice(None)
    # A slow manoeuvre is mostly below a hover's speed, so anything near its own peak counts as well.
    speeds = _speeds(path)
    moving = np.r_[moving, np.flatnonzero(speeds > 2 * IDLE_SHARE * speeds.max())]
    first, last = max(moving.min() - IDLE_ROWS_KEPT, 0) // 2 * 2, (moving.max() + IDLE_ROWS_KEPT) // 2 * 2
    return slice(first, last + 1)


def trim_idle_ends(path: Flight) -> Flight:
    """The poses of the path's `active_rows`, from time zero."""
    part = path[active_rows(path)]
    return path_from_poses(
        part.times - part.times[0], part.positions, part.orientations if path.has("orientation") else None
    )


def ends_in_hover(path: Flight) -> tuple[bool, bool]:
    """At its start, and at its end."""
    hovering = _find_hovering(path)
    return bool(hovering[0]), bool(hovering[-1])


def is_hover(path: Flight, radius: float = HOVER_RADIUS_M) -> bool:
    """Whether `path` wanders slowly within `radius`, in m RMS, and does not turn."""
    turned = rotation_angle(attitude_error(path.orientations.T, path.orientations[0])).max() > HOVER_TURN_RAD
    wander = rms(path.positions - path.positions.mean(axis=0))
    return bool(wander < radius and rms(_speeds(path)[:, None]) < HOVER_SPEED_M_S and not turned)


def _find_hovering(path: Flight) -> Mask:
    speeds = _speeds(path)
    hovering = speeds < np.clip(IDLE_SHARE * speeds.max(), HOVER_SPEED_M_S, MAX_IDLE_SPEED_M_S)
    if path.has("orientation"):
        rates = body_rates(path.orientations, smooth_derivative(path.orientations))
        hovering &= np.linalg.norm(_smooth(rates), axis=1) < HOVER_RATE_RAD_S
        hovering &= tilt_cosine(path.states.T) > np.cos(HOVER_TILT_RAD)
    return np.asarray(hovering)


def _speeds(path: Flight) -> Array:
    return np.asarray(np.linalg.norm(_smooth(smooth_derivative(path.positions)), axis=1))


def _smooth(values: Array) -> Array:
    return np.asarray(gaussian_filter1d(values, 0.2 / PATH_STEP_S, axis=0, mode="reflect"))


def _outline(path: Flight, count: int = 100) -> Array:
    """Points about the path's middle, spaced by the integral of speed squared, which hardly counts idle time."""
    progress = np.cumsum(_speeds(path) ** 2 + 1e-12)
    points = interpolate_rows(
        path.positions,
        np.interp(np.linspace(0.02, 0.98, count) * progress[-1], progress, path.times - path.times[0]) / PATH_STEP_S,
    )
    return np.asarray(points - points.mean(axis=0))


def _centre(positions: Array, weights: Array) -> Array:
    return np.asarray(positions - np.average(positions, axis=0, weights=weights))


def _weighted_rms(vectors: Array, weights: Array) -> float:
    return float(np.sqrt(np.average(np.sum(vectors**2, axis=1), weights=weights)))


def _usual_limit(errors: Array, small: float) -> float:
    """The least error is the standard's own, so it says nothing of the usual one."""
    others = np.sort(errors)[1:]
    return max(OUTLIER_RATIO * float(others[(len(others) - 1) // 2]), small) if len(others) > 1 else np.inf
