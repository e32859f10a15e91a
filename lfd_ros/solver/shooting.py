"""The iterations of iLQR: multiple shooting, with a primal-dual barrier for limits and constraints. It is a template.

States and inputs are both unknowns, and the gaps F(x[k], u[k]) − x[k + 1] close as the iterations go. Each iteration is
one Riccati pass, then a line search on the merit

    cost + fines − barrier · Σ log(slack) + penalty · Σ |gap| + Σ multiplier · |gap of a constraint|.
"""

import math
from typing import Any, NamedTuple

from lfd_ros.arrays import Array
from lfd_ros.compiled.cache import jit_inlined, jit_no_alloc, kernel, template_subject
from lfd_ros.compiled.formulas import formula
from lfd_ros.compiled.simd import dot, fill, scratch
from lfd_ros.solver.elastic import (
    BEND,
    CENTRALITY,
    EXCESS,
    MULTIPLIER,
    PULL,
    ROW_SIZE,
    SLACK,
    STIFFNESS,
    VALUE,
    Bounds,
    begin,
    condense,
    gap,
    move,
)
from lfd_ros.solver.problem import (
    BARRIER,
    CONVERGED,
    DAMPING,
    HARD_PRICE,
    INFEASIBLE,
    NOT_FINITE,
    PENALTY,
    RUNNING,
    STALLED,
    Iterate,
    Problem,
    Workspace,
)
from lfd_ros.solver.riccati import minimise, mirror, sparse_pull_back
from lfd_ros.solver.schedule import UNMET_WEIGHT, adapt, caution, raise_penalty, start
from lfd_ros.solver.structure import Structure

_structure: Structure = template_subject(__name__)
STATES = len(_structure.system.states)
INPUTS = len(_structure.system.inputs)
CHARGES_CHANGES = _structure.charges_changes
ONE = _structure.one
FIRST_INPUT = ONE + 1
WIDTH = _structure.width
PERIODIC = bool(_structure.first)
FIRST_STATE = ONE - len(_structure.first)
ROWS = len(_structure.constraints)
EQUALITIES = (*_structure.equalities, False)  # Numba cannot index an empty tuple.
HAS_LINEAR = bool(_structure.linear)

_integrate = _structure.system.integrate
_pull_back = sparse_pull_back(_structure.pattern, INPUTS)
_cost = formula(_structure.cost)
_add_cost = formula(_structure.add_cost)
_values = formula(_structure.values)
_add_constraints = formula(_structure.add_constraints)
_slopes = formula(_structure.slopes)

SIGNS = (1.0, -1.0)
START_MARGIN = 0.05
MIN_STEP_SIZE = 1e-6
ROUNDING = 1e-13
# Smaller gaps are not blamed for what it costs to meet the constraints.
LEAST_GAPS = 1e-6
# Lets a problem whose best cost is zero converge.
NO_COST = 1e-18


class Measures(NamedTuple):
    """The terms of the merit function, and the largest gap of any step or constraint."""

    cost: float
    fines: float
    """What is paid for breaking constraints."""
    log_slacks: float
    gaps: float
    largest_gap: float


@jit_inlined
def _merit(measures: Measures, settings: Array) -> float:
    return float(
        measures.cost + measures.fines - settings[BARRIER] * measures.log_slacks + settings[PENALTY] * measures.gaps
    )


@jit_inlined
def _change(problem: Problem, inputs: Array, k: int, j: int) -> float:
    before = inputs[k - 1, j] - problem.planned[k - 1, j] if k else problem.last_departure[j]
    return float(inputs[k, j] - problem.planned[k, j] - before)


@jit_inlined
def _node(problem: Problem, states: Array, inputs: Array, k: int) -> Any:
    return states[k], inputs[min(k, len(inputs) - 1)], states[0], problem.data[k]


@jit_inlined
def _is_constrained(problem: Problem, k: int) -> bool:
    total = 0.0
    for row in range(ROWS):
        total += problem.prices[k, row]
    return total > 0


@jit_inlined
def _bounds(problem: Problem, settings: Array, k: int, row: int) -> Bounds:
    price = problem.prices[k, row] if problem.prices[k, row] < math.inf else settings[HARD_PRICE]
    return -price if EQUALITIES[row] else 0.0, price


@jit_no_alloc
def _measure_cost(problem: Problem, now: Iterate) -> float:
    term, cost = scratch(1, 1), 0.0
    for k in range(len(now.states)):
        _cost((*_node(problem, now.states, now.inputs, k), problem.reference[k], problem.state_weights[k], term))
        cost += term[0, 0]
    return cost


@jit_no_alloc
def _measure(problem: Problem, now: Iterate, successors: Array) -> Measures:
    cost, states, inputs = _measure_cost(problem, now), now.states, now.inputs
    fines = log_slacks = gaps = largest_gap = 0.0
    product = 1.0
    for k in range(len(states)):
        for index in range(ROWS):
            if problem.prices[k, index]:
                row, (lowest, highest) = now.rows[k, index], _bounds(problem, now.settings, k, index)
                fines += highest * row[EXCESS] - lowest * row[SLACK]
                largest_gap = max(largest_gap, abs(gap(row)))
                product *= row[SLACK] * row[EXCESS]
                if not 1e-200 < product < 1e200:
                    log_slacks, product = log_slacks + math.log(product), 1.0
    for k in range(len(inputs)):
        effort, slacks, missed = 0.0, 1.0, 0.0
        for j in range(INPUTS):
            effort += problem.input_weights[k, j] * (inputs[k, j] - problem.planned[k, j]) ** 2
            if CHARGES_CHANGES:
                effort += problem.change_weights[k, j] * _change(problem, inputs, k, j) ** 2
            for side in range(2):
                slack = SIGNS[side] * (inputs[k, j] - problem.limits[side, j])
                slacks *= slack if slack < math.inf else 1.0
        for i in range(STATES):
            missed += abs(successors[k, i] - states[k + 1, i])
        cost += 0.5 * effort
        product *= slacks
        if not 1e-100 < product < 1e100:
            log_slacks, product = log_slacks + math.log(product), 1.0
        gaps += missed
        largest_gap = max(largest_gap, missed)
    return Measures(cost, fines, log_slacks + math.log(product), gaps, largest_gap)


@jit_inlined
def _add_node(problem: Problem, now: Iterate, work: Workspace, k: int, scale: Array, hessian: Array) -> None:
    """Add the model of the node's terms. `scale` holds the factors on the costs' and the constraints' curvature."""
    node = _node(problem, now.states, now.inputs, k)
    _add_cost((*node, problem.reference[k], problem.state_weights[k], scale, hessian))
    if ROWS and _is_constrained(problem, k):
        for row in range(ROWS):
            model = work.models[k, row]
            if problem.prices[k, row]:
                bounds = _bounds(problem, now.settings, k, row)
                hessian[ONE, ONE] += 2 * condense(now.rows[k, row], bounds, now.settings[BARRIER], model)
                model[BEND] *= scale[0, 1]
            else:
                model[PULL] = model[STIFFNESS] = model[BEND] = 0.0
        _add_constraints((*node, work.models[k], hessian))


@jit_no_alloc
def _free_start(value: Array, gain: Array) -> float:
    """Choose the first state too, as if it were an input that sets both δx and its copy in z."""
    hessian = scratch(WIDTH, WIDTH)
    fill(hessian, 0.0)
    mirror(value, FIRST_INPUT)
    hessian[0, 0] = value[ONE, ONE]
    for i in range(STATES):
        own, copy = value[i], value[FIRST_STATE + i]
        hessian[1 + i, 0] = own[ONE] + copy[ONE]
        for j in range(STATES):
            hessian[1 + i, 1 + j] = own[j] + own[FIRST_STATE + j] + copy[j] + copy[FIRST_STATE + j]
        hessian[1 + i, 1 + i] += ROUNDING * (1 + own[i] + copy[FIRST_STATE + i])
    return float(0.5 * value[0, 0]) if minimise(hessian, gain, value, 1, STATES, WIDTH) else math.nan


@jit_no_alloc
def _backward(problem: Problem, now: Iterate, work: Workspace, bends: float) -> float:
    """Set the gains. Return the change in cost and barrier that a full step promises, or NaN."""
    value = scratch(WIDTH, WIDTH)
    hessian = scratch(WIDTH, WIDTH)
    spare = scratch(WIDTH, WIDTH)
    scale = scratch(1, 2)
    scale[0, 0], scale[0, 1] = 1 + now.settings[DAMPING], bends
    fill(value, 0.0)
    _add_node(problem, now, work, len(now.inputs), scale, value)

    for k in range(len(now.inputs) - 1, -1, -1):
        _pull_back(value, work.dynamics[k], hessian, spare)
        _add_node(problem, now, work, k, scale, hessian)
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
    return _free_start(value, work.first_gain) if PERIODIC else float(0.5 * value[ONE, ONE])


@jit_no_alloc
def _forward(problem: Problem, now: Iterate, work: Workspace, length: float) -> None:
    """Set the trial trajectory, `length` along the step. An input stops just short of its limit.

    Stopping one input, while feedback lets the later ones make up for it, leaves the rest their full step.
    """
    reach = 0.99 - 0.025 * caution(now.settings)
    steps = scratch(2, WIDTH)
    fill(steps, 0.0)
    for i in range(STATES):
        if PERIODIC:
            steps[0, i] = steps[0, FIRST_STATE + i] = -length * work.first_gain[i, 0]
        work.trial_states[0, i] = now.states[0, i] + steps[0, i]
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
        if ROWS and _is_constrained(problem, k):
            _slopes((*_node(problem, now.states, now.inputs, k), step, work.models[k]))
        for i in range(ONE):
            following[i] = dot(work.dynamics[k, i], step, WIDTH)
        for i in range(STATES):
            work.trial_states[k + 1, i] = now.states[k + 1, i] + following[i]
    if ROWS:
        last = len(now.inputs)
        _slopes((*_node(problem, now.states, now.inputs, last), steps[last % 2], work.models[last]))


@jit_no_alloc
def _move_rows(problem: Problem, now: Iterate, work: Workspace, length: float) -> tuple[float, float]:
    """Set the trial's constraints. Return their gaps before and after, each weighed by a little over its multiplier."""
    before = after = 0.0
    barrier, kept = now.settings[BARRIER], 0.06 + 0.4 * caution(now.settings)
    for k in range(len(now.states) if ROWS else 0):
        _values((*_node(problem, work.trial_states, work.trial_inputs, k), work.trial_rows[k]))
        for index in range(ROWS):
            if problem.prices[k, index]:
                row, trial, bounds = (
                    now.rows[k, index],
                    work.trial_rows[k, index],
                    _bounds(problem, now.settings, k, index),
                )
                weight = 1.5 * move(row, bounds, barrier, work.models[k, index], length, kept, trial)
                before += weight * abs(gap(row))
                after += weight * abs(gap(trial))
    return before, after


@jit_no_alloc
def _accept(problem: Problem, now: Iterate, work: Workspace, length: float) -> tuple[float, float, int]:
    """Move to the trial, and step the multipliers. Return Σ multiplier · slack, Σ multiplier · gap, and a count."""
    barrier = now.settings[BARRIER]
    products, unmet, count = 0.0, 0.0, 0
    for k in range(len(now.inputs)):
        for j in range(INPUTS):
            for side in range(2):
                slack = SIGNS[side] * (now.inputs[k, j] - problem.limits[side, j])
                if slack < math.inf:
                    new_slack = SIGNS[side] * (work.trial_inputs[k, j] - problem.limits[side, j])
                    dual = now.duals[k, side, j]
                    dual += (length * (barrier - dual * slack) - dual * SIGNS[side] * work.wanted[k, j]) / slack
                    dual = max(dual, CENTRALITY * barrier / new_slack)
                    now.duals[k, side, j] = dual
                    products += dual * new_slack
                    count += 1
            now.inputs[k, j] = work.trial_inputs[k, j]
    for k in range(len(now.states)):
        for i in range(STATES):
            now.states[k, i] = work.trial_states[k, i]
        for index in range(ROWS):
            if problem.prices[k, index]:
                row, (lowest, highest) = now.rows[k, index], _bounds(problem, now.settings, k, index)
                for part in range(ROW_SIZE):
                    row[part] = work.trial_rows[k, index, part]
                unmet += abs(gap(row) * row[MULTIPLIER])
                products += row[SLACK] * (row[MULTIPLIER] - lowest) + row[EXCESS] * (highest - row[MULTIPLIER])
                count += 1
    return products, unmet, count


@jit_no_alloc
def _begin(problem: Problem, now: Iterate) -> None:
    """Move the inputs inside their limits, and start from a barrier that is in proportion to the cost."""
    scale = 0.0
    for k in range(len(now.inputs)):
        for j in range(INPUTS):
            lower, upper = problem.limits[0, j], problem.limits[1, j]
            room = 0.5 * (upper - lower) if upper - lower < math.inf else 1 + abs(now.inputs[k, j])
            now.inputs[k, j] = min(max(now.inputs[k, j], lower + START_MARGIN * room), upper - START_MARGIN * room)
            scale += problem.input_weights[k, j] * room**2
    tracking = 0.0
    for k in range(len(now.states) if ROWS else 0):
        for weight in problem.state_weights[k]:
            tracking += weight / len(now.states)
        for index in range(ROWS):
            now.rows[k, index, SLACK] = 0.0
    linear = abs(_measure_cost(problem, now)) / len(now.inputs) if HAS_LINEAR else 0.0
    start(now.settings, scale / now.inputs.size, tracking, linear)
    for k in range(len(now.inputs)):
        for j in range(INPUTS):
            for side in range(2):
                now.duals[k, side, j] = now.settings[BARRIER] / abs(now.inputs[k, j] - problem.limits[side, j])


@jit_no_alloc
def _resume(problem: Problem, now: Iterate) -> None:
    """Evaluate the constraints, whose data may have changed, and start those that are new."""
    for k in range(len(now.states)):
        _values((*_node(problem, now.states, now.inputs, k), now.rows[k]))
        for index in range(ROWS):
            row, bounds = now.rows[k, index], _bounds(problem, now.settings, k, index)
            if not problem.prices[k, index]:
                row[SLACK] = 0.0
            elif not (row[SLACK] > 0 and bounds[0] < row[MULTIPLIER] < bounds[1]):
                begin(row, bounds, now.settings[BARRIER])
            elif bounds[0] == 0:
                row[SLACK] = max(row[SLACK], row[EXCESS] - row[VALUE])


@jit_no_alloc
def _is_ready(problem: Problem, now: Iterate) -> bool:
    ready = now.settings[BARRIER] > 0
    for k in range(len(now.inputs)):
        for j in range(INPUTS):
            ready &= problem.limits[0, j] < now.inputs[k, j] < problem.limits[1, j]
    return bool(ready)


@jit_no_alloc
def _verdict(problem: Problem, now: Iterate, tolerance: float) -> int:
    """Of an iterate that has settled: a hard constraint may have been bought off."""
    for k in range(len(now.states)):
        for index in range(ROWS):
            value = abs(now.rows[k, index, VALUE]) if EQUALITIES[index] else now.rows[k, index, VALUE]
            if problem.prices[k, index] == math.inf and value > 2 * tolerance:
                return INFEASIBLE
    return CONVERGED


@kernel
def iterate(
    problem: Problem, now: Iterate, work: Workspace, iterations: int, tolerance: float
) -> tuple[int, int, float, float]:
    """Return why it stopped, the iterations done, the cost and the largest gap."""
    settings = now.settings
    data = (problem.durations, problem.parameters, problem.node_parameters, work.successors, work.dynamics)
    tried = Iterate(work.trial_states, work.trial_inputs, now.duals, work.trial_rows, settings)
    measures = Measures(0.0, 0.0, 0.0, 0.0, 0.0)
    if not _is_ready(problem, now):
        _begin(problem, now)
    if ROWS:
        _resume(problem, now)

    for iteration in range(iterations):
        _integrate(now.states, now.inputs, *data, FIRST_INPUT)
        for k in range(len(now.inputs)):
            for i in range(STATES):
                work.dynamics[k, i, ONE] = work.successors[k, i] - now.states[k + 1, i]
        if iteration == 0:
            measures = _measure(problem, now, work.successors)
        for bends in (1.0, 0.0):
            expected = _backward(problem, now, work, bends)
            if not math.isnan(expected):
                break
        if not math.isfinite(expected + measures.cost + measures.gaps):
            return NOT_FINITE, iteration, measures.cost, measures.largest_gap

        length, size = 1.0, abs(measures.cost) + measures.fines
        while True:
            _forward(problem, now, work, length)
            before, after = _move_rows(problem, now, work, length)
            if length == 1:
                raise_penalty(settings, expected - 0.4 * before, max(measures.gaps, LEAST_GAPS if before else ROUNDING))
            _integrate(work.trial_states, work.trial_inputs, *data, 0)
            trial = _measure(problem, tried, work.successors)
            if _merit(trial, settings) + after <= _merit(measures, settings) + before + ROUNDING * size:
                break
            length *= 0.5
            if length < MIN_STEP_SIZE:
                settled = measures.largest_gap <= tolerance and abs(expected) <= tolerance * size + NO_COST
                stop = _verdict(problem, now, tolerance) if settled else STALLED
                return stop, iteration, measures.cost, measures.largest_gap
        measures, size = trial, abs(trial.cost) + trial.fines
        products, unmet, limits = _accept(problem, now, work, length)

        enough = tolerance * size + NO_COST
        if measures.largest_gap <= tolerance and max(abs(expected), products) <= enough:
            return _verdict(problem, now, tolerance), iteration + 1, measures.cost, measures.largest_gap
        share = 1 / max(limits, 1)
        products += UNMET_WEIGHT * unmet
        adapt(
            settings,
            length == 1,
            share * products,
            share * abs(expected),
            0.1 * share * enough,
            share * abs(trial.cost),
        )
    return RUNNING, iterations, measures.cost, measures.largest_gap
