"""What the controller cannot measure: the lags, steady disturbances, and where a delayed command will find it."""

import math
from typing import NamedTuple

import numpy as np

from lfd_ros.arrays import Array, within
from lfd_ros.compiled.cache import kernel, lean
from lfd_ros.compiled.simd import scratch
from lfd_ros.control.problem import Problem
from lfd_ros.dynamics.family import ADDITIONS, family
from lfd_ros.flights.sampling import SAME_TIME
from lfd_ros.geometry.quaternion import to_world
from lfd_ros.geometry.state import GRAVITY

# Covers the longest delay at 1 kHz.
HISTORY = 1024
LONGEST_STEP = 0.02

# How fast each disturbance is followed, in 1/s. Faster rejects gusts better, and passes more noise to the command.
FORCE_BANDWIDTH = 3.0
THRUST_BANDWIDTH = 1.0
TORQUE_BANDWIDTH = 2.0
# A greater surprise than this, in m/s or rad/s, is a jump of the estimator or a touch of the ground, and not a force.
LARGEST_SURPRISE = 0.3
LARGEST_FORCE = 8.0
LARGEST_THRUST_SHARE = 0.5
LARGEST_TORQUE = 30.0

_integrate = family().integrate


class Observer(NamedTuple):
    state: Array
    """The model's full state at the last measurement."""
    disturbance: Array
    """The model's additions, but that the third is force per unit of thrust, as a changed mass gives."""
    history: Array
    """A ring of the commands issued: the time, then the command."""

    @classmethod
    def new(cls) -> "Observer":
        return cls(np.zeros(17), np.zeros(ADDITIONS), np.zeros((HISTORY, 5)))


@lean
def _advance(problem: Problem, history: Array, newest: int, state: Array, start: float, end: float) -> None:
    """Move `state`, (1, 17), under the commands that were issued from `start` to `end`."""
    duration, command = scratch(1, 1), scratch(1, 4)
    no_jacobians = duration.reshape(1, 1, 1)
    index = newest
    while index > max(newest - HISTORY + 1, 0) and history[index % HISTORY, 0] > start + SAME_TIME:
        index -= 1
    while start < end - SAME_TIME:
        change = history[(index + 1) % HISTORY, 0] if index < newest else math.inf
        until = min(change, end, start + LONGEST_STEP)
        duration[0, 0] = until - start
        for j in range(4):
            command[0, j] = history[index % HISTORY, 1 + j]
        _integrate(state, command, duration[0], problem.parameters, problem.node_parameters, state, no_jacobians, 0)
        start = until
        index += until == change


@kernel
def observe(
    observer: Observer, problem: Problem, newest: int, measured: Array, last: float, t: float, delay: float, out: Array
) -> None:
    """Take in the state measured at `t`, and set `out` to the full state that a command issued now will act on.

    `last` is the time of the measurement before, and `newest` counts the commands in the history from zero.
    """
    state = scratch(1, 17)
    for i in range(17):
        state[0, i] = observer.state[i]
    _advance(problem, observer.history, newest, state, last - delay, t - delay)

    # The surprises add up to the force that the model misses, integrated, so no noisy derivative is taken.
    disturbance = observer.disturbance
    ease = 1 / (1 + FORCE_BANDWIDTH * (t - last))
    up = to_world((measured[3], measured[4], measured[5], measured[6]), (0.0, 0.0, 1.0))
    lift = state[0, 16] / max(state[0, 16] ** 2, GRAVITY**2)
    for axis in range(3):
        push = ease * within(measured[7 + axis] - state[0, 7 + axis], LARGEST_SURPRISE)
        twist = ease * within(measured[10 + axis] - state[0, 10 + axis], LARGEST_SURPRISE)
        disturbance[2] = within(disturbance[2] + THRUST_BANDWIDTH * lift * up[axis] * push, LARGEST_THRUST_SHARE)
        disturbance[3 + axis] = within(disturbance[3 + axis] + TORQUE_BANDWIDTH * twist, LARGEST_TORQUE)
        disturbance[6 + axis] = within(disturbance[6 + axis] + FORCE_BANDWIDTH * push, LARGEST_FORCE)

    for i in range(17):
        observer.state[i] = state[0, i] = measured[i] if i < 13 else state[0, i]
    _advance(problem, observer.history, newest, state, t - delay, t)

    # The quaternion keeps the sign of the plan that it starts.
    same_sign = out[3] * state[0, 3] + out[4] * state[0, 4] + out[5] * state[0, 5] + out[6] * state[0, 6] >= 0
    for i in range(17):
        out[i] = state[0, i] if same_sign or not 3 <= i < 7 else -state[0, i]
