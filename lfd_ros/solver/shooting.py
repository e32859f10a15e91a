"""The iterations of iLQR: multiple shooting, with a primal-dual barrier for the limits. It is a template.

States and inputs are both unknowns, and the gaps F(x[k], u[k]) − x[k + 1] close as the iterations go. Each iteration is
one Riccati pass, then a line search on the merit

    cost − barrier · Σ log(slack) + penalty · Σ |gap|.
"""

import math
from typing import NamedTuple

from lfd_ros.arrays import Array
from lfd_ros.compiled.cache import jit_inlined, jit_no_alloc, kernel, template_subject
from lfd_ros.compiled.formulas import formula
from lfd_ros.compiled.simd import dot, fill, scratch
from lfd_ros.solver.problem import (
    BARRIER,
    CAUTION,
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
from lfd_ros.solver.riccati import minimise, mirror, q_function_hessian

_structure: Structure = template_subject(__name__)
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
FIRST_BARRIER = 0.2
MIN_STEP_SIZE = 1e-6
ROUNDING = 1e-13
# Lets a problem whose best cost is zero converge.
NO_COST = 1e-18


class Measures(NamedTuple):
    """The terms of the merit function, and the largest gap of any step."""

    cost: float
    log_slacks: float
    gaps: float
    largest_gap: float


@jit_inlined
def _merit(measures: Measures, settings: Array) -> float:
    return float(measures.cost - settings[BARRIER] * measures.log_slacks + settings[PENALTY] * measures.gaps)


@jit_inlined
def _change(problem: Problem, inputs: Array, k: int, j: int) -> float:
    before = inputs[k - 1, j] - problem.planned[k - 1, j] if k else problem.last_departure[j]
    return float(inputs[k, j] - problem.planned[k, j] - before)


@jit_no_alloc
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


@jit_no_alloc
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
        q_function_hessian(value, work.dynamics[k], hessian, spare, FIRST_INPUT, INPUTS, WIDTH)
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
    return float(0.5 * value[ONE, ONE])


@jit_no_alloc
def _forward(problem: Problem, now: Iterate, work: Workspace, length: float) -> None:
    """Set the trial trajectory, `length` along the step. An input stops just short of its limit.

    Stopping one input, while feedback lets the later ones make up for it, leaves the rest their full step.
    """
    reach = 0.99 - 0.1 * now.settings[CAUTION]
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
            # No slack shrinks to where rounding could take it to zero.
            guard = ROUNDING * (1 + abs(now.inputs[k, j]))
            least = reach * min(problem.limits[0, j] - now.inputs[k, j] + guard, 0.0)
            most = reach * max(problem.limits[1, j] - now.inputs[k, j] - guard, 0.0)
            step[FIRST_INPUT + j] = min(max(work.wanted[k, j], least), most)
            work.trial_inputs[k, j] = now.inputs[k, j] + step[FIRST_INPUT + j]
        for i in range(ONE):
            following[i] = dot(work.dynamics[k, i], step, WIDTH)
        for i in range(STATES):
            work.trial_states[k + 1, i] = now.states[k + 1, i] + following[i]


@jit_no_alloc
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
                    dual = max(dual, 0.1 * barrier / new_slack)
                    now.duals[k, side, j] = dual
                    products += dual * new_slack
                    count += 1
            now.inputs[k, j] = work.trial_inputs[k, j]
        for i in range(STATES):
            now.states[k + 1, i] = work.trial_states[k + 1, i]
    return products, count


@jit_no_alloc
def _begin(problem: Problem, now: Iterate) -> None:
    """Move the inputs inside their limits, and start from a barrier that is in proportion to their cost."""
    scale = 0.0
    for k in range(len(now.inputs)):
        for j in range(INPUTS):
            lower, upper = problem.limits[0, j], problem.limits[1, j]
            room = 0.5 * (upper - lower) if upper - lower < math.inf else 1 + abs(now.inputs[k, j])
            now.inputs[k, j] = min(max(now.inputs[k, j], lower + START_MARGIN * room), upper - START_MARGIN * room)
            scale += problem.input_weights[k, j] * room**2
    barrier = now.settings[BARRIER] = FIRST_BARRIER * scale / now.inputs.size
    now.settings[PENALTY] = now.settings[DAMPING] = now.settings[CAUTION] = 0.0
    for k in range(len(now.inputs)):
        for j in range(INPUTS):
            for side in range(2):
                now.duals[k, side, j] = barrier / abs(now.inputs[k, j] - problem.limits[side, j])


@jit_no_alloc
def _is_ready(problem: Problem, now: Iterate) -> bool:
    ready = now.settings[BARRIER] > 0
    for k in range(len(now.inputs)):
        for j in range(INPUTS):
            ready &= problem.limits[0, j] < now.inputs[k, j] < problem.limits[1, j]
    return bool(ready)


@jit_no_alloc
def _adapt(settings: Array, full_step: bool, complementarity: float, expected_decrease: float, floor: float) -> None:
    """Set the damping and the barrier for the next iteration. The last three are per limit.

    While full steps succeed, the barrier falls tenfold an iteration. A short step shows a hard problem, on which that
    would jam inputs against the wrong limits, so for a while the barrier keeps in step with what is still to be gained.
    """
    barrier = settings[BARRIER]
    settings[CAUTION] = 0.9 * settings[CAUTION] if full_step else 1.0
    settings[DAMPING] = 0.7 * settings[DAMPING] if full_step else min(2 * settings[DAMPING] + 0.1, 1.0)
    lowered = 0.1 * complementarity if full_step else 0.8 * barrier
    settings[BARRIER] = max(lowered, floor, min(0.5 * settings[CAUTION] * abs(expected_decrease), 2 * barrier))


@kernel
def iterate(
    problem: Problem, now: Iterate, work: Workspace, iterations: int, tolerance: float
) -> tuple[int, int, float, float]:
    """Return why it stopped, the iterations done, the cost and the largest gap."""
    settings = now.settings
    data = (problem.durations, problem.parameters, problem.node_parameters, work.successors, work.dynamics)
    measures = Measures(0.0, 0.0, 0.0, 0.0)
    if not _is_ready(problem, now):
        _begin(problem, now)
    for i in range(STATES):
        work.trial_states[0, i] = now.states[0, i]

    for iteration in range(iterations):
        _integrate(now.states, now.inputs, *data, FIRST_INPUT)
        for k in range(len(now.inputs)):
            for i in range(STATES):
                work.dynamics[k, i, ONE] = work.successors[k, i] - now.states[k + 1, i]
        if iteration == 0:
            measures = _measure(problem, now.states, now.inputs, work.successors)
        expected_decrease = _backward(problem, now, work)
        if not math.isfinite(expected_decrease + measures.cost + measures.gaps):
            return NOT_FINITE, iteration, measures.cost, measures.largest_gap

        # Closing the gaps must be worth more than it costs, or the step would not be downhill in the merit.
        settings[PENALTY] = max(0.95 * settings[PENALTY], 2 * expected_decrease / max(measures.gaps, ROUNDING))
        to_beat = _merit(measures, settings) + ROUNDING * measures.cost
        length = 1.0
        while True:
            _forward(problem, now, work, length)
            _integrate(work.trial_states, work.trial_inputs, *data, 0)
            trial = _measure(problem, work.trial_states, work.trial_inputs, work.successors)
            if _merit(trial, settings) <= to_beat:
                break
            length *= 0.5
            if length < MIN_STEP_SIZE:
                settled = (
                    measures.largest_gap <= tolerance and abs(expected_decrease) <= tolerance * measures.cost + NO_COST
                )
                return CONVERGED if settled else STALLED, iteration, measures.cost, measures.largest_gap
        measures = trial
        products, limits = _accept(problem, now, work, length)

        enough = tolerance * measures.cost + NO_COST
        if measures.largest_gap <= tolerance and max(abs(expected_decrease), products) <= enough:
            return CONVERGED, iteration + 1, measures.cost, measures.largest_gap
        share = 1 / max(limits, 1)
        _adapt(settings, length == 1.0, share * products, share * expected_decrease, 0.1 * share * enough)
    return RUNNING, iterations, measures.cost, measures.largest_gap
