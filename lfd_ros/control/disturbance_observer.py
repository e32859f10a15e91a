"""The disturbance observer: the lags, wind and forces that no sensor measures, and where a delayed command will act.

A Kalman filter follows the velocity, the wind, a force in the world frame and the thrust's gain. The wind acts through
the model's drag, so it is predicted rightly as the vehicle turns. The gains follow from the noise of the state.
"""

import math
from typing import NamedTuple

import numpy as np

from lfd_ros.arrays import Array, clamp
from lfd_ros.compiled.cache import jit_no_alloc, kernel
from lfd_ros.compiled.simd import scratch
from lfd_ros.dynamics.rotorcraft import DISTURBANCE_SIZE, FULL_STATE_SIZE, LAGGED_THRUST, THRUST_GAIN, rotorcraft_system
from lfd_ros.flights.sampling import SAME_TIME_S
from lfd_ros.geometry.quaternion import attitude_error, retract_attitude, rotation_vector, to_world
from lfd_ros.geometry.state import QW, QX, VX, WX, orientation_of, set_orientation
from lfd_ros.skills.cost import Cost
from lfd_ros.solver.problem import Problem

COMMAND_HISTORY = 1024  # Enough commands for the longest delay at 1 kHz.
MAX_INTEGRATION_STEP_S = 0.02

# The filter's states are the velocity (3), and then the wind (3), the force (3) and the thrust's gain.
ESTIMATED = (9, 10, 11, 6, 7, 8, THRUST_GAIN)
FILTER_SIZE = 3 + len(ESTIMATED)
UPDRAFT = 2
FIRST_DEVIATIONS = np.array([0.1, 0.1, 0.1, 5.0, 5.0, 0.1, 0.3, 0.3, 0.3, 0.1])
MAX_DISTURBANCES = (25.0, 25.0, 5.0, 8.0, 8.0, 8.0, 0.5)
# Gusts are this share of the wind plus a breeze, and half as strong upwards.
TURBULENCE = 0.25
BREEZE_M_S = 1.0
# What else the model misses: a force, and a share of the thrust.
FORCE_DEVIATION_M_S2 = 0.4
THRUST_DEVIATION = 0.025
# Each of these changes by its own size in about this time.
CORRELATION_TIME_S = 2.0
# However exact the state is, no estimate is faster than this. A faster one would answer the model's errors in timing.
FORCE_BANDWIDTH_RAD_S = 12.0
MIN_SOFTNESS = 1 / 16
# Beyond this noise in the velocity it is slower, so that the noise in the command stays the same.
QUIET_VELOCITY_M_S = 0.02
TREND_TIME_S = 0.3
TORQUE_BANDWIDTH_RAD_S = 2.0
MAX_TORQUE_RAD_S2 = 30.0
# A greater innovation, in m/s or rad/s beyond the noise, is a jump of the estimator or a touch of the ground.
MAX_INNOVATION = 0.3

# Position and attitude are filtered with their slopes, which may disagree with them by this, in m/s or rad/s.
SLOPE_BIAS = 0.1
MIN_POSE_BANDWIDTH_RAD_S = 5.0
# The filtered state stays within this many standard deviations of the measured one.
NOISE_BAND = 3.0
# The noise of position and velocity, in m and m/s: before it is measured, and the most that it can grow in one step.
FIRST_NOISE = 0.05
NOISE_GROWTH = 0.02
NOISE_MEMORY_S = 0.3

NUDGE_S = 0.001
NUDGE_M_S = 0.1

_integrate = rotorcraft_system().integrate


class DisturbanceObserver(NamedTuple):
    """The observer's memory, which `observe` updates in place."""

    state: Array
    """The model's full state at the last measurement, with its noise filtered."""
    disturbance: Array
    """The model's disturbances. A changed mass shows in the thrust's gain."""
    trend: Array
    """(3,): the recent slope of the wind, in m/s²."""
    covariance: Array
    """(FILTER_SIZE, FILTER_SIZE)."""
    residuals: Array
    """(2, 3): the last measured position and velocity, less the filtered ones."""
    variances: Array
    """(2,): of the noise in position and in velocity, as seen in this flight."""
    history: Array
    """A ring of the commands issued: the time, then the command."""

    @classmethod
    def new(cls) -> "DisturbanceObserver":
        covariance = np.diag(FIRST_DEVIATIONS**2)
        return cls(
            np.zeros(FULL_STATE_SIZE),
            np.zeros(DISTURBANCE_SIZE),
            np.zeros(3),
            covariance,
            np.zeros((2, 3)),
            np.full(2, FIRST_NOISE**2),
            np.zeros((COMMAND_HISTORY, 5)),
        )

    def restart(self, measured: Array) -> None:
        """Go on from this state, (13,), after a silence."""
        self.state[:13], self.residuals[:] = measured, 0.0

    def forget(self, thrust: float) -> None:
        """Forget all but the commands. The lagged thrust starts from `thrust`."""
        for own, new in zip(self[:-1], DisturbanceObserver.new(), strict=False):
            own[:] = new
        self.state[LAGGED_THRUST] = thrust


def choose_bandwidth(cost: Cost) -> float:
    """The fastest estimate, in rad/s. A cost that is softer than the default slows it too, to gain the same margin."""
    default = Cost.default()
    softness = (cost.q[:2].mean() / cost.r[1:3].mean()) / (default.q[:2].mean() / default.r[1:3].mean())
    return FORCE_BANDWIDTH_RAD_S * math.sqrt(np.clip(softness, MIN_SOFTNESS, 1.0))


@jit_no_alloc
def _advance(problem: Problem, history: Array, newest: int, state: Array, start: float, end: float) -> None:
    """Move `state`, (1, FULL_STATE_SIZE), under the commands that were issued from `start` to `end`."""
    duration, command = scratch(1, 1), scratch(1, 4)
    no_jacobians = duration.reshape(1, 1, 1)
    index = newest
    while index > max(newest - COMMAND_HISTORY + 1, 0) and history[index % COMMAND_HISTORY, 0] > start + SAME_TIME_S:
        index -= 1
    while start < end - SAME_TIME_S:
        change = history[(index + 1) % COMMAND_HISTORY, 0] if index < newest else math.inf
        until = min(change, end, start + MAX_INTEGRATION_STEP_S)
        duration[0, 0] = until - start
        for j in range(4):
            command[0, j] = history[index % COMMAND_HISTORY, 1 + j]
        _integrate(state, command, duration[0], problem.parameters, problem.node_parameters, state, no_jacobians, 0)
        start = until
        index += until == change


@jit_no_alloc
def _sensitivity(problem: Problem, state: Array, command: Array, slopes: Array) -> None:
    """Set `slopes`, (3, 7), to the change of the acceleration with each of `ESTIMATED`, at the full `state`."""
    states, commands, disturbances, durations = (
        scratch(4, FULL_STATE_SIZE),
        scratch(4, 4),
        scratch(4, DISTURBANCE_SIZE),
        scratch(1, 4),
    )
    for row in range(4):
        durations[0, row] = NUDGE_S
        for i in range(FULL_STATE_SIZE):
            states[row, i] = state[i]
        for j in range(4):
            commands[row, j] = command[j]
        for i in range(DISTURBANCE_SIZE):
            disturbances[row, i] = problem.node_parameters[0, i] + NUDGE_M_S * (row < 3 and i == ESTIMATED[row])
    _integrate(states, commands, durations[0], problem.parameters, disturbances, states, durations.reshape(1, 1, 4), 0)
    thrust = to_world(orientation_of(state), (0.0, 0.0, state[LAGGED_THRUST]))
    for axis in range(3):
        for other in range(3):
            slopes[axis, other] = (states[other, VX + axis] - states[3, VX + axis]) / (NUDGE_S * NUDGE_M_S)
            slopes[axis, 3 + other] = axis == other
        slopes[axis, 6] = thrust[axis]


@jit_no_alloc
def _propagate(observer: DisturbanceObserver, slopes: Array, dt: float, bandwidth: float) -> None:
    """Carry the covariance `dt` seconds on."""
    covariance, disturbance = observer.covariance, observer.disturbance
    for axis in range(3):
        for column in range(FILTER_SIZE):
            for i in range(len(ESTIMATED)):
                covariance[axis, column] += dt * slopes[axis, i] * covariance[3 + i, column]
    for axis in range(3):
        for row in range(FILTER_SIZE):
            for i in range(len(ESTIMATED)):
                covariance[row, axis] += dt * slopes[axis, i] * covariance[row, 3 + i]
    gust = TURBULENCE * (BREEZE_M_S + math.hypot(disturbance[9], disturbance[10]))
    sizes = (gust, gust, gust / 2, FORCE_DEVIATION_M_S2, FORCE_DEVIATION_M_S2, FORCE_DEVIATION_M_S2, THRUST_DEVIATION)
    kept = math.exp(-dt / CORRELATION_TIME_S)
    # Air cannot rise for long. A force can last, but with a bounded variance, so the wind explains what it can.
    disturbance[ESTIMATED[UPDRAFT]] *= kept
    for i in range(3 + UPDRAFT, FILTER_SIZE - 1):
        for j in range(FILTER_SIZE):
            covariance[i, j] *= kept
            covariance[j, i] *= kept
    for i in range(len(ESTIMATED)):
        covariance[3 + i, 3 + i] += (1 - kept**2) * sizes[i] ** 2
    # What the model misses from moment to moment is taken to be such that no estimate outruns its bandwidth.
    for axis in range(3):
        for other in range(3):
            for i in range(len(ESTIMATED)):
                for j in range(len(ESTIMATED)):
                    shared = slopes[axis, i] * covariance[3 + i, 3 + j] * slopes[other, j]
                    covariance[axis, other] += shared * dt / bandwidth


@jit_no_alloc
def _correct(observer: DisturbanceObserver, state: Array, measured: Array, noise: float) -> None:
    """The Kalman update by the measured velocity, whose standard deviation is `noise`, one axis at a time."""
    covariance, disturbance, column = observer.covariance, observer.disturbance, scratch(1, FILTER_SIZE)[0]
    for axis in range(3):
        variance = covariance[axis, axis] + noise**2 + 1e-12
        innovation = measured[VX + axis] - state[VX + axis]
        if not abs(innovation) < MAX_INNOVATION + 2 * NOISE_BAND * noise:
            state[VX + axis] = measured[VX + axis]
            continue
        for i in range(FILTER_SIZE):
            column[i] = covariance[i, axis]
        for i in range(FILTER_SIZE):
            change = column[i] / variance * innovation
            if i < 3:
                state[VX + i] += change
            else:
                disturbance[ESTIMATED[i - 3]] = clamp(disturbance[ESTIMATED[i - 3]] + change, MAX_DISTURBANCES[i - 3])
            for j in range(FILTER_SIZE):
                covariance[i, j] -= column[i] * column[j] / variance


@jit_no_alloc
def _measure_noise(observer: DisturbanceObserver, part: int, innovations: Array, logged: float, dt: float) -> float:
    """The noise of the position (part 0) or the velocity (1): that of the logs, or more if this flight has more."""
    known = max(math.sqrt(observer.variances[part]), logged)
    for axis in range(3):
        # The change of the noise since the last measurement has twice its variance. A jump counts for little.
        change = clamp(innovations[axis] - observer.residuals[part, axis], 2 * NOISE_BAND * known + NOISE_GROWTH)
        observer.variances[part] += (change**2 / 2 - observer.variances[part]) * dt / (3 * (NOISE_MEMORY_S + dt))
    return max(math.sqrt(observer.variances[part]), logged)


@jit_no_alloc
def _residual(innovation: float, noise: float, slope_noise: float, dt: float) -> float:
    """The part of an innovation in position or attitude that is put down to noise."""
    bandwidth = max(math.hypot(slope_noise, SLOPE_BIAS) / (noise + 1e-9), MIN_POSE_BANDWIDTH_RAD_S)
    is_jump = not abs(innovation) < 2 * NOISE_BAND * noise
    return 0.0 if is_jump else clamp(innovation * math.exp(-bandwidth * dt), NOISE_BAND * noise)


@kernel
def observe(
    observer: DisturbanceObserver,
    problem: Problem,
    newest: int,
    measured: Array,
    last: float,
    t: float,
    delay: float,
    noise: Array,
    bandwidth: float,
    out: Array,
) -> None:
    """Take in the state measured at `t`, and set `out` to the full state that a command issued now will act on.

    `last` is the time of the measurement before, `newest` counts the commands in the history from zero, and `noise` is
    the model's. `bandwidth` is that of `choose_bandwidth`.
    """
    rows, slopes, innovations = scratch(1, FULL_STATE_SIZE), scratch(3, len(ESTIMATED)), scratch(2, 3)
    state, dt, disturbance = rows[0], t - last, observer.disturbance
    for i in range(FULL_STATE_SIZE):
        state[i] = observer.state[i]
    _advance(problem, observer.history, newest, rows, last - delay, t - delay)
    for axis in range(3):
        innovations[0, axis] = measured[axis] - state[axis]
        innovations[1, axis] = measured[VX + axis] - state[VX + axis]
    deviations = (
        _measure_noise(observer, 0, innovations[0], noise[0], dt),
        _measure_noise(observer, 1, innovations[1], noise[2], dt),
    )
    _sensitivity(problem, state, observer.history[newest % COMMAND_HISTORY, 1:], slopes)
    _propagate(observer, slopes, dt, bandwidth / math.sqrt(max(deviations[1] / QUIET_VELOCITY_M_S, 1.0)))
    wind = (disturbance[9], disturbance[10], disturbance[11])
    _correct(observer, state, measured, deviations[1])
    for axis in range(3):
        observer.trend[axis] += (disturbance[9 + axis] - wind[axis] - dt * observer.trend[axis]) / (TREND_TIME_S + dt)
        twist = clamp(measured[WX + axis] - state[WX + axis], MAX_INNOVATION) / (1 + TORQUE_BANDWIDTH_RAD_S * dt)
        disturbance[3 + axis] = clamp(disturbance[3 + axis] + TORQUE_BANDWIDTH_RAD_S * twist, MAX_TORQUE_RAD_S2)
        observer.residuals[0, axis] = _residual(innovations[0, axis], deviations[0], deviations[1], dt)
        observer.residuals[1, axis] = clamp(measured[VX + axis] - state[VX + axis], NOISE_BAND * deviations[1])
        state[axis] = measured[axis] - observer.residuals[0, axis]
        state[VX + axis] = measured[VX + axis] - observer.residuals[1, axis]
        state[WX + axis] = measured[WX + axis]
    x, y, z = rotation_vector(attitude_error(orientation_of(state), orientation_of(measured)))
    angle = math.sqrt(x * x + y * y + z * z) + 1e-12
    share = _residual(angle, noise[1], noise[3], dt) / angle
    set_orientation(state, retract_attitude(orientation_of(measured), (share * x, share * y, share * z)))
    for i in range(FULL_STATE_SIZE):
        observer.state[i] = state[i]
    _advance(problem, observer.history, newest, rows, t - delay, t)
    # The quaternion keeps the sign of the plan that it starts.
    same_sign = attitude_error(orientation_of(state), orientation_of(out))[3] >= 0
    for i in range(FULL_STATE_SIZE):
        out[i] = state[i] if same_sign or not QX <= i <= QW else -state[i]
