"""From positions, and orientations if there are any, to a first guess at every state and input."""

import math
from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import savgol_filter
from scipy.spatial.transform import Rotation

from lfd_ros.arrays import Array
from lfd_ros.flights.flight import Flight
from lfd_ros.geometry.quaternion import multiply, to_body
from lfd_ros.geometry.state import ORIENTATION, POSITION, heading, unwrap_quaternions
from lfd_ros.trajectory.flatness import UPWARD_M_S2, assemble_flight
from lfd_ros.trajectory.reference import KNOT_PERIOD_S
from lfd_ros.vehicle.file import CommandLimits

PATH_STEP_S = KNOT_PERIOD_S / 2  # Every path in this package has a row this often from time zero, and ends on a knot.
# Derivatives come from a cubic fitted to this many rows.
DERIVATIVE_ROWS = 17
WEAK_FORCE_M_S2 = 3.0  # A weaker force says little about the attitude.


def path_times(duration: float) -> Array:
    """The times of a path that lasts at least `duration`."""
    return PATH_STEP_S * np.arange(2 * math.ceil(duration / KNOT_PERIOD_S - 1e-4) + 1, dtype=float)


def path_from_poses(times: Array, positions: Array, orientations: Array | None, name: str = "the reference") -> Flight:
    """A flight that holds only these."""
    states = np.full((len(times), 13), np.nan)
    states[:, POSITION] = positions
    if orientations is not None:
        states[:, ORIENTATION] = unwrap_quaternions(orientations)
    return Flight(times, states, np.full((len(times), 4), np.nan), name=name)


def smooth_derivative(values: Array, order: int = 1) -> Array:
    """Of the rows of a path, by a Savitzky-Golay filter."""
    return np.asarray(savgol_filter(values, min(DERIVATIVE_ROWS, len(values) - 1 | 1), 3, order, PATH_STEP_S, axis=0))


def complete_path(path: Flight, limits: CommandLimits) -> Flight:
    """`path` with the velocities, rates, inputs and, if it has none, attitude of a vehicle with no drag or lag."""
    forces = smooth_derivative(path.positions, 2) + UPWARD_M_S2
    orientations = path.orientations if path.has("orientation") else _face_east(_align_thrust(forces, limits))
    whole = assemble_flight(
        path.times,
        path.positions,
        smooth_derivative(path.positions),
        forces,
        orientations,
        smooth_derivative(orientations),
    )
    return replace(path, states=whole.states, inputs=gaussian_filter1d(whole.inputs, 2.0, axis=0, mode="nearest"))


def _align_thrust(forces: Array, limits: CommandLimits) -> Array:
    """Orientations that turn the thrust towards each force, within the rate limits, or away if it can pull that way."""
    fastest = PATH_STEP_S * min(limits.rates[:2])
    # Where thrust can reverse, a force that swings past zero is more likely a reversal than a half turn.
    weak = max(WEAK_FORCE_M_S2, -limits.thrust[0] / 2)
    orientation = (0.0, 0.0, 0.0, 1.0)
    orientations = []
    forces = gaussian_filter1d(forces, 2.0, axis=0, mode="nearest")
    # The first force is repeated for long enough to turn right over.
    for force in [forces[0].tolist()] * math.ceil(math.pi / fastest) + forces.tolist():
        x, y, z = to_body(orientation, force)
        if z < 0 and limits.thrust[0] < 0:
            x, y, z = -x, -y, -z
        sideways = math.hypot(x, y) + 1e-12
        trust = min(math.hypot(x, y, z) / weak, 1.0) ** 2
        half = trust * min(math.atan2(sideways, z), fastest) / 2
        turn = (-y / sideways * math.sin(half), x / sideways * math.sin(half), 0.0, math.cos(half))
        orientation = multiply(orientation, turn)
        orientations.append(orientation)
    return unwrap_quaternions(np.array(orientations[-len(forces) :]))


def _face_east(orientations: Array) -> Array:
    """Undo the yaw that tilting in circles builds up. Heading is well defined only while upright."""
    upright = np.flatnonzero(orientations[:, 2] ** 2 + orientations[:, 3] ** 2 > 0.5)
    if not len(upright):
        return orientations
    headings = np.unwrap(heading(np.c_[np.zeros((len(upright), 3)), orientations[upright]]))
    undo = Rotation.from_rotvec(np.outer(np.interp(np.arange(len(orientations)), upright, headings), [0, 0, -1]))
    return unwrap_quaternions((Rotation.from_quat(orientations) * undo).as_quat())
