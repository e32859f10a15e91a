"""References and flights joined, moved and slowed."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation

from lfd_ros.arrays import Array
from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import Flight
from lfd_ros.geometry.quaternion import multiply, to_world
from lfd_ros.geometry.state import ORIENTATION, POSITION, VELOCITY, heading, unwrap_quaternions
from lfd_ros.trajectory.flatness import UPWARD_M_S2, assemble_flight
from lfd_ros.trajectory.reference import KNOT_PERIOD_S, Reference

MIN_SPEED_SHARE = 0.1
MIN_UPWARD_FORCE_M_S2 = 3.0  # A manoeuvre that ever needs less is close to free fall, and cannot be slowed.


def concatenate(*pieces: Reference) -> Reference:
    """One after another. Where two meet, the knot is the later one's."""
    parts = [(piece.states, piece.inputs, piece.corrections) for piece in pieces]
    return Reference(
        *(np.concatenate([*(rows[:-1] for rows in part), part[-1][-1:]]) for part in zip(*parts, strict=True))
    )


def transform(reference: Reference, state: Array) -> Reference:
    """The reference moved, and turned about the vertical, to start at the state's position and heading."""
    states = reference.states.copy()
    turn = turn_between(states[0], state)
    states[:, POSITION] = turn.apply(states[:, POSITION] - states[0, POSITION]) + state[POSITION]
    states[:, ORIENTATION] = (turn * Rotation.from_quat(states[:, ORIENTATION])).as_quat()
    states[:, VELOCITY] = turn.apply(states[:, VELOCITY])
    return Reference(states, reference.inputs, reference.corrections)


def turn_between(start: Array, state: Array) -> Rotation:
    """The turn about the vertical from the heading of `start` to that of `state`."""
    return Rotation.from_rotvec([0.0, 0.0, float(heading(state) - heading(start))])


def time_scale(reference: Reference, speed: float) -> Reference:
    """The same path at a share of its speed. Gravity is not slowed, so the tilt and the thrust change."""
    if speed == 1:
        return reference
    if not MIN_SPEED_SHARE <= speed < 1:
        raise LfdError(f"speed must be from {MIN_SPEED_SHARE:g} to 1, not {speed:g}")
    times = np.arange(0, reference.duration / speed + 1e-9, KNOT_PERIOD_S)
    knots = reference.as_flight().resampled(np.minimum(speed * times, reference.duration))
    path = CubicSpline(times, speed * knots.velocities)
    before, after = path(times, 1) / speed**2 + UPWARD_M_S2, path(times, 1) + UPWARD_M_S2
    # Once a force points downwards, only speed keeps the vehicle on its path.
    if (before[:, 2] < MIN_UPWARD_FORCE_M_S2).any():
        when = speed * times[before[:, 2].argmin()]
        raise LfdError(f"the manoeuvre cannot be flown slower: at {when:.1f} s it is close to falling freely")

    sizes = np.linalg.norm(before, axis=1), np.linalg.norm(after, axis=1)
    tilt = Rotation.from_quat(np.c_[np.cross(before, after), sizes[0] * sizes[1] + np.sum(before * after, axis=1)])
    orientations = unwrap_quaternions((tilt * Rotation.from_quat(knots.orientations)).as_quat())
    slopes = CubicSpline(times, orientations)(times, 1)
    flight = assemble_flight(times, knots.positions, path(times), after, orientations, slopes)
    flight.inputs[:, 0] = knots.inputs[:, 0] * sizes[1] / sizes[0]
    return Reference(flight.states, flight.inputs, np.zeros((len(times), 6)))


class Placement(NamedTuple):
    """A turn about the world's z axis, anticlockwise, and then a shift in the world frame."""

    turn_rad: float
    shift_m: Sequence[float] = (0.0, 0.0, 0.0)

    def apply(self, flight: Flight) -> Flight:
        turn = (0.0, 0.0, math.sin(self.turn_rad / 2), math.cos(self.turn_rad / 2))
        positions = np.transpose(to_world(turn, flight.positions.T)) + self.shift_m
        orientations = np.transpose(multiply(turn, flight.orientations.T))
        velocities = np.transpose(to_world(turn, flight.velocities.T))
        return replace(flight, states=np.c_[positions, orientations, velocities, flight.rates])

    def describe(self) -> str:
        if self.turn_rad:
            sense = "anticlockwise" if self.turn_rad > 0 else "clockwise"
            return f"was flown on another heading, and is turned {abs(math.degrees(self.turn_rad)):.0f}° {sense}"
        return f"was flown in another place, and is moved {math.hypot(*self.shift_m):.1f} m"
