"""Complete a path: the attitude, rates and thrust that fly it, for a vehicle with no drag and no lag."""

from dataclasses import replace

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation

from lfd_ros.arrays import Array
from lfd_ros.flights.flight import Flight
from lfd_ros.geometry.quaternion import to_body
from lfd_ros.geometry.state import GRAVITY_M_S2, body_rates, unwrap_quaternions

UPWARD_M_S2 = np.array([0.0, 0.0, GRAVITY_M_S2])  # The force per mass that balances gravity.


def flight_through(times: Array, positions: Array, headings: Array | None = None) -> Flight:
    """The flight through smooth `positions`, (N, 3), with thrust along the force it needs. Headings default to east."""
    path = CubicSpline(times, positions)
    force = path(times, 2) + UPWARD_M_S2
    # The shortest turn from the vertical to the force. The tiny terms settle free fall and exact inversion.
    tilt = np.c_[
        1e-9 - force[:, 1], force[:, 0], np.zeros(len(times)), np.linalg.norm(force, axis=1) + force[:, 2] + 1e-6
    ]
    turn = Rotation.from_rotvec(np.outer(np.zeros(len(times)) if headings is None else headings, [0.0, 0.0, 1.0]))
    orientations = unwrap_quaternions((Rotation.from_quat(tilt) * turn).as_quat())
    slopes = CubicSpline(times, orientations)(times, 1)
    flight = assemble_flight(times, positions, path(times, 1), force, orientations, slopes)
    return replace(flight, inputs=average_steps(flight.inputs))


def assemble_flight(
    times: Array, positions: Array, velocities: Array, forces: Array, orientations: Array, slopes: Array
) -> Flight:
    """The states and their commands, from `forces` per mass, (N, 3), and the `slopes` of the quaternions."""
    rates = body_rates(orientations, slopes)
    commands = np.c_[to_body(orientations.T, forces.T)[2], rates]
    return Flight(times, np.c_[positions, orientations, velocities, rates], commands)


def average_steps(commands: Array) -> Array:
    """What to hold from each row to the next, in place of commands that change smoothly."""
    return np.asarray((commands + np.r_[commands[1:], commands[-1:]]) / 2)
