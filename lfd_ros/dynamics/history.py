"""A model's equations along a recorded flight, and what its past says of the states that no log holds."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lfd_ros.arrays import Array
from lfd_ros.compiled.cache import kernel
from lfd_ros.dynamics.features import AIRSPEED, force_features, lagged_names, torque_features
from lfd_ros.dynamics.model import Model
from lfd_ros.dynamics.rotorcraft import DISTURBANCE_SIZE, WIND
from lfd_ros.flights.flight import Flight
from lfd_ros.geometry.quaternion import to_body
from lfd_ros.geometry.state import COMMAND_NAMES, GRAVITY_M_S2, ORIENTATION, RATES, body_velocity
from lfd_ros.vehicle.ground import RESTING_MOTION

Rows = NDArray[np.int_]

FORCE_TRIM_MEMORY_S = 1.0  # The force's trim moves with the battery and the air.
TORQUE_TRIM_MEMORY_S = 20.0  # The torque's is mostly the airframe's balance.
TRIM_PRIOR_S = 0.1  # A trim counts by half after this much flying.
REST_WINDOW_S = 0.2  # Rest is judged over this long.


class History(NamedTuple):
    """What each row's past gives, and nothing of its future. It depends on a model's lags and delay alone.

    Raw inputs, such as motor signals, have a trim that moves with the battery, the payload and the propellers. It is
    taken to be the recent mean of the accelerations that the model missed. The standard command needs none.
    """

    thrust: Array
    """The lagged inputs."""
    turning: Array
    """The lagged torque features."""
    recent: Array
    """The recent means of the force per mass and its features, then of the angular acceleration and `turning`."""

    @classmethod
    def of(cls, flight: Flight, inputs: Array, thrust_lag: float, rate_lag: float) -> History:
        """`inputs` are the flight's `delayed_inputs`."""
        thrust = lagged_inputs(flight, inputs, thrust_lag)
        turning = low_pass(flight.times, torque_table(flight, inputs, midpoints(thrust)), rate_lag)
        recent = np.empty((len(flight), 0))
        if flight.input_names != COMMAND_NAMES:
            force, angular_acceleration = accelerations(flight)
            recent = np.c_[
                mean_in_motion(flight, np.c_[force, force_table(flight, midpoints(thrust))], FORCE_TRIM_MEMORY_S),
                mean_in_motion(flight, np.c_[angular_acceleration, midpoints(turning)], TORQUE_TRIM_MEMORY_S),
            ]
        return cls(thrust, np.nan_to_num(turning), recent)

    def at(self, rows: Rows) -> History:
        return History(*(table[rows] for table in self))

    def start(self, model: Model, states: Array, winds: Array) -> tuple[Array, Array]:
        """The family's full states, and its additions, from which `model` goes on at each row in `winds`, (N, 3)."""
        disturbances = np.zeros((len(states), DISTURBANCE_SIZE))
        disturbances[:, WIND] = winds
        if self.recent.size:
            force, torque = np.split(self.recent, [3 + model.force.shape[1]], axis=1)
            disturbances[:, :3] = force[:, :3] - force[:, 3:] @ model.force.T
            disturbances[:, 3:6] = torque[:, :3] - torque[:, 3:] @ model.torque.T
        angular_acceleration = self.turning @ model.torque.T + disturbances[:, 3:6]
        # The history is of the velocity over the ground.
        angular_acceleration -= (model.torque[:, AIRSPEED] @ to_body(states[:, ORIENTATION].T, winds.T)).T
        return np.ascontiguousarray(np.c_[states, angular_acceleration, self.thrust]), disturbances


def accelerations(flight: Flight) -> tuple[Array, Array]:
    """The force per mass and the angular acceleration in each of the N − 1 steps, in the body frame."""
    before, after, steps = flight.orientations[:-1], flight.orientations[1:], np.diff(flight.times)[:, None]
    turn = before + after * np.sign(np.sum(before * after, axis=1, keepdims=True))
    turn /= np.linalg.norm(turn, axis=1, keepdims=True)
    force = np.diff(flight.velocities, axis=0) / steps + (0.0, 0.0, GRAVITY_M_S2)
    return np.array(to_body(turn.T, force.T)).T, np.diff(flight.rates, axis=0) / steps


def lagged_inputs(flight: Flight, inputs: Array, lag: float) -> Array:
    """Those of `inputs` that produce force, through `lag`, at each row. With no past, they are taken to be settled."""
    forcing = inputs[:, : len(lagged_names(flight.input_names))]
    values = low_pass(flight.times, forcing[:-1], lag)
    return np.where(np.isnan(values), forcing, values)


def force_table(flight: Flight, forcing: Array) -> Array:
    """The force features in the middle of each of the N − 1 steps, in which the lagged inputs are `forcing`."""
    angular_acceleration = np.diff(flight.rates, axis=0).T / np.diff(flight.times)
    return _table(force_features(*_motion(flight), angular_acceleration, flight.input_names, _named(flight, forcing)))


def torque_table(flight: Flight, inputs: Array, forcing: Array) -> Array:
    """The torque features in the middle of each of the N − 1 steps."""
    named = dict(zip(flight.input_names, inputs[:-1].T, strict=True))
    return _table(torque_features(*_motion(flight), named, _named(flight, forcing)))


def midpoints(values: Array) -> Array:
    """The mean of each two neighbouring rows."""
    return (values[1:] + values[:-1]) / 2


def low_pass(times: Array, drive: Array, lag: float) -> Array:
    """y at each of `times`, where dy/dt = (drive − y) / lag in the N − 1 steps. After a NaN it starts afresh."""
    return _low_pass(np.exp(-np.diff(times) / lag), np.ascontiguousarray(drive))


@kernel
def _low_pass(decays: Array, drive: Array) -> Array:
    values = np.full((len(drive) + 1, drive.shape[1]), np.nan)
    for row in range(len(drive)):
        for column in range(drive.shape[1]):
            left = values[row, column] - drive[row, column]
            values[row + 1, column] = drive[row, column] + (0.0 if math.isnan(left) else decays[row] * left)
    return values


def _table(features: dict[str, Any]) -> Array:
    return np.array(np.broadcast_arrays(*features.values())).T


def _named(flight: Flight, forcing: Array) -> dict[str, Array]:
    return dict(zip(lagged_names(flight.input_names), forcing.T, strict=True))


def _motion(flight: Flight) -> tuple[Array, Array]:
    return midpoints(body_velocity(flight.states)).T, midpoints(flight.states[:, RATES]).T


def mean_in_motion(flight: Flight, steps: Array, memory: float) -> Array:
    """A fading mean of `steps` at each row. Time at rest does not count, as the ground may be holding the vehicle."""
    motion = np.linalg.norm(np.c_[flight.velocities, flight.rates], axis=1, keepdims=True)
    weights = np.where(np.isnan(steps).any(axis=1, keepdims=True), np.nan, 1.0)
    weights *= low_pass(flight.times, motion[:-1], REST_WINDOW_S)[1:] > RESTING_MOTION
    # A lag starts afresh at its first drive, which must be zero for the sums to begin empty.
    weights[np.r_[True, np.isnan(weights[:-1, 0])]] *= 0.0
    sums = low_pass(flight.times, np.c_[weights, weights * steps], memory)
    return np.nan_to_num(sums[:, 1:] / (sums[:, :1] + TRIM_PRIOR_S / memory))
