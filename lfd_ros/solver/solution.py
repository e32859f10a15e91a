"""What a solve ends with."""

from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.solver.elastic import SLACK, VALUE
from lfd_ros.solver.problem import Iterate


class Stop(str, Enum):
    """Why a solve ended."""

    CONVERGED = "converged"
    INFEASIBLE = "a hard constraint cannot be met"
    ITERATIONS = "out of iterations"
    TIME = "out of time"
    STALLED = "no step improves the merit"
    NOT_FINITE = "the model or its derivatives are not finite"


class Violation(NamedTuple):
    """A constraint that is broken at a node, by an amount in its own unit."""

    name: str
    node: int
    amount: float

    def __str__(self) -> str:
        return f"{self.name!r} is broken by {self.amount:.3g} at node {self.node}"


class Legend(NamedTuple):
    """How to read an iterate."""

    durations: Array | None
    """None where each step's length is its last input."""
    names: tuple[str, ...]
    equalities: tuple[bool, ...]
    prices: Array


@dataclass(eq=False, slots=True)
class Solution:
    """The trajectory that a solve ended with, its cost without any penalties, and why it ended."""

    iterate: Iterate
    cost: float
    gap: float
    """The largest sum over one step of |F(x[k], u[k]) − x[k + 1]|. The states obey the model to this."""
    iterations: int
    stop: Stop
    legend: Legend
    tolerance: float

    @property
    def states(self) -> Array:
        """(N + 1, n)."""
        return self.iterate.states

    @property
    def inputs(self) -> Array:
        """(N, m), within the limits whyever the solve ended."""
        return self.iterate.inputs[:, :-1] if self.legend.durations is None else self.iterate.inputs

    @property
    def times(self) -> Array:
        """Of the nodes, (N + 1,), from zero."""
        durations = self.legend.durations
        return np.asarray(np.r_[0.0, np.cumsum(self.iterate.inputs[:, -1] if durations is None else durations)])

    @property
    def converged(self) -> bool:
        """Every hard constraint then holds."""
        return self.stop is Stop.CONVERGED

    @property
    def violation(self) -> Violation | None:
        """The hard constraint that is broken the most beyond the tolerance, or else such a soft one, if any."""
        values, holds = self.iterate.rows[:, :, VALUE], self.iterate.rows[:, :, SLACK] > 0
        amounts = np.where(holds, np.where(self.legend.equalities, np.abs(values), values), 0.0)
        hard = amounts * np.isinf(self.legend.prices)
        amounts = hard if hard.max(initial=0.0) > 2 * self.tolerance else amounts
        if not amounts.max(initial=0.0) > 2 * self.tolerance:
            return None
        node, row = divmod(int(amounts.argmax()), amounts.shape[1])
        return Violation(self.legend.names[row], node, float(amounts[node, row]))
