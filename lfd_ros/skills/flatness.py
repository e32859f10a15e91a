"""Complete a path: the attitude, rates and thrust that fly it, for a vehicle with no drag and no lag."""

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation

from lfd_ros.arrays import Array
from lfd_ros.flights.flight import Flight
from lfd_ros.geometry.state import GRAVITY, body_rates, continuous


def flight_through(times: Array, positions: Array, headings: Array | None = None) -> Flight:
    """The flight through smooth `positions`, (N, 3), with thrust along the force it needs. Headings default to east."""
    path = CubicSpline(times, positions)
    force = path(times, 2) + np.array([0.0, 0.0, GRAVITY])
    thrust = np.linalg.norm(force, axis=1)
    # The shortest turn from the vertical to the force. The tiny terms settle free fall and exact inversion.
    tilt = np.c_[1e-9 - force[:, 1], force[:, 0], np.zeros(len(times)), thrust + force[:, 2] + 1e-6]
    turn = Rotation.from_rotvec(np.outer(np.zeros(len(times)) if headings is None else headings, [0.0, 0.0, 1.0]))
    orientations = continuous((Rotation.from_quat(tilt) * turn).as_quat())
    rates = spline_rates(times, orientations)
    return Flight(times, np.c_[positions, orientations, path(times, 1), rates], held(np.c_[thrust, rates]))


def spline_rates(times: Array, orientations: Array) -> Array:
    """The body rates that turn smooth, continuous quaternions, (N, 4)."""
    return body_rates(orientations, CubicSpline(times, orientations)(times, 1))


def held(commands: Array) -> Array:
    """What to hold from each row to the next, in place of commands that change smoothly."""
    return np.asarray((commands + np.r_[commands[1:], commands[-1:]]) / 2)
