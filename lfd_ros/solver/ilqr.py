"""Iterative LQR: the inputs, within limits, that best make a nonlinear system follow a reference."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass, replace
from enum import Enum

import numpy as np
from numpy.typing import ArrayLike

from lfd_ros.arrays import Array, check_array, to_array
from lfd_ros.compiled.cache import instantiate_template
from lfd_ros.compiled.simd import aligned_zeros
from lfd_ros.dynamics.system import System
from lfd_ros.errors import LfdError
from lfd_ros.solver.problem import (
    BARRIER,
    CAUTION,
    CONVERGED,
    NOT_FINITE,
    RUNNING,
    STALLED,
    Iterate,
    Problem,
    Structure,
    Workspace,
)

# A problem that takes more iterations than this has shown itself far from convex.
MAX_EASY_ITERATIONS = 16
SLOW_BARRIER_SCHEDULE = np.geomspace(1.0, 0.01, 40)


class Stop(str, Enum):
    """Why a solve ended."""

    CONVERGED = "converged"
    ITERATIONS = "out of iterations"
    TIME = "out of time"
    STALLED = "no step improves the merit"
    NOT_FINITE = "the model or its derivatives are not finite"


_STOPS = {CONVERGED: Stop.CONVERGED, RUNNING: Stop.ITERATIONS, STALLED: Stop.STALLED, NOT_FINITE: Stop.NOT_FINITE}


@dataclass(frozen=True)
class Weights:
    """Diagonals in ½ Σ (eᵀ q e + dᵀ r d + Δdᵀ change Δd) + ½ eᵀ final e: one row for all steps, or a row a step.

    e is the system's difference from the reference, and d the input's departure from the planned one.
    """

    q: ArrayLike
    r: ArrayLike
    final: ArrayLike | None = None
    """By default, the last step's q."""
    change: ArrayLike | None = None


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


@dataclass(frozen=True, eq=False)
class Solution:
    """The trajectory that a solve ended with, its cost, and why it ended."""

    iterate: Iterate
    cost: float
    gap: float
    """The largest sum over one step of |F(x[k], u[k]) − x[k + 1]|. The states obey the model to this."""
    iterations: int
    stop: Stop

    @property
    def states(self) -> Array:
        """(N + 1, n)."""
        return self.iterate.states

    @property
    def inputs(self) -> Array:
        """(N, m), within the limits whyever the solve ended."""
        return self.iterate.inputs

    @property
    def converged(self) -> bool:
        return self.stop is Stop.CONVERGED


class ILQR:
    """A tracking problem, and the memory to solve it in. Between solves, `problem`'s arrays may be rewritten in place.

    `reference` is (N + 1, n). `planned` inputs are (m,) or (N, m), and `limits` the lower and the upper, (2, m).
    `dt` is one duration or N, and `nodes` holds the system's node parameters, a row a step.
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
    ) -> None:
        n, m, errors = len(system.states), len(system.inputs), len(system.errors)
        reference = check_array("reference", reference, None, n)
        steps = len(reference) - 1
        if steps < 1:
            raise LfdError(f"the reference needs at least 2 rows, not {len(reference)}")
        q = _weights("q", weights.q, steps, errors)
        final = q[-1:] if weights.final is None else _weights("final", weights.final, 1, errors)
        r = _weights("r", weights.r, steps, m)
        if not r.all():
            raise LfdError("r must be positive, but has a zero")
        self.problem = Problem(
            reference,
            _rows("planned", np.zeros(m) if planned is None else planned, steps, m),
            np.concatenate([q, final]),
            r,
            _weights("change", np.zeros(m) if weights.change is None else weights.change, steps, m),
            np.zeros(m),
            _limits(limits, m),
            *system.data((steps,), dt, parameters, nodes),
        )

        self._system = system
        structure = Structure(system, weights.change is not None)
        one, width = structure.one, structure.width
        shapes = (steps + 1, n), (steps, m), (steps, n), (steps, one + 1, width), (steps, m, width), (steps, m)
        self.work = Workspace(*(aligned_zeros(*shape) for shape in shapes))
        self.work.dynamics[:, one, one] = 1.0
        self.work.dynamics[:, n:one, one + 1 : one + 1 + m] = np.eye(one - n, m)
        self._iterate = instantiate_template("lfd_ros.solver.shooting", f"{system.key} {one}", structure).iterate

    def solve(
        self,
        start: ArrayLike,
        guess: Solution | tuple[ArrayLike, ArrayLike] | None = None,
        budget: Budget = DEFAULT_BUDGET,
    ) -> Solution:
        """Solve from the state `start`.

        The guess is an earlier solution, for a warm start; or states and inputs, which need not obey the model; or by
        default the reference and the planned inputs. With no guess, a problem that proves hard is solved a second time
        along a slower route, which often ends in another local minimum, and the better solution is returned.
        """
        began = time.perf_counter()
        now = self.begin(guess)
        now.states[0] = check_array("start", start, now.states.shape[1])
        first = self.advance(now, budget)
        hard = first.stop is Stop.STALLED or (first.converged and first.iterations > MAX_EASY_ITERATIONS)
        if guess is not None or not hard:
            return first
        return self._reconsider(first, budget.iterations, began + budget.seconds, budget.tolerance)

    def _reconsider(self, first: Solution, iterations: int, deadline: float, tolerance: float) -> Solution:
        """Start again under a barrier as large as the cost, which smooths the problem, and lower it only slowly."""
        now = self.begin()
        now.states[0] = first.states[0]
        if not first.converged:
            # The reference was out of reach, so begin from where the planned inputs lead.
            problem = self.problem
            inputs, nodes = np.clip(now.inputs, *problem.limits)[:, None], problem.node_parameters[:, None]
            path = self._system.roll_out(now.states[:1], inputs, problem.durations[:, None], problem.parameters, nodes)
            now.states[:] = path[:, 0]
        barriers = first.cost / now.duals.size * SLOW_BARRIER_SCHEDULE if first.converged else ()
        for done in range(first.iterations, iterations):
            if time.perf_counter() >= deadline:
                return replace(first, iterations=done)
            second = self.advance(now, Budget(1, tolerance=tolerance))
            if (index := done - first.iterations) < len(barriers):
                now.settings[BARRIER], now.settings[CAUTION] = barriers[index], 1.0
            elif second.stop is not Stop.ITERATIONS:
                better = second.converged and (second.cost < first.cost or not first.converged)
                return replace(second if better else first, iterations=done + 1)
        return replace(first, iterations=iterations)

    def begin(self, guess: Solution | tuple[ArrayLike, ArrayLike] | None = None) -> Iterate:
        """A new iterate, from a guess as `solve` takes it."""
        states, inputs = self.problem.reference, self.problem.planned
        if isinstance(guess, Solution):
            if guess.states.shape != states.shape or guess.inputs.shape != inputs.shape:
                raise LfdError(
                    f"the guess solves another problem: its states are {guess.states.shape}, not {states.shape}"
                )
            return Iterate(*map(np.ndarray.copy, guess.iterate))
        if guess is not None:
            states = check_array("the guess's states", guess[0], *states.shape)
            inputs = check_array("the guess's inputs", guess[1], *inputs.shape)
        return Iterate(states.copy(), inputs.copy(), np.empty((len(inputs), 2, inputs.shape[1])), np.zeros(4))

    def advance(self, now: Iterate, budget: Budget) -> Solution:
        """Improve `now` in place, with its first state fixed."""
        deadline = time.perf_counter() + budget.seconds
        stride = budget.iterations if budget.seconds == math.inf else 1
        iterations = 0
        while True:
            code, done, cost, gap = self._iterate(self.problem, now, self.work, stride, budget.tolerance)
            iterations += done
            if code != RUNNING or iterations >= budget.iterations:
                return Solution(now, cost, gap, iterations, _STOPS[code])
            if time.perf_counter() >= deadline:
                return Solution(now, cost, gap, iterations, Stop.TIME)


def _rows(name: str, values: ArrayLike, steps: int, width: int) -> Array:
    if to_array(name, values).ndim == 2:
        return check_array(name, values, steps, width)
    return np.tile(check_array(name, values, width), (steps, 1))


def _weights(name: str, values: ArrayLike, steps: int, width: int) -> Array:
    weights = _rows(name, values, steps, width)
    if weights.min() < 0:
        raise LfdError(f"{name} must not be negative, but holds {weights.min():g}")
    return weights


def _limits(limits: ArrayLike | None, inputs: int) -> Array:
    bounds = np.outer([-np.inf, np.inf], np.ones(inputs)) if limits is None else to_array("limits", limits)
    if bounds.shape != (2, inputs) or not (bounds[0] < bounds[1]).all():
        raise LfdError(f"limits must be {inputs} lower limits and {inputs} greater ones, not {bounds.tolist()}")
    return bounds
