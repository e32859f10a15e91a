"""The arrays that the compiled solver works on, and the formulas of its state cost."""

from typing import Any, NamedTuple

import sympy

from lfd_ros.arrays import Array
from lfd_ros.compiled.formulas import ArrayArgument, Assignments, with_shared_terms
from lfd_ros.compiled.simd import pad_to_lanes
from lfd_ros.dynamics.system import System

RUNNING, CONVERGED, STALLED, NOT_FINITE = range(4)
BARRIER, PENALTY, DAMPING, CAUTION = range(4)


class Problem(NamedTuple):
    """Minimise ½ Σ (eᵀQe + dᵀRd + ΔdᵀSΔd) over N steps, with e the errors from `reference` and d = u − `planned`."""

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


class Iterate(NamedTuple):
    """Everything that one iteration hands to the next."""

    states: Array
    inputs: Array
    duals: Array
    """(N, 2, m): the limits' multipliers."""
    settings: Array
    """By `BARRIER`, `PENALTY`, `DAMPING` and `CAUTION`. A barrier of zero means that the rest is not set yet."""


class Workspace(NamedTuple):
    """The memory of one iteration. Each array has a row a step."""

    trial_states: Array
    trial_inputs: Array
    successors: Array
    dynamics: Array
    gains: Array
    wanted: Array
    """δu before it is kept within the limits."""


class Structure(NamedTuple):
    """What a compiled solver depends on. It works on z = [δx; δu of the step before, if changes are charged; 1; δu]."""

    system: System
    charges_changes: bool

    @property
    def one(self) -> int:
        """The index of the 1 in z."""
        return len(self.system.states) + self.charges_changes * len(self.system.inputs)

    @property
    def width(self) -> int:
        return pad_to_lanes(self.one + 1 + len(self.system.inputs))

    def cost(
        self, state: ArrayArgument, target: ArrayArgument, weights: ArrayArgument, out: ArrayArgument
    ) -> Assignments:
        squares = [weights[index] * error**2 / 2 for index, error in enumerate(self.system.errors)]
        return self._given(state, target, [(out[0], sympy.Add(*squares))])

    def add_cost(
        self,
        state: ArrayArgument,
        target: ArrayArgument,
        weights: ArrayArgument,
        scale: ArrayArgument,
        out: ArrayArgument,
    ) -> Any:
        """Add the gradient, and `scale` times the Gauss-Newton Hessian, to the lower triangle of `out`."""
        errors = sympy.Matrix(self.system.errors)
        jacobian = errors.jacobian(self.system.states)
        weighted = jacobian.T * sympy.diag(*(weights[index] for index in range(len(errors))))
        entries = {self.one * self.width + row: slope for (row, _), slope in (weighted * errors).todok().items()}
        for (row, column), curvature in (weighted * jacobian).todok().items():
            if row >= column:
                entries[row * self.width + column] = scale[0] * curvature
        return self._given(state, target, [(out[index], out[index] + entry) for index, entry in entries.items()])

    def _given(self, state: ArrayArgument, target: ArrayArgument, results: Assignments) -> Assignments:
        return state.read_into(self.system.states) + target.read_into(self.system.targets) + with_shared_terms(results)
