"""Iterative LQR: the inputs, within limits and constraints, that best make a nonlinear system follow a reference."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lfd_ros.arrays import Array, check_array
from lfd_ros.compiled.cache import instantiate_template
from lfd_ros.compiled.simd import aligned_zeros
from lfd_ros.dynamics.system import System
from lfd_ros.errors import LfdError
from lfd_ros.solver.elastic import MODEL_SIZE, MULTIPLIER, ROW_SIZE, SLACK
from lfd_ros.solver.formulation import formulate, track
from lfd_ros.solver.problem import (
    BARRIER,
    CONVERGED,
    DAMPING,
    HARD_PRICE,
    INFEASIBLE,
    NOT_FINITE,
    RUNNING,
    SETTINGS,
    STALLED,
    Iterate,
    Workspace,
)
from lfd_ros.solver.solution import Legend, Solution, Stop
from lfd_ros.solver.terms import FreeTime, Term, Weights

# A problem that takes more iterations than this has shown itself far from convex.
MAX_EASY_ITERATIONS = 16
# After this many, another route gets its turn.
PATIENCE_ITERATIONS = 120
SLOW_BARRIER_SCHEDULE = np.geomspace(1.0, 0.01, 40)
PRICE_RISE = 100.0
NUDGE = 1e-3

_STOPS = {
    CONVERGED: Stop.CONVERGED,
    INFEASIBLE: Stop.INFEASIBLE,
    RUNNING: Stop.ITERATIONS,
    STALLED: Stop.STALLED,
    NOT_FINITE: Stop.NOT_FINITE,
}


@dataclass(frozen=True)
class Budget:
    """When to stop. `tolerance` bounds the gaps, and the cost that could still be saved as a share of the cost."""

    iterations: int = 500
    seconds: float = math.inf
    """Checked after each iteration."""
    tolerance: float = 1e-6

    def __post_init__(self) -> None:
        if not (self.iterations >= 1 and self.seconds > 0 and self.tolerance > 0):
            raise LfdError(f"a budget's iterations, seconds and tolerance must be positive, not {self}")


DEFAULT_BUDGET = Budget()


class _Allowance:
    """What is left of a budget that several routes share."""

    def __init__(self, budget: Budget, began: float, spent: int) -> None:
        self.spent, self.budget, self._deadline = spent, budget, began + budget.seconds

    def take(self, most: float = math.inf) -> Budget | None:
        iterations, seconds = min(self.budget.iterations - self.spent, most), self._deadline - time.perf_counter()
        return Budget(int(iterations), seconds, self.budget.tolerance) if iterations >= 1 and seconds > 0 else None


def _rank(route: Solution) -> tuple[bool, float]:
    """Converged ones by their cost, and then the others by how far they are from being flyable."""
    breach = route.violation.amount if route.violation else 0.0
    return not route.converged, route.cost if route.converged else route.gap + breach


class ILQR:
    """A tracking problem, and the memory to solve it in. Between solves, `problem`'s arrays may be rewritten in place.

    `reference` is (N + 1, n). `planned` inputs are (m,) or (N, m), and `limits` the lower and the upper, (2, m).
    `dt` is one duration or N, and `nodes` holds the system's node parameters, a row a step.

    `terms` add costs and constraints, and `data` gives each further symbol in them one value, or one a node. The
    attribute `data` holds these, to be rewritten in place. With `free_time`, `dt` is a guess. A `periodic` problem's
    first state is an unknown, which the last must equal.
    """

    def __init__(
        self,
        system: System,
        weights: Weights,
        reference: ArrayLike,
        dt: ArrayLike,
        *,
        planned: ArrayLike | None = None,
        limits: ArrayLike | None = None,
        parameters: ArrayLike = (),
        nodes: ArrayLike | None = None,
        terms: Sequence[Term] = (),
        data: Mapping[Any, ArrayLike] | None = None,
        free_time: FreeTime | None = None,
        periodic: bool = False,
    ) -> None:
        tracking = track(system, weights, reference, dt, planned, limits, parameters, nodes)
        self.problem, structure, names = formulate(
            system, tracking, weights.change is not None, terms, data or {}, free_time, periodic
        )
        self.data = MappingProxyType({symbol: self.problem.data[:, at] for at, symbol in enumerate(data or {})})
        self._structure, self._inputs = structure, len(system.inputs)
        self._legend = Legend(
            None if free_time else self.problem.durations, names, structure.equalities, self.problem.prices
        )

        (steps, m), n = self.problem.planned.shape, len(system.states)
        one, width, rows, copied = structure.one, structure.width, len(names), len(structure.first)
        self.work = Workspace(
            aligned_zeros(steps + 1, n),
            aligned_zeros(steps, m),
            aligned_zeros(steps + 1, rows, ROW_SIZE),
            aligned_zeros(steps, n),
            aligned_zeros(steps, one + 1, width),
            aligned_zeros(steps, m, width),
            aligned_zeros(copied, width),
            aligned_zeros(steps, m),
            aligned_zeros(steps + 1, rows, MODEL_SIZE),
        )
        self.work.dynamics[:] = structure.carried
        self._iterate = instantiate_template("lfd_ros.solver.shooting", structure.key, structure).iterate

    def solve(
        self,
        start: ArrayLike,
        guess: Solution | tuple[ArrayLike, ArrayLike] | None = None,
        budget: Budget = DEFAULT_BUDGET,
    ) -> Solution:
        """Solve from the state `start`, which for a periodic problem is only a guess.

        The guess is an earlier solution, for a warm start; or states and inputs, which need not obey the model or the
        constraints; or by default the reference and the planned inputs. With no guess, a problem that proves hard is
        solved a second time along another route, which often ends in another local minimum, and the better solution is
        returned.
        """
        began = time.perf_counter()
        now = self.begin(guess)
        now.states[0] = start = check_array("start", start, now.states.shape[1])
        is_patient = guess is not None or budget.iterations <= PATIENCE_ITERATIONS
        first = self.advance(now, budget, budget.iterations if is_patient else PATIENCE_ITERATIONS)
        is_easy = first.converged and (guess is not None or first.iterations <= MAX_EASY_ITERATIONS)
        if is_easy or (first.stop is Stop.ITERATIONS and first.iterations == budget.iterations < PATIENCE_ITERATIONS):
            return first

        left = _Allowance(budget, began, first.iterations)
        routes = [first]
        if guess is None and (first.iterations or self._legend.names):
            routes.append(self._reconsider(first, start, left))
        if not any(route.converged for route in routes) or self._structure.linear:
            routes = [self._persist(route, left) for route in routes]
        best = min(routes, key=_rank)
        return replace(best, iterations=left.spent)

    def _reconsider(self, first: Solution, start: Array, left: _Allowance) -> Solution:
        """Start again under a barrier as large as the cost, which smooths the problem, and lower it only slowly."""
        now, problem, structure = self.begin(), self.problem, self._structure
        now.states[0] = start
        if not first.iterations:
            # The guess may lie exactly on an obstacle's axis, where the distance has no slope.
            now.states[1:] += NUDGE
        elif (structure.constraints or not first.converged) and not structure.linear:
            # The reference may be out of reach, so begin from where the planned inputs lead.
            inputs, nodes = np.clip(now.inputs, *problem.limits)[:, None], problem.node_parameters[:, None]
            durations = problem.durations[:, None]
            now.states[:] = structure.system.roll_out(now.states[:1], inputs, durations, problem.parameters, nodes)[
                :, 0
            ]
        is_slow = first.converged or structure.linear
        for barrier in abs(first.cost) / now.duals.size * SLOW_BARRIER_SCHEDULE if is_slow and first.cost else ():
            self._spend(now, left, 1)
            now.settings[BARRIER], now.settings[DAMPING] = barrier, max(now.settings[DAMPING], 0.5)
        return self._spend(now, left, PATIENCE_ITERATIONS) or first

    def _persist(self, route: Solution, left: _Allowance) -> Solution:
        """Go on to the end. While hard constraints are bought off, raise their price, as long as that helps."""
        if route.stop is Stop.ITERATIONS and not self._is_bought_off(route):
            route = self._spend(route.iterate, left) or route
        while self._is_bought_off(route) and (before := route.violation):
            dearer = self.begin(route)
            dearer.settings[HARD_PRICE] *= PRICE_RISE
            dearer.rows[:, :, SLACK] = 0.0
            again = self._spend(dearer, left, PATIENCE_ITERATIONS)
            if not again or not (again.converged or left.take()):
                return replace(route, stop=Stop.TIME if left.spent < left.budget.iterations else Stop.ITERATIONS)
            if (after := again.violation) and not again.converged and after.amount > 0.99 * before.amount:
                return replace(route, stop=Stop.INFEASIBLE)
            route = again
        return route

    def _is_bought_off(self, route: Solution) -> bool:
        now = route.iterate
        pulls = np.abs(now.rows[:, :, MULTIPLIER][self.problem.prices == math.inf])
        return route.stop is Stop.INFEASIBLE or (not route.converged and (pulls > now.settings[HARD_PRICE] / 2).any())

    def _spend(self, now: Iterate, left: _Allowance, most: float = math.inf) -> Solution | None:
        if not (budget := left.take(most)):
            return None
        solution = self.advance(now, budget)
        left.spent += solution.iterations
        return solution

    def begin(self, guess: Solution | tuple[ArrayLike, ArrayLike] | None = None) -> Iterate:
        """A new iterate, from a guess as `solve` takes it."""
        states, inputs = self.problem.reference, self.problem.planned
        if isinstance(guess, Solution):
            if (guess.iterate.rows.shape, guess.states.shape, guess.iterate.inputs.shape) != (
                self.work.trial_rows.shape,
                states.shape,
                inputs.shape,
            ):
                raise LfdError(
                    f"the guess solves another problem: its states are {guess.states.shape}, for {states.shape}, "
                    f"and it has {guess.iterate.rows.shape[1]} constraints, for {len(self._legend.names)}"
                )
            return Iterate(*map(np.ndarray.copy, guess.iterate))
        if guess is not None:
            states = check_array("the guess's states", guess[0], *states.shape)
            given = check_array("the guess's inputs", guess[1], len(inputs), self._inputs)
            inputs = np.c_[given, inputs[:, self._inputs :]]
        duals, rows = np.empty((len(inputs), 2, inputs.shape[1])), np.zeros(self.work.trial_rows.shape)
        return Iterate(states.copy(), inputs.copy(), duals, rows, np.zeros(SETTINGS))

    def advance(self, now: Iterate, budget: Budget, most: int | None = None) -> Solution:
        """Improve `now` in place, for the budget's iterations or else `most`."""
        deadline, most = time.perf_counter() + budget.seconds, most or budget.iterations
        stride = most if budget.seconds == math.inf else 1
        iterations = 0
        while True:
            code, done, cost, gap = self._iterate(self.problem, now, self.work, stride, budget.tolerance)
            iterations += done
            is_over = code != RUNNING or iterations >= most
            if is_over or time.perf_counter() >= deadline:
                stop = _STOPS[code] if is_over else Stop.TIME
                return Solution(now, cost, gap, iterations, stop, self._legend, budget.tolerance)
