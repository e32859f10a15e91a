"""Ridge regression whose penalty and terms are chosen by cross-validation, all from the folds' Gram matrices."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.optimize import nnls

from lfd_ros.arrays import Array, Mask

FOLDS = 8
# For problems in units of their noise, where a penalty of one is the prior itself.
PENALTIES = np.logspace(0, 5, 6)
# Errors beyond this many times the typical one count for less and less.
OUTLIER_SCALE = 3.0
# A term has to remove this share of the error that is left.
MIN_GAIN_SHARE = 0.002
# And this many times the noise's variance, which chance seldom does however short the flights are.
MIN_EVIDENCE = 4.0
# A feature that the others mimic to within this share of its usual size was not explored by the flights.
MIN_EXPLORED_SHARE = 0.01
CONSTRAINT_TOLERANCE = 1e-4
CONSTRAINT_WEIGHT = 1e3  # A constraint that binds counts as much as this many standard errors.


@dataclass(frozen=True)
class Folds:
    """The problem of minimising |design @ x − target|² + penalty · |x|², cut into folds."""

    grams: Array
    """(folds, n + 1, n + 1): AᵀA of each fold's rows of A = [design, target]."""

    @classmethod
    def of(cls, design: Array, target: Array, folds: Sequence[slice] | None = None) -> Folds:
        """`design` has the shape of `target`, then an axis for the terms. The default folds are `split_folds`."""
        tables = (
            np.c_[design[rows].reshape(-1, design.shape[-1]), target[rows].ravel()]
            for rows in folds or split_folds(len(target))
        )
        return cls(np.array([table.T @ table for table in tables]))

    def constrain(self, chosen: Mask, penalty: float, weights: Array, least: Array) -> Folds:
        """The problem whose solution obeys weights @ x ≥ least. The rows that bind become stiff equations."""
        shortfalls = least - weights @ self.solve(chosen, penalty)
        gram = self.grams.sum(axis=0)[:-1, :-1][np.ix_(chosen, chosen)] + penalty * np.eye(chosen.sum())
        white = np.linalg.solve(np.linalg.cholesky(gram), weights[:, chosen].T)
        sizes = np.linalg.norm(white, axis=0)
        if not (shortfalls[sizes > 0] > CONSTRAINT_TOLERANCE).any():
            return self
        # Lawson and Hanson's least-distance program: the rows that bind are those with a multiplier.
        rows = np.flatnonzero(sizes > 0)
        distances = shortfalls[rows] / sizes[rows]
        table = np.vstack([white[:, rows] / sizes[rows], distances / distances.max()])
        binding = rows[nnls(table, np.eye(len(table))[-1], maxiter=30 * len(rows))[0] > 0]
        stiff = CONSTRAINT_WEIGHT * np.c_[weights, least][binding] / sizes[binding, None]
        return Folds(self.grams + stiff.T @ stiff / len(self.grams))

    def solve(self, chosen: Mask, penalty: float) -> Array:
        return _ridge(self.grams.sum(axis=0)[None], chosen, penalty).ravel()

    def held_out(self, chosen: Mask, penalty: float) -> Array:
        """For each fold, the solution from all the others."""
        return _ridge(self.grams.sum(axis=0) - self.grams, chosen, penalty)

    def errors(self, chosen: Mask, penalty: float) -> Array:
        """Each fold's squared error when it is held out."""
        weights = np.c_[self.held_out(chosen, penalty), -np.ones(len(self.grams))]
        return np.asarray((weights[:, None] @ self.grams @ weights[:, :, None]).ravel())

    def standard_errors(self, chosen: Mask, penalty: float) -> Array:
        """The larger of the posterior's, and the jackknife's, which also sees errors that last."""
        gram = self.grams.sum(axis=0)[:-1, :-1][np.ix_(chosen, chosen)]
        variances = self.held_out(chosen, penalty).var(axis=0) * (len(self.grams) - 1)
        posterior = np.linalg.inv(gram + np.eye(len(gram))).diagonal()
        variances[chosen] = np.maximum(variances[chosen], posterior)
        return np.asarray(np.sqrt(variances))

    def best_penalty(self, chosen: Mask, penalties: Array) -> float:
        return float(min(penalties, key=lambda penalty: self.errors(chosen, penalty).sum()))

    def choose(self, core: Mask, moments: Array, penalty: float) -> Mask:
        """Add to `core`, best first, the explored terms whose held-out gain is larger than its standard error."""
        chosen, untried = core.copy(), ~core
        errors = self.errors(chosen, penalty)
        gram = self.grams.sum(axis=0) + penalty * np.diag(np.r_[np.ones(len(core)), 0.0])
        while (untried := untried & find_explored(moments, chosen)).any():
            left = _unexplained(gram, np.r_[chosen, False])
            promise = left[-1, :-1][untried] ** 2 / left.diagonal()[:-1][untried]
            for term in np.flatnonzero(untried)[np.argsort(-promise)]:
                untried[term], chosen[term] = False, True
                gains = errors - self.errors(chosen, penalty)
                if gains.sum() > max(gains.std() * np.sqrt(len(gains)), MIN_GAIN_SHARE * errors.sum(), MIN_EVIDENCE):
                    errors = errors - gains
                    break
                chosen[term] = False
        return chosen


def split_folds(count: int) -> list[slice]:
    """The rows of each fold. They are consecutive, since neighbours in time share their errors."""
    edges = np.linspace(0, count, min(FOLDS, count) + 1).astype(int)
    return [slice(start, end) for start, end in pairwise(edges)]


def find_explored(moments: Array, chosen: Mask) -> Mask:
    """Which terms vary apart from the `chosen`. `moments` are the features' mean products, in their usual sizes."""
    return np.asarray(_unexplained(moments + 1e-12 * np.eye(len(moments)), chosen).diagonal() > MIN_EXPLORED_SHARE**2)


def robust_loss(squares: Array) -> Array:
    """Cauchy's, for squared errors in units of the typical error."""
    return OUTLIER_SCALE**2 * np.log1p(squares / OUTLIER_SCALE**2)


def robust_weights(squares: Array) -> Array:
    """The slope of `robust_loss`."""
    return 1 / (1 + squares / OUTLIER_SCALE**2)


def _unexplained(gram: Array, given: Mask) -> Array:
    """The Gram matrix of what is left of each column when those `given` are regressed out."""
    return np.asarray(gram - gram[:, given] @ np.linalg.solve(gram[np.ix_(given, given)], gram[given]))


def _ridge(grams: Array, chosen: Mask, penalty: float) -> Array:
    terms = np.flatnonzero(chosen)
    matrices = grams[:, terms[:, None], terms] + penalty * np.eye(len(terms))
    solutions = np.zeros((len(grams), len(chosen)))
    solutions[:, terms] = np.linalg.solve(matrices, grams[:, terms, -1:])[..., 0]
    return solutions
