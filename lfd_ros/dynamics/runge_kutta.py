"""One classical Runge-Kutta step and its Jacobian, for `LANES` nodes at once. A template: see `instantiate_template`.

Each scratch matrix has a row for a quantity, and a column, or lane, for a node.
"""

from functools import partial
from typing import Any

from lfd_ros.arrays import Array
from lfd_ros.compiled.cache import jit_inlined, kernel, template_subject
from lfd_ros.compiled.formulas import formula
from lfd_ros.compiled.simd import LANES, fill, load, multiply_add, multiply_lanes, scratch, splat, store
from lfd_ros.dynamics.chain_rule import NEXT_STAGE_FRACTIONS, STAGE_WEIGHTS, ChainRule

_rule = ChainRule(template_subject(__name__))
STATES = len(_rule.system.states)
INPUTS = len(_rule.system.inputs)
COLUMNS = STATES + INPUTS
NODE_PARAMETERS = len(_rule.system.node_parameters)
SYMBOLS = len(_rule.symbols)
PARTIALS = len(_rule.pattern)
FIRST_ACTIVE = _rule.first_active

_slope = formula(_rule.slope, LANES)
_jacobian = formula(_rule.jacobian, LANES)


def _carrier(groups: int) -> Any:
    """A routine that fills in the tangents of the first `groups` groups of columns."""
    if not groups:
        return jit_inlined(lambda duration, partials, identity, tangents: None)
    earlier, columns = _carrier(groups - 1), tuple(_rule.groups[groups - 1][1])
    carry = formula(partial(_rule.carry, groups - 1), LANES)

    @jit_inlined
    def carry_group(duration: Array, partials: Array, identity: Array, tangents: Array) -> None:
        earlier(duration, partials, identity, tangents)
        for column in columns:
            carry((duration, partials, identity[COLUMNS - column], tangents[column * STATES]))

    return carry_group


_carry = _carrier(len(_rule.groups))


@kernel
def integrate(
    states: Array,
    inputs: Array,
    durations: Array,
    parameters: Array,
    node_parameters: Array,
    successors: Array,
    jacobians: Array,
    input_column: int,
) -> None:
    """Set successors[k] = F(states[k], inputs[k]) for each row of `inputs`.

    Unless `input_column` is zero, also put ∂F/∂x in the first columns of jacobians[k], and ∂F/∂u from that column on.
    `jacobians` starts as zeros.
    """
    point = scratch(SYMBOLS, LANES)
    start = scratch(STATES, LANES)
    slope = scratch(STATES, LANES)
    result = scratch(STATES, LANES)
    duration = scratch(1, LANES)
    partials = scratch(4 * PARTIALS, LANES)
    tangents = scratch(COLUMNS * STATES, LANES)
    # A row of ones between rows of zeros is any column of the identity, by where one starts to read.
    identity = scratch(2 * COLUMNS, LANES)
    if input_column:
        fill(tangents, 0.0)
        fill(identity, 0.0)
        store(identity, COLUMNS * LANES, splat(1.0))
    for index in range(len(parameters)):
        store(point, (COLUMNS + NODE_PARAMETERS + index) * LANES, splat(parameters[index]))

    for first in range(0, len(inputs), LANES):
        count = min(LANES, len(inputs) - first)
        for lane in range(LANES):
            node = first + min(lane, count - 1)
            duration[0, lane] = durations[node]
            for index in range(STATES):
                point[index, lane] = states[node, index]
            for index in range(INPUTS):
                point[STATES + index, lane] = inputs[node, index]
            for index in range(NODE_PARAMETERS):
                point[COLUMNS + index, lane] = node_parameters[node, index]
        for row in range(0, STATES * LANES, LANES):
            store(start, row, load(point, row))
            store(result, row, load(point, row))

        for stage in range(4):
            _slope((point, slope))
            if input_column:
                _jacobian((point, partials[stage * PARTIALS]))
            weight = multiply_lanes(load(duration, 0), splat(STAGE_WEIGHTS[stage]))
            fraction = multiply_lanes(load(duration, 0), splat(NEXT_STAGE_FRACTIONS[stage]))
            for row in range(0, STATES * LANES, LANES):
                store(result, row, multiply_add(weight, load(slope, row), load(result, row)))
                store(point, row, multiply_add(fraction, load(slope, row), load(start, row)))

        for lane in range(count):
            for row in range(STATES):
                successors[first + lane, row] = result[row, lane]
        if input_column:
            _carry(duration, partials, identity, tangents)
            for lane in range(count):
                for row in range(STATES):
                    out = jacobians[first + lane, row]
                    if row < FIRST_ACTIVE:
                        out[row] = 1.0
                    for column in range(FIRST_ACTIVE, STATES):
                        out[column] = tangents[column * STATES + row, lane]
                    for index in range(INPUTS):
                        out[input_column + index] = tangents[(STATES + index) * STATES + row, lane]
