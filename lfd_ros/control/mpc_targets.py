"""What the controller does to the solver's arrays before each solve: aim at the reference, and shift the last plan."""

import math
from typing import Any

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.compiled.cache import jit_inlined, jit_no_alloc, kernel
from lfd_ros.compiled.simd import scratch
from lfd_ros.dynamics.balance import balance_force
from lfd_ros.dynamics.rotorcraft import ALPHA_X, DISTURBANCE_SIZE, LAGGED_THRUST, WIND, rotorcraft_system
from lfd_ros.geometry.quaternion import attitude_error, conjugate, multiply, to_body
from lfd_ros.geometry.state import GRAVITY_M_S2, VX, VY, VZ, WX, WY, WZ, orientation_of, set_orientation
from lfd_ros.solver.problem import Iterate, Problem
from lfd_ros.trajectory.reference import KNOT_PERIOD_S, Reference

FIRST_INPUT_COLUMN = 13  # In the table of knots, after the 13 columns of the state.
FIRST_CORRECTION_COLUMN = 17
MAX_PULL_M = 1.5  # A target that is further off is moved this near, since a quadratic cost would lunge at it.
# The change of the tilt is taken over this many nodes on either side: a quicker one is not worth following.
SLOPE_NODES = 10
# Each step makes up this share of the force that the targets miss, up to a limit. More overshoots in strong drag.
RELAXATION = 0.6
MAX_TRIM_STEP_M_S2 = 0.5
# The wind is taken to go on changing for this long.
WIND_LEAD_S = 0.2
FIRST_WIND = WIND.start

_integrate = rotorcraft_system().integrate


def knot_table(reference: Reference) -> Array:
    """States, inputs and corrections side by side, after one extrapolated knot that the first cubic piece leans on."""
    table = np.c_[reference.states, reference.inputs, reference.corrections]
    return np.asarray(np.r_[[3 * table[0] - 3 * table[1] + table[min(2, len(table) - 1)]], table])


@jit_inlined
def _interpolate_knots(knots: Array, t: float, column: int) -> Any:
    """Catmull-Rom interpolation of one column, held at both ends."""
    last = len(knots) - 1
    place = min(max(t / KNOT_PERIOD_S + 1, 1.0), last)
    index = int(place)
    s = place - index
    a, b = knots[index - 1, column], knots[index, column]
    c, d = knots[min(index + 1, last), column], knots[min(index + 2, last), column]
    return b + 0.5 * s * (c - a + s * (2 * a - 5 * b + 4 * c - d + s * (3 * (b - c) + d - a)))


@jit_inlined
def _interpolate_held(knots: Array, t: float, column: int) -> Any:
    """A column whose knots are means over the period that follows them."""
    return _interpolate_knots(knots, t - KNOT_PERIOD_S / 2, column)


@kernel
def distance(knots: Array, t: float, state: Array) -> float:
    """How far the state's position is from the reference's at `t`."""
    squares = 0.0
    for axis in range(3):
        squares += (state[axis] - _interpolate_knots(knots, t, axis)) ** 2
    return math.sqrt(squares)


@kernel
def set_reference(
    problem: Problem, knots: Array, t: float, thrust_lag: float, disturbance: Array, trend: Array
) -> None:
    """Set the targets, and the model's disturbances, for a horizon that starts `t` seconds into the reference.

    The wind goes on at its `trend`, in m/s², for a moment, which makes up for the lag of its estimate.
    """
    now = t
    for k in range(len(problem.reference)):
        target = problem.reference[k]
        for i in range(13):
            target[i] = _interpolate_knots(knots, t, i)
        for axis in range(3):
            ahead, behind = (
                _interpolate_knots(knots, t + KNOT_PERIOD_S / 2, WX + axis),
                _interpolate_knots(knots, t - KNOT_PERIOD_S / 2, WX + axis),
            )
            target[ALPHA_X + axis] = (ahead - behind) / KNOT_PERIOD_S
        target[LAGGED_THRUST] = _interpolate_held(knots, t - thrust_lag, FIRST_INPUT_COLUMN)
        if k < len(problem.planned):
            middle = t + problem.durations[k] / 2
            for j in range(4):
                problem.planned[k, j] = _interpolate_held(knots, middle, FIRST_INPUT_COLUMN + j)
            disturbances, lead = problem.node_parameters[k], min(t - now, WIND_LEAD_S)
            for i in range(DISTURBANCE_SIZE):
                disturbances[i] = disturbance[i]
            for i in range(6):
                disturbances[i] += _interpolate_held(knots, middle, FIRST_CORRECTION_COLUMN + i)
            for axis in range(3):
                disturbances[FIRST_WIND + axis] += lead * trend[axis]
            t += problem.durations[k]


@jit_no_alloc
def _predict(problem: Problem, successors: Array) -> None:
    """Where the model takes each target under the planned input."""
    data = problem.durations, problem.parameters, problem.node_parameters
    _integrate(problem.reference, problem.planned, *data, successors, scratch(1, 1).reshape(1, 1, 1), 0)


@jit_inlined
def _turn(trims: Array, k: int) -> Any:
    """The tilt at node k, as a quaternion."""
    x, y = trims[min(k, len(trims) - 1), 0], trims[min(k, len(trims) - 1), 1]
    return x, y, 0.0, math.sqrt(1 - x * x - y * y)


@jit_no_alloc
def _apply(problem: Problem, k: int, turn: Any, thrust: float) -> None:
    """Turn the target at node k, and add to its thrust."""
    target = problem.reference[k]
    set_orientation(target, multiply(orientation_of(target), turn))
    target[WX], target[WY], target[WZ] = to_body(turn, (target[WX], target[WY], target[WZ]))
    target[LAGGED_THRUST] += thrust
    if k < len(problem.planned):
        problem.planned[k, 0] += thrust


@jit_no_alloc
def _balance_forces(problem: Problem, successors: Array, trims: Array, thrust_gain: float, idle_lift: float) -> None:
    """Correct the targets, and the `trims` that they already hold, for the force that they still miss."""
    for k in range(len(problem.planned)):
        dt, target, wanted, reached = (
            problem.durations[k],
            problem.reference[k],
            problem.reference[k + 1],
            successors[k],
        )
        missed = ((wanted[VX] - reached[VX]) / dt, (wanted[VY] - reached[VY]) / dt, (wanted[VZ] - reached[VZ]) / dt)
        pushed = (
            (reached[VX] - target[VX]) / dt,
            (reached[VY] - target[VY]) / dt,
            (reached[VZ] - target[VZ]) / dt + GRAVITY_M_S2,
        )
        orientation = orientation_of(target)
        (x, y, z), lift = to_body(orientation, missed), to_body(orientation, pushed)[2]
        # A tilt turns the thrust, and part of the drag. Of the two, the greater lever gives the more careful step.
        rotors = idle_lift + thrust_gain * target[LAGGED_THRUST]
        if rotors**2 > lift**2:
            lift = rotors
        share = min(RELAXATION, MAX_TRIM_STEP_M_S2 / (math.sqrt(x * x + y * y + z * z) + 1e-9))
        # The tilt is from the reference's own attitude, so that the steps do not add up where the lift is weak.
        undo = conjugate(_turn(trims, k))
        turn, needed = balance_force(to_body(undo, (share * x, share * y, share * z + lift)))
        thrust = target[LAGGED_THRUST] + (needed - lift) / thrust_gain
        extra = (
            min(max(thrust, 2 * problem.limits[0, 0] - GRAVITY_M_S2), 2 * problem.limits[1, 0]) - target[LAGGED_THRUST]
        )
        _apply(problem, k, multiply(undo, turn), extra)
        trims[k, 0], trims[k, 1], trims[k, 2] = turn[0], turn[1], trims[k, 2] + extra
        if k == len(problem.planned) - 1:
            _apply(problem, k + 1, multiply(undo, turn), extra)


@jit_no_alloc
def _follow_turns(problem: Problem, trims: Array) -> None:
    """Add the body rates at which the tilts change along the horizon."""
    for k in range(len(problem.reference)):
        first, last = max(k - SLOPE_NODES, 0), min(k + SLOPE_NODES, len(problem.planned) - 1)
        span = 0.0
        for node in range(first, last):
            span += problem.durations[node]
        change = attitude_error(_turn(trims, last), _turn(trims, first))
        for axis in range(3):
            problem.reference[k, WX + axis] += 2 * change[axis] / span


@kernel
def steady_state_targets(
    problem: Problem,
    successors: Array,
    trims: Array,
    start: Array,
    rate_lag: float,
    thrust_gain: float,
    idle_lift: float,
    steering: Array,
) -> None:
    """Move the targets of attitude and input to what the model, with the disturbance, needs to stay on the path.

    Otherwise the cost would trade a position error against the tilt and thrust that wind or a payload calls for.
    The rotors lift with `idle_lift` + `thrust_gain` · thrust. `successors` is memory to work in, and `steering` turns
    angular acceleration into rate commands. Each row of `trims` is x and y of a tilt's quaternion, and the added
    thrust. A tilt changes the drag that it is meant to balance, so each call improves those of the last.
    """
    for k in range(len(problem.reference)):
        _apply(problem, k, _turn(trims, k), trims[min(k, len(trims) - 1), 2])
    _predict(problem, successors)
    _balance_forces(problem, successors, trims, thrust_gain, idle_lift)
    _follow_turns(problem, trims)
    _predict(problem, successors)
    for k in range(len(problem.planned)):
        settled = 1 - math.exp(-problem.durations[k] / rate_lag)
        for axis in range(3):
            missed = (problem.reference[k + 1, ALPHA_X + axis] - successors[k, ALPHA_X + axis]) / settled
            for j in range(3):
                problem.planned[k, 1 + j] += steering[j, axis] * missed
    away = (problem.reference[0, 0] - start[0], problem.reference[0, 1] - start[1], problem.reference[0, 2] - start[2])
    beyond_reach = 1 - MAX_PULL_M / max(MAX_PULL_M, math.sqrt(away[0] ** 2 + away[1] ** 2 + away[2] ** 2))
    for target in problem.reference:
        for axis in range(3):
            target[axis] -= beyond_reach * away[axis]


@jit_no_alloc
def _shift(values: Array, durations: Array, elapsed: float) -> None:
    """Resample a plan, in place, for nodes that start `elapsed` later. Its end is held."""
    source, past = 0, elapsed
    for k in range(len(values)):
        while source < len(values) - 1 and past >= durations[source]:
            past -= durations[source]
            source += 1
        following = min(source + 1, len(values) - 1)
        share = past / durations[source] if following > source else 0.0
        for i in range(values.shape[1]):
            values[k, i] = values[source, i] + share * (values[following, i] - values[source, i])
        past += durations[min(k, len(durations) - 1)]


@kernel
def shift_plan(now: Iterate, trims: Array, durations: Array, elapsed: float) -> None:
    """Warm start: resample the last plan and its trims, in place, for a horizon that starts `elapsed` s later."""
    _shift(now.states, durations, elapsed)
    _shift(now.inputs, durations, elapsed)
    _shift(trims, durations, elapsed)
