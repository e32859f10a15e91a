"""What a problem is made of: the weights of its tracking, further costs, constraints, and free step lengths.

A term is written in SymPy, with the system's states and inputs, and any symbols that the problem is given `data` for.
A term that uses an input does not count at the last node, which has none.
"""

import math
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike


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
class Residual:
    """The cost ½ · weight · expression², with one weight for all N + 1 nodes, or one for each."""

    expression: Any
    weight: ArrayLike = 1.0


@dataclass(frozen=True)
class LinearCost:
    """The cost weight · expression, with one weight for all N + 1 nodes, or one for each."""

    expression: Any
    weight: ArrayLike = 1.0


@dataclass(frozen=True)
class Constraint:
    """A `relation`, such as `z >= 0.3` or `sympy.Eq(v, 0)`, that holds at some nodes."""

    name: str
    relation: Any
    nodes: Any = None
    """An index into the N + 1 nodes, such as −1 for the last. By default, all."""
    penalty: float = math.inf
    """The cost of breaking it by one unit at one node. It holds exactly wherever that is cheaper."""


@dataclass(frozen=True)
class FreeTime:
    """Each step's length is an unknown within these limits, and a second costs `weight`."""

    shortest: float
    longest: float
    weight: float = 1.0


Term = Residual | LinearCost | Constraint
