"""The iterations of iLQR: multiple shooting, with a primal-dual barrier for the limits. A template: see `specialised`.

States and inputs are both unknowns, and the gaps F(x[k], u[k]) − x[k + 1] close as the iterations go. Each iteration is
one Riccati pass, then a line search on the merit

    cost − barrier · Σ log(slack) + penalty · Σ |gap|.
"""

import math
from typing import NamedTuple

from lfd_ros.arrays import Array
from lfd_ros.compiled.cache import inlined, kernel, lean, subject_of
from lfd_ros.compiled.formulas import formula
from lfd_ros.compiled.simd import LANES, dot, fill, scratch
from lfd_ros.control.problem import (
    BARRIER,
    CONVERGED,
    DAMPING,
    NOT_FINITE,
    PENALTY,
    RUNNING,
    STALLED,
    Iterate,
    Problem,
    Structure,
    Workspace,
)
from lfd_ros.control.riccati import minimise, mirror, pull_back

_structure: Structure = subject_of(__name__)
STATES = len(_structure.system.states)
INPUTS = len(_structure.system.inputs)
CHARGES_CHANGES = _structure.charges_changes
ONE = _structure.one
FIRST_INPUT = ONE + 1
WIDTH = _structure.width

_integrate = _structure.system.integrate
_state_cost = formula(_structure.cost)
_add_state_cost = formula(_structure.add_cost)

SIGNS = (1.0, -1.0)
START_MARGIN = 0.05


class Measures(NamedTuple):
    cost: float
    log_slacks: float
    gaps: float
    largest_gap: float


@inlined
def _change(problem: Problem, inputs: Array, k: int, j: int) -> float:
    before = inputs[k - 1, j] - problem.planned[k - 1, j] if k else problem.last_departure[j]
    return inputs[k, j] - problem.planned[k, j] - before


@lean
def _measure(problem: Problem, states: Array, inputs: Array, successors: Array) -> Measures:
    term = scratch(1, 1)
    cost = log_slacks = gaps = largest_gap = 0.0
    for k in range(len(states)):
        _state_cost((states[k], problem.reference[k], problem.state_weights[k], term))
        cost += term[0, 0]
    for k in range(len(inputs)):
        effort, slacks, gap = 0.0, 1.0, 0.0
        for j in range(INPUTS):
            effort += problem.input_weights[k, j] * (inputs[k, j] - problem.planned[k, j]) ** 2
            if CHARGES_CHANGES:
                effort += problem.change_weights[k, j] * _change(problem, inputs, k, j) ** 2
            for side in range(2):
                slack = SIGNS[side] * (inputs[k, j] - problem.limits[side, j])
                slacks *= slack if slack < math.inf else 1.0
        for i in range(STATES):
            gap += abs(successors[k, i] - states[k + 1, i])
        cost += 0.5 * effort
        log_slacks += math.log(slacks)
        gaps += gap
        largest_gap = max(largest_gap, gap)
    return Measures(cost, log_slacks, gaps, largest_gap)


@lean
def _backward(problem: Problem, now: Iterate, work: Workspace) -> float:
    """Set the gains. Return the change in cost and barrier that a full step promises, or NaN."""
    value = scratch(WIDTH, WIDTH)
    hessian = scratch(WIDTH, WIDTH)
    spare = scratch(WIDTH, WIDTH)
    scale = scratch(1, 1)
    scale[0, 0] = 1 + now.settings[DAMPING]
    fill(value, 0.0)
    _add_state_cost((now.states[-1], problem.reference[-1], problem.state_weights[-1], scale, value))
    mirror(value, FIRST_INPUT)

    for k in range(len(now.inputs) - 1, -1, -1):
        pull_back(value, work.dynamics[k], hessian, spare, FIRST_INPUT, INPUTS, WIDTH)
        _add_state_cost((now.states[k], problem.reference[k], problem.state_weights[k], scale, hessian))
        for j in range(INPUTS):
            row = FIRST_INPUT + j
            curvature = problem.input_weights[k, j] * scale[0, 0]
            slope = problem.input_weights[k, j] * (now.inputs[k, j] - problem.planned[k, j])
            if CHARGES_CHANGES:
                weight = problem.change_weights[k, j]
                pull = weight * _change(problem, now.inputs, k, j)
                curvature += weight
                slope += pull
                hessian[STATES + j, STATES + j] += weight
                hessian[row, STATES + j] -= weight
                hessian[ONE, STATES + j] -= pull
            for side in range(2):
                nearness = SIGNS[side] / (now.inputs[k, j] - problem.limits[side, j])
                curvature += now.duals[k, side, j] * nearness
                slope -= SIGNS[side] * now.settings[BARRIER] * nearness
            hessian[row, row] += curvature
            hessian[row, ONE] += slope
        if not minimise(hessian, work.gains[k], value, FIRST_INPUT, INPUTS, WIDTH):
            return math.nan
    return 0.5 * value[ONE, ONE]


@lean
def _forward(problem: Problem, now: Iterate, work: Workspace, length: float) -> None:
    """Set the trial trajectory, `length` along the step. An input stops just short of its limit.

    Stopping one input, while feedback lets the later ones make up for it, leaves the rest their full step.
    """
    steps = scratch(2, WIDTH)
    fill(steps, 0.0)
    for k in range(len(now.inputs)):
        step, following = steps[k % 2], steps[1 - k % 2]
        step[ONE] = length
        for j in range(INPUTS):
            step[FIRST_INPUT + j] = 0.0
        for j in range(INPUTS):
            work.wanted[k, j] = -dot(work.gains[k, j], step, FIRST_INPUT)
        for j in range(INPUTS):
            least = work.tune[2] * (problem.limits[0, j] - now.inputs[k, j])
            most = work.tune[2] * (problem.limits[1, j] - now.inputs[k, j])
            step[FIRST_INPUT + j] = min(max(work.wanted[k, j], least), most)
            work.trial_inputs[k, j] = now.inputs[k, j] + step[FIRST_INPUT + j]
        for i in range(ONE):
            following[i] = dot(work.dynamics[k, i], step, WIDTH)
        for i in range(STATES):
            work.trial_states[k + 1, i] = now.states[k + 1, i] + following[i]


@lean
def _accept(problem: Problem, now: Iterate, work: Workspace, length: float) -> tuple[float, int]:
    """Move to the trial trajectory, and step the multipliers. Return Σ slack · multiplier, and the count of limits."""
    barrier = now.settings[BARRIER]
    products, count = 0.0, 0
    for k in range(len(now.inputs)):
        for j in range(INPUTS):
            for side in range(2):
                slack = SIGNS[side] * (now.inputs[k, j] - problem.limits[side, j])
                if slack < math.inf:
                    new_slack = SIGNS[side] * (work.trial_inputs[k, j] - problem.limits[side, j])
                    dual = now.duals[k, side, j]
                    dual += (length * (barrier - dual * slack) - dual * SIGNS[side] * work.wanted[k, j]) / slack
                    dual = max(dual, work.tune[5] * barrier / new_slack)
                    now.duals[k, side, j] = dual
                    products += dual * new_slack
                    count += 1
            now.inputs[k, j] = work.trial_inputs[k, j]
        for i in range(STATES):
            now.states[k + 1, i] = work.trial_states[k + 1, i]
    return products, count


@lean
def _begin(problem: Problem, now: Iterate, tune: Array) -> None:
    """Move the inputs inside their limits, and start from a barrier that is in proportion to their cost."""
    scale = 0.0
    for k in range(len(now.inputs)):
        for j in range(INPUTS):
            lower, upper = problem.limits[0, j], problem.limits[1, j]
            room = 0.5 * (upper - lower) if upper - lower < math.inf else 1 + abs(now.inputs[k, j])
            now.inputs[k, j] = min(max(now.inputs[k, j], lower + START_MARGIN * room), upper - START_MARGIN * room)
            scale += problem.input_weights[k, j] * room**2
    barrier = now.settings[BARRIER] = tune[0] * scale / now.inputs.size
    now.settings[PENALTY] = now.settings[DAMPING] = 0.0
    for k in range(len(now.inputs)):
        for j in range(INPUTS):
            for side in range(2):
                now.duals[k, side, j] = barrier / abs(now.inputs[k, j] - problem.limits[side, j])


@kernel
def iterate(
    problem: Problem, now: Iterate, work: Workspace, iterations: int, tolerance: float
) -> tuple[int, int, float, float]:
    """Return why it stopped, the iterations done, the cost and the largest gap."""
    settings, tune = now.settings, work.tune
    data = (problem.durations, problem.parameters, problem.node_parameters, work.successors, work.dynamics)
    measures = Measures(0.0, 0.0, 0.0, 0.0)
    if settings[BARRIER] == 0:
        _begin(problem, now, tune)
    for i in range(STATES):
        work.trial_states[0, i] = now.states[0, i]
    for iteration in range(iterations):
        _integrate(now.states, now.inputs, *data, FIRST_INPUT)
        for k in range(len(now.inputs)):
            for i in range(STATES):
                work.dynamics[k, i, ONE] = work.successors[k, i] - now.states[k + 1, i]
        if iteration == 0:
            measures = _measure(problem, now.states, now.inputs, work.successors)
        promised = _backward(problem, now, work)
        if not math.isfinite(promised + measures.cost + measures.gaps):
            return NOT_FINITE, iteration, measures.cost, measures.largest_gap
        barrier = settings[BARRIER]
        penalty = settings[PENALTY] = max(tune[3] * settings[PENALTY], tune[4] * promised / (measures.gaps + 1e-300))
        merit = measures.cost - barrier * measures.log_slacks + penalty * measures.gaps
        length = 1.0
        while True:
            _forward(problem, now, work, length)
            _integrate(work.trial_states, work.trial_inputs, *data, 0)
            trial = _measure(problem, work.trial_states, work.trial_inputs, work.successors)
            if trial.cost - barrier * trial.log_slacks + penalty * trial.gaps <= merit + tune[6] * measures.cost:
                break
            length *= 0.5
            if length < 1e-5:
                return STALLED, iteration, measures.cost, measures.largest_gap
        measures = trial
        products, count = _accept(problem, now, work, length)
        if measures.largest_gap <= tolerance and max(abs(promised), products) <= tolerance * measures.cost:
            return CONVERGED, iteration + 1, measures.cost, measures.largest_gap
        tune[15] = length
        tune[14] = promised
        settings[DAMPING] = settings[DAMPING] * tune[7] if length == 1.0 else settings[DAMPING] * tune[8] + tune[9]
        if count and length == 1.0:
            settings[BARRIER] = (
                max(tune[1] * products, 0.1 * tolerance * measures.cost, tune[10] * abs(promised)) / count
            )
    return RUNNING, iterations, measures.cost, measures.largest_gap
