"""A model's error dynamics along a trajectory: the 12 errors, then those of its four lags."""

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.dynamics.model import Model
from lfd_ros.dynamics.rotorcraft import DISTURBANCE_SIZE, rotorcraft_system
from lfd_ros.flights.flight import Flight
from lfd_ros.geometry.quaternion import multiply
from lfd_ros.geometry.state import GRAVITY_M_S2, ORIENTATION, RATES, at_rest
from lfd_ros.vehicle.file import MIN_LAG_S


def error_dynamics(model: Model, knots: Flight, corrections: Array, period: float) -> tuple[Array, Array]:
    """A, (K, 16, 16), and B, (K, 16, 4), from each row of `knots` to the next, `period` seconds later."""
    angular_acceleration = np.gradient(knots.states[:, RATES], period, axis=0)
    states = np.c_[knots.states, angular_acceleration, knots.inputs[:, 0]]
    disturbances = np.pad(corrections, [(0, 0), (0, DISTURBANCE_SIZE - 6)])
    a, b = _tangents(states), np.zeros((*states.shape, 4))
    # No step of the integrator is longer than a model's shortest lag.
    for _ in range(substeps := round(period / MIN_LAG_S)):
        states, by_state, by_input = rotorcraft_system().linearise(
            states, knots.inputs, period / substeps, model.parameters, disturbances
        )
        a, b = by_state @ a, by_state @ b + by_input
    to_errors = _tangents(states).transpose(0, 2, 1)
    # A quaternion moves by half the angle, so its tangents have length ½.
    to_errors[:, 3:6] *= 4
    return to_errors @ a, to_errors @ b


def hover_dynamics(model: Model, period: float) -> tuple[Array, Array]:
    """A, (16, 16), and B, (16, 4), over `period` seconds of a hover."""
    states, inputs = np.tile(at_rest((0.0, 0.0, 0.0)), (2, 1)), np.tile([GRAVITY_M_S2, 0.0, 0.0, 0.0], (2, 1))
    a, b = error_dynamics(model, Flight(np.array([0.0, period]), states, inputs), np.zeros((2, 6)), period)
    return a[0], b[0]


def _tangents(states: Array) -> Array:
    """(K, 17, 16): how each full state moves with its error."""
    tangents = np.tile(np.delete(np.eye(states.shape[1]), ORIENTATION.stop - 1, axis=1), (len(states), 1, 1))
    for axis, half_turn in enumerate(np.eye(3, 4) / 2):
        tangents[:, ORIENTATION, 3 + axis] = np.array(multiply(states[:, ORIENTATION].T, half_turn)).T
    return tangents
