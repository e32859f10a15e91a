"""Sparse fits to one real action: the lasso proposes inputs, least squares refits them, and evidence ranks them."""

from __future__ import annotations

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lars_path_gram

from lfd_ros.arrays import Array, Mask
from lfd_ros.learning.compressed.sparsity import REWEIGHTINGS, Groups, SparseFit, spreads

MIN_PENALTY = 1e-5  # The lasso's path is followed down to this,
MAX_REFITS = 40  # and refitted at this many points.
RIDGE = 1e-10
# Ratios of signal to noise, over which the evidence is averaged.
SIGNALS = np.geomspace(1.0, 1e12, 49)


def sparse_regressions(
    inputs: Array, action: Array, groups: Groups, penalty: float | None = None, reweightings: int = REWEIGHTINGS
) -> list[SparseFit]:
    """Fits of `inputs @ weights + offset` to `action`, the most probable first.

    On standardised data, each keeps what min ½ mean (Xw − y)² + penalty · Σ price · |w| keeps. Given a `penalty`, there
    is only the last round's fit.
    """
    table = np.c_[inputs, action]
    means, scales = table.mean(axis=0), spreads(table)
    if np.isinf(scales[-1]):
        return [SparseFit(np.zeros(inputs.shape[1]), means[-1], penalty or 1.0, 0.0)]
    table = (table - means) / scales
    products = table.T @ table / len(table)
    gram, overlaps = products[:-1, :-1], products[:-1, -1]

    def refit(kept: Mask, penalty: float) -> SparseFit:
        weights = np.zeros(len(gram))
        weights[kept] = np.linalg.solve(gram[np.ix_(kept, kept)] + RIDGE * np.eye(kept.sum()), overlaps[kept])
        evidence = _log_likelihood(1 - weights @ overlaps, int(kept.sum()), len(table)) + groups.log_prior(kept)
        weights *= scales[-1] / scales[:-1]
        return SparseFit(weights, means[-1] - means[:-1] @ weights, penalty, evidence)

    fits: dict[bytes, SparseFit] = {}
    l1_weights = np.ones(len(gram))
    for _ in range(1 + reweightings):
        penalties, path = _lasso_path(gram, overlaps, l1_weights, penalty or MIN_PENALTY)
        stops = np.unique(np.geomspace(1, len(path), MAX_REFITS).round().astype(int)) - 1
        for stop in () if penalty else stops:
            kept = groups.kept(path[stop])
            if kept.tobytes() not in fits:
                fits[kept.tobytes()] = refit(kept, float(penalties[stop]))
        # Late on the path the weights fit noise, which would be a poor guide to the next round.
        modest = np.count_nonzero(path, axis=1) <= (np.inf if penalty else 0.75 * len(table))
        l1_weights = groups.l1_weights(path[modest][-1])
    if penalty:
        return [refit(groups.kept(path[-1]), penalty)]
    return sorted(fits.values(), key=lambda fit: -fit.evidence)


def _lasso_path(gram: Array, overlaps: Array, l1_weights: Array, least: float) -> tuple[Array, Array]:
    """The penalty at each corner of the path, and the weights there, (corners, inputs)."""
    with warnings.catch_warnings():
        # Raised on dropping an input that others duplicate, which is the right thing to do.
        warnings.simplefilter("ignore", ConvergenceWarning)
        penalties, _, path = lars_path_gram(
            overlaps / l1_weights,
            gram / np.outer(l1_weights, l1_weights),
            n_samples=1,
            alpha_min=least,
            method="lasso",
            max_iter=4 * len(gram),
        )
    # An input that leaves the path keeps a weight of rounding error.
    return penalties, np.where(np.abs(path.T) > 1e-12, path.T / l1_weights, 0.0)


def _log_likelihood(unexplained: float, kept: int, pairs: int) -> float:
    """Of a choice of inputs, with their weights (under Zellner's g-prior) and the noise integrated out."""
    free = pairs - 1
    each = (free - kept) * np.log1p(SIGNALS) - free * np.log1p(SIGNALS * max(unexplained, 0.0))
    return float(np.logaddexp.reduce(each / 2))
