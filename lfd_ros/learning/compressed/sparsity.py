"""What every sparse fit shares: groups of inputs, reweighting, and the prior that favours few of them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betaln

from lfd_ros.arrays import Array, Mask
from lfd_ros.errors import LfdError

Actions = NDArray[np.intp]

REWEIGHTINGS = 2
# An unused input costs 1 + 1 / WEIGHT_FLOOR times what the strongest does, so a later round can still take it up.
WEIGHT_FLOOR = 0.1


@dataclass(frozen=True, eq=False)
class SparseFit:
    """One sparse linear law: inputs @ weights + offset."""

    weights: Array
    """(inputs,), or (inputs, actions)."""
    offset: Array
    penalty: float
    evidence: float
    """The log of how probable its choice of inputs is, given the pairs, less a constant."""


class Groups:
    """Inputs that share a label are kept or dropped together. Without labels, each is alone."""

    def __init__(self, inputs: int, labels: ArrayLike | None = None) -> None:
        labels = np.arange(inputs) if labels is None else np.asarray(labels)
        if labels.shape != (inputs,):
            raise LfdError(f"groups must hold one label for each of the {inputs} inputs, not shape {labels.shape}")
        self._index = np.unique(labels, return_inverse=True)[1]
        self._sizes = np.bincount(self._index)

    def strengths(self, weights: Array) -> Array:
        """By input, the RMS of its group's weights."""
        squares = np.sum(weights.reshape(len(weights), -1) ** 2, axis=1)
        return np.asarray(np.sqrt(np.bincount(self._index, squares) / self._sizes)[self._index])

    def kept(self, weights: Array) -> Mask:
        return self.strengths(weights) > 0

    def l1_weights(self, weights: Array) -> Array:
        """What each input costs in the next round of L1: less, the more its group was used in this one."""
        strengths = self.strengths(weights)
        return np.asarray((1 + WEIGHT_FLOOR) / (strengths / (strengths.max() or 1.0) + WEIGHT_FLOOR))

    def log_prior(self, kept: Mask) -> float:
        """Every number of groups is equally likely, and then every choice of that many."""
        count = len(np.unique(self._index[kept]))
        return float(betaln(count + 1, len(self._sizes) - count + 1))


def contrast_basis(count: int) -> Array:
    """(count − 1, count): orthonormal rows that sum to zero. What all actions' Q have in common chooses none."""
    return np.asarray(np.linalg.svd(np.ones((1, count)))[2][1:])


def spreads(columns: Array) -> Array:
    """Each column's standard deviation, or infinity where it is constant, so that dividing by it gives zeros."""
    deviations = columns.std(axis=0)
    return np.where(deviations > 1e-12 * np.abs(columns).max(axis=0), deviations, np.inf)
