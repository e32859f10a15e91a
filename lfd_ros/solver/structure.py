"""What a compiled solver depends on, and the formulas of its costs and constraints at one node."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy

from lfd_ros.arrays import Array, Mask
from lfd_ros.compiled.formulas import ArrayArgument, Assignments, with_shared_terms
from lfd_ros.compiled.simd import pad_to_lanes
from lfd_ros.dynamics.chain_rule import ChainRule
from lfd_ros.dynamics.system import System
from lfd_ros.solver.elastic import BEND, MODEL_SIZE, PULL, ROW_SIZE, SLOPE, STIFFNESS, VALUE

Entries = defaultdict[tuple[int, int], Any]


@dataclass(frozen=True)
class Structure:
    """The solver works on z = [δx; δu of the step before, if changes are charged; δx of the first node; 1; δu].

    The formulas take the arrays of a node: its state and input, the first state, and its row of the problem's data.
    """

    system: System
    charges_changes: bool
    first: tuple[Any, ...] = ()
    """Symbols for the first state, if the problem is periodic."""
    data: tuple[Any, ...] = ()
    residuals: tuple[tuple[Any, Any], ...] = ()
    """Pairs of a weight and an expression, as are the `linear` costs."""
    linear: tuple[tuple[Any, Any], ...] = ()
    constraints: tuple[Any, ...] = ()
    """Each is at most zero, or is zero if it is one of the `equalities`."""
    equalities: tuple[bool, ...] = ()

    @property
    def key(self) -> str:
        terms = (self.data, self.residuals, self.linear, self.constraints)
        return f"{self.system.key} {self.one} {len(self.first)} {self.equalities} {sympy.srepr(terms, order='none')}"

    @property
    def one(self) -> int:
        """The index of the 1 in z."""
        return len(self.system.states) + self.charges_changes * len(self.system.inputs) + len(self.first)

    @property
    def width(self) -> int:
        return pad_to_lanes(self.one + 1 + len(self.system.inputs))

    @property
    def carried(self) -> Array:
        """The part of a step's matrix, (one + 1, width), that only hands on δu, the first δx and the 1."""
        n, m, one, copied = len(self.system.states), len(self.system.inputs), self.one, len(self.first)
        matrix = np.zeros((one + 1, self.width))
        matrix[n : one - copied, one + 1 : one + 1 + m] = np.eye(one - copied - n, m)
        matrix[one - copied :, one - copied : one + 1] = np.eye(copied + 1)
        return matrix

    @property
    def pattern(self) -> Mask:
        """Where a step's matrix can be other than zero."""
        pattern, rule = self.carried != 0, ChainRule(self.system)
        pattern[: len(self.system.states), self.one] = True
        for index, variable in enumerate(rule.variables):
            pattern[list(rule.reached(index)), self._columns[variable]] = True
        return np.asarray(pattern)

    def cost(self, *arrays: ArrayArgument) -> Assignments:
        *node, target, weights, out = arrays
        squares = [weight * error**2 / 2 for weight, error in self._squares(weights)]
        total = sympy.Add(*squares, *(weight * term for weight, term in self.linear))
        return target.read_into(self.system.targets) + self._given(node, [(out[0], total)])

    def add_cost(self, *arrays: ArrayArgument) -> Assignments:
        """Add the gradient, and `scale` times the Gauss-Newton Hessian, to `out`."""
        *node, target, weights, scale, out = arrays
        entries: Entries = defaultdict(int)
        for weight, error in self._squares(weights):
            self._add_model(entries, self._gradient(error), weight * error, scale[0] * weight)
        for weight, term in self.linear:
            self._add_model(entries, self._gradient(term), weight, 0)
            self._add_curvature(entries, term, weight)
        return target.read_into(self.system.targets) + self._given(node, self._sums(entries, out))

    def values(self, *arrays: ArrayArgument) -> Assignments:
        *node, rows = arrays
        return self._given(node, [(rows[ROW_SIZE * row + VALUE], g) for row, g in enumerate(self.constraints)])

    def add_constraints(self, *arrays: ArrayArgument) -> Assignments:
        """Add each constraint's quadratic model to `out`."""
        *node, models, out = arrays
        entries: Entries = defaultdict(int)
        for row, constraint in enumerate(self.constraints):
            pull, stiffness, bend = (models[MODEL_SIZE * row + part] for part in (PULL, STIFFNESS, BEND))
            self._add_model(entries, self._gradient(constraint, stiffness > 0), pull, stiffness)
            self._add_curvature(entries, constraint, bend)
        return self._given(node, self._sums(entries, out))

    def slopes(self, *arrays: ArrayArgument) -> Assignments:
        """How each constraint changes along the step z."""
        *node, z, models = arrays
        changes = [sum(slope * z[column] for column, slope in self._gradient(g).items()) for g in self.constraints]
        return self._given(node, [(models[MODEL_SIZE * row + SLOPE], change) for row, change in enumerate(changes)])

    @cached_property
    def _columns(self) -> dict[Any, int]:
        starts = ((self.system.states, 0), (self.first, self.one - len(self.first)), (self.system.inputs, self.one + 1))
        return {symbol: start + index for symbols, start in starts for index, symbol in enumerate(symbols)}

    def _squares(self, weights: ArrayArgument) -> list[tuple[Any, Any]]:
        return [*((weights[index], error) for index, error in enumerate(self.system.errors)), *self.residuals]

    def _variables(self, expression: Any) -> list[Any]:
        used = expression.free_symbols
        return [symbol for symbol in self._columns if symbol in used]

    def _gradient(self, expression: Any, counts: Any = True) -> dict[int, Any]:
        """By column of z. Where a term does not count, its slope may well be 0 / 0."""
        slopes = {self._columns[symbol]: expression.diff(symbol) for symbol in self._variables(expression)}
        return {
            column: slope if slope.is_polynomial() else sympy.Piecewise((slope, counts), (0, True))
            for column, slope in slopes.items()
        }

    def _add_model(self, entries: Entries, gradient: dict[int, Any], pull: Any, stiffness: Any) -> None:
        for row, slope in gradient.items():
            entries[max(row, self.one), min(row, self.one)] += pull * slope
            for column, other in gradient.items():
                entries[row, column] += stiffness * (slope * other)

    def _add_curvature(self, entries: Entries, expression: Any, weight: Any) -> None:
        """Only where it bends upwards on the whole: downwards, it could make the model unbounded."""
        if variables := self._variables(expression):
            hessian = sympy.hessian(expression, variables).replace(sympy.DiracDelta, lambda *_: sympy.S.Zero)
            for (row, column), curvature in hessian.todok().items():
                place = self._columns[variables[row]], self._columns[variables[column]]
                entries[place] += sympy.Piecewise((weight * curvature, weight * hessian.trace() > 0), (0, True))

    def _sums(self, entries: Entries, out: ArrayArgument) -> Assignments:
        """Of the Hessian, the Riccati recursion keeps the lower triangle and the inputs' rows."""
        kept = {
            row * self.width + column: entry
            for (row, column), entry in entries.items()
            if row >= column or row > self.one
        }
        return [(out[index], out[index] + entry) for index, entry in kept.items() if entry != 0]

    def _given(self, node: list[ArrayArgument], results: Assignments) -> Assignments:
        symbols = self.system.states, self.system.inputs, self.first, self.data
        reads = [read for array, names in zip(node, symbols, strict=True) for read in array.read_into(names)]
        return reads + with_shared_terms(results)
