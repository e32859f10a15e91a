"""The formulas of `lfd_ros.dynamics.runge_kutta`: a system's slope, its Jacobian, and that carried through a step."""

from collections import defaultdict
from functools import cached_property
from typing import Any

import sympy

from lfd_ros.compiled.formulas import ArrayArgument, Assignments, with_shared_terms
from lfd_ros.dynamics.system import System

STAGE_WEIGHTS = (1 / 6, 1 / 3, 1 / 3, 1 / 6)
NEXT_STAGE_FRACTIONS = (0.5, 0.5, 1.0, 0.0)


class ChainRule:
    """Rows number the states, and columns the states and then the inputs."""

    def __init__(self, system: System) -> None:
        self.system = system
        self.variables = system.states + system.inputs
        self.symbols = self.variables + system.node_parameters + system.parameters
        self.pattern = [
            (row, column)
            for row, used in enumerate(entry.free_symbols for entry in system.derivative)
            for column, variable in enumerate(self.variables)
            if variable in used
        ]
        # The slope depends on no state before this one, so those columns of a step's Jacobian are the identity's.
        self.first_active = min([len(system.states), *(column for _, column in self.pattern)])
        # Columns that reach the same rows share code that skips the other rows.
        groups = defaultdict(list)
        for column in range(self.first_active, len(self.variables)):
            groups[self.reached(column)].append(column)
        self.groups = list(groups.items())

    def reached(self, column: int) -> tuple[int, ...]:
        """The states that a step can move when this column's variable moves."""
        reached = {column}
        while more := {row for row, source in self.pattern if source in reached} - reached:
            reached |= more
        return tuple(sorted(row for row in reached if row < len(self.system.states)))

    @cached_property
    def _partials(self) -> list[Any]:
        return [self.system.derivative[row].diff(self.variables[column]) for row, column in self.pattern]

    @cached_property
    def _slots(self) -> dict[Any, int]:
        """Where each distinct entry of the Jacobian that is not constant is kept."""
        varying = dict.fromkeys(partial for partial in self._partials if partial.free_symbols)
        return {partial: slot for slot, partial in enumerate(varying)}

    def slope(self, point: ArrayArgument, slope: ArrayArgument) -> Assignments:
        values = [(slope[row], entry) for row, entry in enumerate(self.system.derivative)]
        return point.read_into(self.symbols) + with_shared_terms(values)

    def jacobian(self, point: ArrayArgument, partials: ArrayArgument) -> Assignments:
        values = [(partials[slot], partial) for partial, slot in self._slots.items()]
        return point.read_into(self.symbols) + with_shared_terms(values)

    def carry(
        self, group: int, duration: ArrayArgument, partials: ArrayArgument, seed: ArrayArgument, out: ArrayArgument
    ) -> Assignments:
        """Carry `seed`, one of the group's columns of the identity, through the Jacobians of the four stages."""
        rows, columns = self.groups[group]
        start = {row: seed[row] if row in columns else sympy.S.Zero for row in (*rows, *columns)}
        point, result = dict(start), dict(start)
        assignments: Assignments = []

        def named(value: Any) -> Any:
            if value != 0:
                assignments.append((value_name := sympy.Dummy(), value))
                return value_name
            return value

        for stage, (weight, fraction) in enumerate(zip(STAGE_WEIGHTS, NEXT_STAGE_FRACTIONS, strict=True)):
            terms = defaultdict(list)
            for (row, column), partial in zip(self.pattern, self._partials, strict=True):
                if column in point:
                    slot = self._slots.get(partial)
                    factor = partial if slot is None else partials[stage * len(self.pattern) + slot]
                    terms[row].append(factor * point[column])
            share, advance = named(weight * duration[0]), named(fraction * duration[0])
            for row, products in terms.items():
                slope = named(sympy.Add(*products))
                result[row] = named(result[row] + share * slope)
                point[row] = named(start[row] + advance * slope)
        return assignments + [(out[row], result[row]) for row in rows]
