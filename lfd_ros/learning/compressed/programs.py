"""The convex programs of Lou and Zhao's "Compressed imitation learning", for any number of actions.

`features` is (pairs, n), `actions` (pairs,) counts from 0, and weights are (n, actions): Q = features @ weights.
"""

from __future__ import annotations

import warnings
from copy import deepcopy
from typing import Any

import cvxpy
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from lfd_ros.arrays import Array
from lfd_ros.errors import LfdError
from lfd_ros.learning.compressed.sparsity import Actions, contrast_basis

# cvxpy's own hints leave out its atoms.
cp: Any = cvxpy

# The benchmark `sparse_policy` compares these. SciPy's copy of HiGHS is there with every release of cvxpy.
LINEAR: dict[str, Any] = {"solver": cp.SCIPY, "scipy_options": {"method": "highs-ipm", "presolve": False}}
CONIC: dict[str, Any] = {"solver": cp.CLARABEL}
# A weight below this share of the largest is the solver's rounding.
NEGLIGIBLE = 1e-7
# The margin program takes up this many more features at a time, or as many as it uses if that is more.
BATCH = 64


def match_values(features: Array, values: Array, tolerance: float = 0.0) -> Array:
    """Equation 3 for one column of weights: min ‖w‖₁ subject to |features @ w − values| ≤ tolerance."""
    weights = cp.Variable(features.shape[1])
    misses = features @ weights - values
    _solve(cp.norm1(weights), [misses <= tolerance, misses >= -tolerance], LINEAR)
    return _cleaned(weights.value)


def near_target(features: Array, actions: Actions, target: Array, pull: float, epsilon: float) -> Array:
    """Equation 6: min ‖w‖₁ + pull · ‖w − target‖₂ subject to every lead ≥ −epsilon."""
    weights = cp.Variable(target.shape)
    objective = cp.sum(cp.abs(weights)) + pull * cp.norm(weights - target, "fro")
    _solve(objective, [_leads(features @ weights, actions) >= -epsilon], CONIC)
    return _cleaned(weights.value, np.abs(target).max())


def least_nuclear_norm(features: Array, actions: Actions, count: int, penalty: float) -> Array:
    """Equation 8 with a margin: min penalty · ‖w‖_* + mean slack, subject to every lead ≥ 1 − slack."""
    # The optimum lies in the span of the pairs, so a wide layer costs no more than a narrow one.
    span = np.linalg.svd(features, full_matrices=False)[2].T
    contrasts = contrast_basis(count)
    core = cp.Variable((span.shape[1], count - 1))
    leads = _leads(features @ span @ core @ contrasts, actions)
    norm = cp.norm(core, "fro") if count == 2 else cp.normNuc(core)
    _solve(penalty * norm + cp.sum(cp.pos(1 - leads)) / len(actions), [], CONIC)
    return _cleaned(span @ core.value @ contrasts, 1 / np.abs(features).max())


def least_l1_norm(features: Array, actions: Actions, count: int, l1_weights: Array) -> Array:
    """Equation 4 with a margin: min Σ l1_weights · |w| + mean slack, with every lead ≥ 1 − slack. `l1_weights` is (n,).

    It is solved through its dual, over only those features that the multipliers show to be worth their price.
    """
    # With two actions only the difference of Q matters, so one column of weights will do.
    columns = np.eye(count)[:, int(count == 2) :]
    contrasts, pairs = _contrasts(actions, count)
    effects = (features[pairs, :, None] / l1_weights[:, None] * (contrasts @ columns)[:, None, :]).reshape(
        len(pairs), -1
    )
    effects /= len(actions)
    chosen, weights = np.zeros(effects.shape[1], dtype=bool), np.zeros(effects.shape[1])
    multipliers = cp.Variable(len(pairs), bounds=[0, 1])
    worth = np.abs(effects.sum(axis=0))
    while (wanted := np.flatnonzero(~chosen & (worth > 1 + 1e-6))).size:
        chosen[np.argsort(np.where(chosen, np.inf, -worth))[: max(BATCH, min(chosen.sum(), wanted.size))]] = True
        gains = cp.Variable(int(chosen.sum()), bounds=[-1, 1])
        balance = effects[:, chosen].T @ multipliers == gains
        _solve(-cp.sum(multipliers) / len(actions), [balance], LINEAR)
        weights[chosen] = balance.dual_value
        worth = np.abs(multipliers.value @ effects)
    return _cleaned(weights.reshape(features.shape[1], -1) / l1_weights[:, None] @ columns.T)


def _contrasts(actions: Actions, count: int) -> tuple[Array, NDArray[np.intp]]:
    """A row for each pair and each action that it passed over: +1 for the one taken, −1 for that. And its pair."""
    pairs, others = np.nonzero(actions[:, None] != np.arange(count))
    return np.eye(count)[actions[pairs]] - np.eye(count)[others], pairs


def _leads(values: Any, actions: Actions) -> Any:
    """By how much Q of the expert's action exceeds that of each other action."""
    count = values.shape[1]
    contrasts, pairs = _contrasts(actions, count)
    rows, columns = np.nonzero(contrasts)
    entries = (contrasts[rows, columns], (rows, pairs[rows] * count + columns))
    return sparse.csr_matrix(entries, shape=(len(pairs), values.size)) @ cp.vec(values, order="C")


def _solve(objective: Any, constraints: list[Any], options: dict[str, Any]) -> None:
    problem = cp.Problem(cp.Minimize(objective), constraints)
    try:
        with warnings.catch_warnings():
            # Only the order of the actions matters, which a last digit does not change.
            warnings.filterwarnings("ignore", "Solution may be inaccurate")
            problem.solve(**deepcopy(options))
    except (cp.SolverError, ValueError):
        raise LfdError(f"{options['solver']} failed on these pairs: scale the features to about 1") from None
    if problem.status not in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE):
        raise LfdError(f"no weights fit these pairs ({problem.status}): some contradict each other")


def _cleaned(weights: Any, scale: float = 0.0) -> Array:
    return np.where(np.abs(weights) > NEGLIGIBLE * max(np.abs(weights).max(), scale), weights, 0.0)
