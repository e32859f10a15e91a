"""The arrays that the compiled solver works on."""

from typing import NamedTuple

from lfd_ros.arrays import Array

RUNNING, CONVERGED, INFEASIBLE, STALLED, NOT_FINITE = range(5)
BARRIER, PENALTY, DAMPING, HARD_PRICE, LEAST_PENALTY, MOST_DAMPING = range(SETTINGS := 6)


class Problem(NamedTuple):
    """Minimise ½ Σ (eᵀQe + dᵀRd + ΔdᵀSΔd) and the terms' costs over N steps, within the limits and the constraints.

    e is the errors from `reference`, and d = u − `planned`.
    """

    reference: Array
    planned: Array
    state_weights: Array
    """(N + 1, errors): the diagonals of Q."""
    input_weights: Array
    change_weights: Array
    last_departure: Array
    """d of the step before the first."""
    limits: Array
    """(2, m): lower, then upper. Either may be infinite."""
    durations: Array
    parameters: Array
    node_parameters: Array
    data: Array
    """(N + 1, symbols): what the terms read, their weights included."""
    prices: Array
    """(N + 1, constraints): the cost of breaking each by one unit. Zero where it does not hold, infinite if hard."""


class Iterate(NamedTuple):
    """Everything that one iteration hands to the next."""

    states: Array
    inputs: Array
    duals: Array
    """(N, 2, m): the limits' multipliers."""
    rows: Array
    """(N + 1, constraints, 4): see `lfd_ros.solver.elastic`."""
    settings: Array
    """By `BARRIER` and the indices after it. A barrier of zero means that the rest is not set yet."""


class Workspace(NamedTuple):
    """The memory of one iteration. Each array has a row a step, or a node."""

    trial_states: Array
    trial_inputs: Array
    trial_rows: Array
    successors: Array
    dynamics: Array
    gains: Array
    first_gain: Array
    """Of the first state, if it is free."""
    wanted: Array
    """δu before it is kept within the limits."""
    models: Array
    """Each constraint's part in the quadratic model."""
