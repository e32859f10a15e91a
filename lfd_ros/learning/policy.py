"""The pilot's feedback law, recovered by L1 from a library of features of which few matter."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls

from lfd_ros.arrays import Array
from lfd_ros.flights.flight import Flight
from lfd_ros.geometry.state import COMMAND_NAMES
from lfd_ros.learning.reaction import Reaction, likeliest_reaction
from lfd_ros.learning.whitening import Whitened, filtered, least_variances, regress
from lfd_ros.learning.departures import LONGEST_REACTION, aligned_stretches
from lfd_ros.skills.policy import FEATURES, Policy, body_errors, features
from lfd_ros.skills.reference import KNOT_PERIOD
from lfd_ros.skills.skill import Skill

FOLDS = 5
# For a feature and a target of length one, a penalty of 1 keeps nothing.
PENALTIES = np.geomspace(1.0, 0.004, 9)
RIDGE = 1e-9


def learn_policy(flights: Sequence[Flight], skill: Skill) -> tuple[Policy, dict[str, Any]]:
    """What the pilot adds to the planned command for each error from the skill's reference, with findings."""
    stretches = aligned_stretches(flights, skill, "learning a policy")
    errors, departures = body_errors(stretches.states, stretches.targets), stretches.departures
    least = least_variances(departures)

    def linear_laws(reaction: Reaction, rows: NDArray[np.intp]) -> list[tuple[Whitened, Array]]:
        seen = np.roll(errors, reaction.delay, axis=0)
        laws = []
        for departure, floor in zip(departures.T, least[:, None], strict=True):
            columns = np.c_[departure, seen][:, None]
            law = regress(columns, rows, floor, RIDGE * np.eye(12), np.zeros(12))
            laws.append((law, law.errors(columns, rows)))
        return laws

    def white_errors(reaction: Reaction, rows: NDArray[np.intp]) -> Array:
        return np.hstack([left for _, left in linear_laws(reaction, rows)])

    reaction = likeliest_reaction(white_errors, stretches.ages, least, LONGEST_REACTION, [False])
    rows, library = reaction.rows(stretches.ages), features(np.roll(errors, reaction.delay, axis=0))
    weights = np.array(
        [
            _sparse_fit(filtered(np.c_[library, departure], law.filters, rows))
            for (law, _), departure in zip(linear_laws(reaction, rows), departures.T, strict=True)
        ]
    )
    kept = weights.any(axis=0)
    findings = {"pilot_delay_s": reaction.delay * KNOT_PERIOD, "notes": []}
    return Policy(tuple(compress(FEATURES, kept)), weights[:, kept]), findings


def _sparse_fit(table: Array) -> Array:
    """Explain the last column by few of the others, with the largest penalty that predicts held-out blocks as well
    as any, to within a standard error."""
    lengths = np.maximum(np.linalg.norm(table, axis=0), RIDGE)
    blocks = [block.T @ block for block in np.array_split(table / lengths, FOLDS)]
    whole = np.sum(blocks, axis=0)
    losses = np.zeros((len(PENALTIES), FOLDS))
    for fold, block in enumerate(blocks):
        for index, penalty in enumerate(PENALTIES):
            mixture = np.r_[relaxed_lasso(whole - block, penalty * (1 - 1 / FOLDS)), -1.0]
            losses[index, fold] = mixture @ block @ mixture
    excess = losses - losses[losses.sum(axis=1).argmin()]
    good_enough = excess.mean(axis=1) <= excess.std(axis=1, ddof=1) / np.sqrt(FOLDS)
    return np.asarray(relaxed_lasso(whole, PENALTIES[good_enough.argmax()]) * lengths[-1] / lengths[:-1])


def relaxed_lasso(products: Array, penalty: float) -> Array:
    """Least squares on the features that min ½‖Xw − y‖² + penalty · ‖w‖₁ keeps. `products` is [X y]ᵀ[X y].

    The dual is the shortest z = Xw with |Xᵀ(y − z)| ≤ penalty: a least-distance program, whose multipliers
    non-negative least squares finds exactly.
    """
    gram, overlaps = products[:-1, :-1] + RIDGE * np.eye(len(products) - 1), products[:-1, -1]
    root = np.linalg.cholesky(gram).T
    constraints = np.r_[np.c_[root, -root], [np.r_[overlaps, -overlaps] - penalty]]
    multipliers, _ = nnls(constraints, np.eye(len(constraints))[-1], maxiter=100 * len(gram))
    kept = multipliers.reshape(2, -1).any(axis=0)
    weights = np.zeros(len(gram))
    weights[kept] = np.linalg.solve(gram[np.ix_(kept, kept)], overlaps[kept])
    return weights
