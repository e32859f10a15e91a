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
from lfd_ros.geometry.state import GRAVITY, body_rates, continuous, heading
from lfd_ros.skills.reference import KNOT_PERIOD
from lfd_ros.skills.vehicle import Limits

STEP = KNOT_PERIOD / 2
"""Every path in this package has a row this often from time zero, and ends on a knot."""
# Derivatives come from a cubic fitted to this many rows.
WINDOW = 17
# A force weaker than this, in m/s², says little about the attitude.
WEAK_FORCE = 3.0


def grid(duration: float) -> Array:
    """The times of a path that lasts at least `duration`."""
    return STEP * np.arange(2 * math.ceil(duration / KNOT_PERIOD - 1e-4) + 1, dtype=float)


def posed(times: Array, positions: Array, orientations: Array | None, name: str = "the reference") -> Flight:
    """A flight that holds only these."""
    states = np.full((len(times), 13), np.nan)
    states[:, :3] = positions
    if orientations is not None:
        states[:, 3:7] = continuous(orientations)
    return Flight(times, states, np.full((len(times), 4), np.nan), name=name)


def derivative(values: Array, order: int = 1) -> Array:
    return np.asarray(savgol_filter(values, min(WINDOW, len(values) - 1 | 1), 3, order, STEP, axis=0))


def completed(path: Flight, limits: Limits) -> Flight:
    """`path` with the velocities, rates, inputs and, if it has none, attitude of a vehicle with no drag or lag."""
    forces = derivative(path.positions, 2) + np.array([0.0, 0.0, GRAVITY])
    orientations = path.orientations if path.has("orientation") else _facing_east(_along(forces, limits))
    rates = body_rates(orientations, derivative(orientations))
    commands = np.c_[to_body(orientations.T, forces.T)[2], rates]
    states = np.c_[path.positions, orientations, derivative(path.positions), rates]
    return replace(path, states=states, inputs=gaussian_filter1d(commands, 2.0, axis=0, mode="nearest"))


def _along(forces: Array, limits: Limits) -> Array:
    """Orientations that turn the thrust towards each force, within the rate limits, or away if it can pull that way."""
    fastest = STEP * min(limits.rates[:2])
    # Where thrust can reverse, a force that swings past zero is more likely a reversal than a half turn.
    weak = max(WEAK_FORCE, -limits.thrust[0] / 2)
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
    return continuous(np.array(orientations[-len(forces) :]))


def _facing_east(orientations: Array) -> Array:
    """Undo the yaw that tilting in circles builds up. Heading is well defined only while upright."""
    upright = np.flatnonzero(orientations[:, 2] ** 2 + orientations[:, 3] ** 2 > 0.5)
    if not len(upright):
        return orientations
    headings = np.unwrap(heading(np.c_[np.zeros((len(upright), 3)), orientations[upright]]))
    undo = Rotation.from_rotvec(np.outer(np.interp(np.arange(len(orientations)), upright, headings), [0, 0, -1]))
    return continuous((Rotation.from_quat(orientations) * undo).as_quat())
