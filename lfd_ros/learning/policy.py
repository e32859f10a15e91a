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
from lfd_ros.geometry.state import COMMAND_NAMES, ERROR_NAMES
from lfd_ros.learning.departures import LONGEST_REACTION, aligned_stretches
from lfd_ros.learning.reaction import PROMPT, SIGNIFICANCE, Contest, Reaction
from lfd_ros.learning.whitening import Whitened, lagged, least_variances, regress
from lfd_ros.skills.policy import FEATURES, Policy, body_errors, features
from lfd_ros.skills.reference import KNOT_PERIOD
from lfd_ros.skills.skill import Skill

LINEAR = 1 + len(ERROR_NAMES)
FOLDS = 5
# For a feature and a target of length one, a penalty of 1 keeps nothing.
PENALTIES = np.geomspace(1.0, 0.004, 9)
RIDGE = 1e-9
# The command that undoes each error in a hover, and which way.
CORRECTIONS = {
    "px": ("wy", -1),
    "py": ("wx", 1),
    "pz": ("thrust", -1),
    "roll": ("wx", -1),
    "pitch": ("wy", -1),
    "yaw": ("wz", -1),
}


def learn_policy(flights: Sequence[Flight], skill: Skill) -> tuple[Policy, dict[str, Any]]:
    """What the pilot adds to the planned command for each error from the skill's reference, with findings."""
    stretches = aligned_stretches(flights, skill, "learning a policy")
    errors, departures = body_errors(stretches.states, stretches.targets), stretches.departures
    least = least_variances(departures)

    def linear_laws(reaction: Reaction, rows: NDArray[np.intp]) -> list[tuple[Whitened, Array]]:
        seen = np.roll(errors, reaction.delay, axis=0)
        laws = []
        for departure, floor in zip(departures.T, least[:, None], strict=True):
            history = lagged(np.c_[departure, seen][:, None], rows)
            law = regress(history, floor, RIDGE * np.eye(12), np.zeros(12))
            laws.append((law, law.errors(history)))
        return laws

    def white_errors(reaction: Reaction, rows: NDArray[np.intp]) -> Array:
        return np.hstack([left for _, left in linear_laws(reaction, rows)])

    contest = Contest(white_errors, stretches.ages, least)
    reaction = contest.best(map(Reaction, range(LONGEST_REACTION + 1)))
    reaction = reaction if contest.convinces(reaction) else PROMPT

    rows, library = reaction.rows(stretches.ages), features(np.roll(errors, reaction.delay, axis=0))
    laws = zip(linear_laws(reaction, rows), departures.T, strict=True)
    tables = (law.filters[0] @ lagged(np.c_[library, column][:, None], rows)[0] for (law, _), column in laws)
    weights = np.array([_sparse_fit(table) for table in tables])
    kept = np.asarray(weights.any(axis=0))
    reacts_to = {
        command: list(compress(FEATURES, row)) for command, row in zip(COMMAND_NAMES, weights != 0, strict=True)
    }
    notes = [f"The policy keeps {kept.sum()} of {len(FEATURES)} features."]
    uncorrected = [
        error
        for error, (command, sign) in CORRECTIONS.items()
        if sign * weights[COMMAND_NAMES.index(command), FEATURES.index(error)] <= 0
    ]
    if uncorrected:
        notes.append(f"The flights show no correction of {', '.join(uncorrected)}, so the policy alone cannot hover.")
    findings = {
        "pilot_delay_s": round(reaction.delay * KNOT_PERIOD, 3),
        "samples": len(rows),
        "reacts_to": reacts_to,
        "uncorrected": uncorrected,
        "notes": notes,
    }
    return Policy(tuple(compress(FEATURES, kept)), weights[:, kept]), findings


def _sparse_fit(table: Array) -> Array:
    """Explain the last column by few features, with the penalty that best predicts held-out blocks of rows.

    Products of errors extrapolate badly, so they are admitted only if they clearly improve that prediction.
    """
    lengths = np.maximum(np.linalg.norm(table, axis=0), RIDGE)
    blocks = np.array([block.T @ block for block in np.array_split(table / lengths, FOLDS)])
    linear = np.r_[:LINEAR, len(FEATURES)]
    plain, plain_losses = _cross_validated(blocks[:, linear][:, :, linear])
    weights, losses = _cross_validated(blocks)
    gains = plain_losses - losses
    if gains.mean() <= SIGNIFICANCE * gains.std(ddof=1) / np.sqrt(FOLDS):
        weights = np.pad(plain, (0, len(FEATURES) - LINEAR))
    return np.asarray(weights * lengths[-1] / lengths[:-1])


def _cross_validated(blocks: Array) -> tuple[Array, Array]:
    """The weights at the best penalty, and its loss on each block when that is held out."""
    whole = blocks.sum(axis=0)

    def loss(block: Array, penalty: float) -> float:
        mixture = np.r_[relaxed_lasso(whole - block, penalty * (1 - 1 / FOLDS)), -1.0]
        return float(mixture @ block @ mixture)

    losses = np.array([[loss(block, penalty) for block in blocks] for penalty in PENALTIES])
    best = losses.sum(axis=1).argmin()
    return relaxed_lasso(whole, PENALTIES[best]), losses[best]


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
