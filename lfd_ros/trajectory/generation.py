"""Smooth references that lead to a manoeuvre, and away from it."""

import math

import numpy as np
from scipy.interpolate import BPoly

from lfd_ros.arrays import Array
from lfd_ros.geometry.state import POSITION, VELOCITY, heading
from lfd_ros.trajectory.flatness import flight_through
from lfd_ros.trajectory.reference import KNOT_PERIOD_S, Reference

CRUISE_SPEED_M_S = 2.0
CRUISE_ACCELERATION_M_S2 = 2.0
BRAKING_M_S2 = 4.0
TURN_RATE_RAD_S = 1.0
MIN_STOP_S = 1.0
UNIT_PEAK_SPEED = 35 / 16  # Of the seventh-degree polynomial that goes from rest to rest in unit time and distance.
UNIT_PEAK_ACCELERATION = 7.52
UNIT_PEAK_SNAP = 840.0
CRUISE_SNAP_M_S4 = 60.0  # Without a limit on the snap, a move of a centimetre would be a violent one.


def transit(start: Array, end: Array) -> Reference:
    """A straight line from rest at one state's position and heading to rest at another's."""
    distance = float(np.linalg.norm(end[POSITION] - start[POSITION]))
    turn = math.remainder(float(heading(end) - heading(start)), math.tau)
    duration = max(
        UNIT_PEAK_SPEED * max(distance / CRUISE_SPEED_M_S, abs(turn) / TURN_RATE_RAD_S),
        math.sqrt(UNIT_PEAK_ACCELERATION * distance / CRUISE_ACCELERATION_M_S2),
        (UNIT_PEAK_SNAP * distance / CRUISE_SNAP_M_S4) ** 0.25,
    )
    points = np.repeat([[*start[POSITION], heading(start)], [*end[POSITION], heading(start) + turn]], 4, axis=0)
    return _curve(points, _whole_knots(duration))


def stop_from(state: Array, acceleration: Array) -> Reference:
    """Brake to a hover."""
    return _curve(*_stop(state, state[VELOCITY], acceleration))


def stop_after(reference: Reference) -> Reference:
    """Brake to a hover from the reference's last state."""
    end, before = reference.states[-1], reference.states[-2]
    return stop_from(end, (end - before)[VELOCITY] / KNOT_PERIOD_S)


def run_up_to(reference: Reference) -> Reference:
    """From a hover to the reference's first state: a stop, with time reversed."""
    start, after = reference.states[:2]
    points, duration = _stop(start, -start[VELOCITY], (after - start)[VELOCITY] / KNOT_PERIOD_S)
    return _curve(points[::-1], duration)


def _whole_knots(duration: float) -> float:
    return KNOT_PERIOD_S * max(math.ceil(duration / KNOT_PERIOD_S), 4)


def _stop(state: Array, velocity: Array, acceleration: Array) -> tuple[Array, float]:
    """Bézier points whose velocity falls to zero along a quintic, with no jerk at either end, and the duration."""
    duration = _whole_knots(max(MIN_STOP_S, 15 / 8 * float(np.linalg.norm(velocity)) / BRAKING_M_S2))
    velocities = np.zeros((7, 3))
    velocities[1:4] = velocity + np.outer([0, 1, 2], acceleration) * duration / 5
    positions = state[POSITION] + np.cumsum(velocities, axis=0) * duration / 6
    return np.c_[positions, np.full(7, heading(state))], duration


def _curve(points: Array, duration: float) -> Reference:
    """The Bézier curve whose points are position and heading."""
    times = np.linspace(0, duration, round(duration / KNOT_PERIOD_S) + 1)
    path = BPoly(points[:, None], [0, duration])(times)
    flight = flight_through(times, path[:, :3], path[:, 3])
    return Reference(flight.states, flight.inputs, np.zeros((len(times), 6)))
