"""What every method works from: runs of an expert on a linear system, which may vary along a manoeuvre."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from lfd_ros.arrays import Array, Mask
from lfd_ros.compiled.cache import kernel
from lfd_ros.learning.feedback.delay import Reaction


@dataclass(frozen=True, eq=False)
class LinearRuns:
    """x' = a[k] x + b[k] u, and N rows of runs laid end to end. Weights are one vector: q, then r."""

    a: Array
    """(K, n, n). K is 1 for a system that does not vary."""
    b: Array
    states: Array
    """(N, n)."""
    inputs: Array
    """(N, m)."""
    knots: NDArray[np.intp]
    """(N,): the k of each row."""
    ages: NDArray[np.intp]
    """(N,): how many rows of its run come before each row."""
    weighed: int
    """The cost weighs this many of the states, from the first."""
    from_rest: bool
    """Whether the expert's errors begin with each run, or the run is cut from a longer flight."""

    @property
    def process_noise(self) -> Array:
        """What the dynamics do not explain of each row's state: all of it, at the start of a run."""
        expected = np.roll(self.advanced(self.states, self.inputs), 1, axis=0)
        return np.asarray(self.states - expected * (self.ages > 0)[:, None])

    def advanced(self, states: Array, inputs: Array) -> Array:
        """Each row's successor under that row's dynamics."""
        return apply_by_knot(self.a, self.knots, states) + apply_by_knot(self.b, self.knots, inputs)

    def squares(self, states: Array, inputs: Array) -> Array:
        """The feature expectations μ: the mean square of everything that is weighed."""
        return np.asarray(np.r_[np.mean(states[:, : self.weighed] ** 2, axis=0), np.mean(inputs**2, axis=0)])

    @property
    def idle(self) -> Mask:
        """Which weights belong to something that never left zero."""
        squares = self.squares(self.states, self.inputs)
        return np.asarray(squares <= np.finfo(float).eps ** 2 * squares.max())

    @property
    def sizes(self) -> Array:
        """The expert's μ, made positive. Weights of 1 / μ charge everything equally, whatever its unit."""
        squares = self.squares(self.states, self.inputs)
        return np.where(self.idle, squares.max(), squares)


@dataclass(frozen=True, eq=False)
class CostEstimate:
    """The weights, q and then r, that a method found."""

    weights: Array
    margins: Array = field(default_factory=lambda: np.zeros(0))
    """By iteration, for the methods that match features."""
    reaction: Reaction = field(default_factory=Reaction)
    covariance: Array | None = None
    """Of the weights' logarithms, where the method knows it."""

    def uncertain(self, contrasts: Array) -> Mask:
        """Which rows of `contrasts @ log(weights)` are not known to within a factor of two."""
        if self.covariance is None:
            return np.full(len(contrasts), False)
        return np.asarray(np.diag(contrasts @ self.covariance @ contrasts.T) > np.log(2) ** 2)


def apply_by_knot(matrices: Array, knots: NDArray[np.intp], vectors: Array) -> Array:
    """matrices[knots[i]] @ vectors[i] for every row i."""
    if len(matrices) == 1:
        return np.asarray(vectors @ matrices[0].T)
    return _apply_by_knot(np.ascontiguousarray(matrices), knots, np.ascontiguousarray(vectors))


@kernel
def _apply_by_knot(matrices: Array, knots: NDArray[np.intp], vectors: Array) -> Array:
    products = np.empty((len(vectors), matrices.shape[1]))
    for row in range(len(vectors)):
        for i in range(matrices.shape[1]):
            total = 0.0
            for j in range(matrices.shape[2]):
                total += matrices[knots[row], i, j] * vectors[row, j]
            products[row, i] = total
    return products
