"""Smooth references that lead to a manoeuvre, and away from it."""

import math

import numpy as np
from scipy.interpolate import BPoly, CubicSpline
from scipy.spatial.transform import Rotation

from lfd_ros.arrays import Array
from lfd_ros.errors import LfdError
from lfd_ros.geometry.state import GRAVITY, ORIENTATION, POSITION, VELOCITY, continuous, heading
from lfd_ros.skills.flatness import flight_through, spline_rates
from lfd_ros.skills.reference import KNOT_PERIOD, Reference

# Peak values, in m/s, m/s² and rad/s.
CRUISE_SPEED = 2.0
CRUISE_ACCELERATION = 2.0
BRAKING = 4.0
TURN_RATE = 1.0
SHORTEST_STOP = 1.0
# A manoeuvre is slowed to no less than this share, and only if it always needs this much upward force, in m/s².
SLOWEST, LEAST_SUPPORT = 0.1, 3.0
# Rest to rest in unit time and distance, the seventh-degree polynomial peaks at this speed and acceleration.
PEAK_SPEED, PEAK_ACCELERATION = 35 / 16, 7.52
# Snap is what the rate loop has to follow. Without a limit on it, a move of a centimetre would be a violent one.
PEAK_SNAP = 840.0
CRUISE_SNAP_M_S4 = 60.0


def joined(*pieces: Reference) -> Reference:
    """One after another. Where two meet, the knot is the later one's."""
    parts = [(piece.states, piece.inputs, piece.corrections) for piece in pieces]
    return Reference(
        *(np.concatenate([*(rows[:-1] for rows in part), part[-1][-1:]]) for part in zip(*parts, strict=True))
    )


def transit(start: Array, end: Array) -> Reference:
    """A straight line from rest at one state's position and heading to rest at another's."""
    distance = float(np.linalg.norm(end[POSITION] - start[POSITION]))
    turn = math.remainder(float(heading(end) - heading(start)), math.tau)
    duration = max(
        PEAK_SPEED * max(distance / CRUISE_SPEED, abs(turn) / TURN_RATE),
        math.sqrt(PEAK_ACCELERATION * distance / CRUISE_ACCELERATION),
        (PEAK_SNAP * distance / CRUISE_SNAP_M_S4) ** 0.25,
    )
    points = np.repeat([[*start[POSITION], heading(start)], [*end[POSITION], heading(start) + turn]], 4, axis=0)
    return _curve(points, _whole_knots(duration))


def stop_from(state: Array, acceleration: Array) -> Reference:
    """Brake to a hover."""
    return _curve(*_stop(state, state[VELOCITY], acceleration))


def stop_after(reference: Reference) -> Reference:
    end, before = reference.states[-1], reference.states[-2]
    return stop_from(end, (end - before)[VELOCITY] / KNOT_PERIOD)


def run_up_to(reference: Reference) -> Reference:
    """From a hover to the reference's first state: a stop, with time reversed."""
    start, after = reference.states[:2]
    points, duration = _stop(start, -start[VELOCITY], (after - start)[VELOCITY] / KNOT_PERIOD)
    return _curve(points[::-1], duration)


def anchored(reference: Reference, state: Array) -> Reference:
    """The reference moved, and turned about the vertical, to start at the state's position and heading."""
    states = reference.states.copy()
    turn = placing(states[0], state)
    states[:, POSITION] = turn.apply(states[:, POSITION] - states[0, POSITION]) + state[POSITION]
    states[:, ORIENTATION] = (turn * Rotation.from_quat(states[:, ORIENTATION])).as_quat()
    states[:, VELOCITY] = turn.apply(states[:, VELOCITY])
    return Reference(states, reference.inputs, reference.corrections)


def placing(start: Array, state: Array) -> Rotation:
    """The turn about the vertical from the heading of `start` to that of `state`."""
    return Rotation.from_rotvec([0.0, 0.0, float(heading(state) - heading(start))])


def slowed(reference: Reference, speed: float) -> Reference:
    """The same path at a share of its speed. Gravity is not slowed, so the tilt and the thrust change."""
    if speed == 1:
        return reference
    if not SLOWEST <= speed < 1:
        raise LfdError(f"speed must be from {SLOWEST:g} to 1, not {speed:g}")
    times = np.arange(0, reference.duration / speed + 1e-9, KNOT_PERIOD)
    knots = reference.as_flight().resampled(np.minimum(speed * times, reference.duration))
    path = CubicSpline(times, speed * knots.velocities)
    gravity = np.array([0.0, 0.0, GRAVITY])
    before, after = path(times, 1) / speed**2 + gravity, path(times, 1) + gravity
    # Once a force points downwards, only speed keeps the vehicle on its path.
    if (before[:, 2] < LEAST_SUPPORT).any():
        when = speed * times[before[:, 2].argmin()]
        raise LfdError(f"the manoeuvre cannot be flown slower: at {when:.1f} s it is close to falling freely")

    sizes = np.linalg.norm(before, axis=1), np.linalg.norm(after, axis=1)
    tilt = Rotation.from_quat(np.c_[np.cross(before, after), sizes[0] * sizes[1] + np.sum(before * after, axis=1)])
    orientations = continuous((tilt * Rotation.from_quat(knots.orientations)).as_quat())
    rates = spline_rates(times, orientations)
    inputs = np.c_[knots.inputs[:, 0] * sizes[1] / sizes[0], rates]
    return Reference(np.c_[knots.positions, orientations, path(times), rates], inputs, np.zeros((len(times), 6)))


def _whole_knots(duration: float) -> float:
    return KNOT_PERIOD * max(math.ceil(duration / KNOT_PERIOD), 4)


def _stop(state: Array, velocity: Array, acceleration: Array) -> tuple[Array, float]:
    """Bézier points whose velocity falls to zero along a quintic, with no jerk at either end, and the duration."""
    duration = _whole_knots(max(SHORTEST_STOP, 15 / 8 * float(np.linalg.norm(velocity)) / BRAKING))
    velocities = np.zeros((7, 3))
    velocities[1:4] = velocity + np.outer([0, 1, 2], acceleration) * duration / 5
    positions = state[POSITION] + np.cumsum(velocities, axis=0) * duration / 6
    return np.c_[positions, np.full(7, heading(state))], duration


def _curve(points: Array, duration: float) -> Reference:
    """The Bézier curve whose points are position and heading."""
    times = np.linspace(0, duration, round(duration / KNOT_PERIOD) + 1)
    path = BPoly(points[:, None], [0, duration])(times)
    flight = flight_through(times, path[:, :3], path[:, 3])
    return Reference(flight.states, flight.inputs, np.zeros((len(times), 6)))
