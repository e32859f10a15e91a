"""Inverse LQR for a linear system that the user brings."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import compress

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse.csgraph import connected_components

from lfd_ros.arrays import Array, check_array
from lfd_ros.errors import LfdError
from lfd_ros.learning.cost.feature_matching import max_margin, projection
from lfd_ros.learning.cost.likelihood import Prior, most_likely
from lfd_ros.learning.cost.linear_runs import LinearRuns
from lfd_ros.learning.feedback.delay import Anticipation
from lfd_ros.learning.feedback.whitening import AR_ORDER
from lfd_ros.skills.cost import Cost

METHODS = ("likelihood", "max_margin", "projection")
MAX_DELAY_STEPS = 500


@dataclass(frozen=True, eq=False)
class LearnedCost(Cost):
    """Each decoupled part of a system has a free scale, which is fixed by giving its first input the weight 1."""

    margins: Array
    """By iteration. Empty for the likelihood."""
    delay: int
    """How late the expert was, in steps. Only the likelihood looks for it."""
    anticipates: Anticipation
    """How a late expert predicted the present state: from the inputs "applied" since, those "meant", or not at all."""
    unidentified: tuple[str, ...]
    """Such as "r[0]": the weights that fix a scale, or that the data leave open."""


def inverse_lqr(
    A: ArrayLike,
    B: ArrayLike,
    demonstrations: Iterable[tuple[ArrayLike, ArrayLike]],
    method: str = "likelihood",
    *,
    longest_delay: int | None = None,
) -> LearnedCost:
    """The diagonals of Q and R whose regulator for x' = A x + B u acts as the expert did.

    Each demonstration is (states, inputs), shaped (T + 1, n) and (T, m). The likelihood tries delays of up to
    `longest_delay` steps: by default, a quarter of the longest demonstration, and at most 500.
    """
    if method not in METHODS:
        raise LfdError(f"the method must be one of {', '.join(METHODS)}, not {method!r}")
    evidence = _evidence(A, B, demonstrations)
    steps, (n, m) = int(evidence.ages.max()) + 1, evidence.b.shape[1:]
    if method == "likelihood":
        if longest_delay is None:
            longest_delay = min(steps // 4, MAX_DELAY_STEPS)
        if not 0 <= longest_delay <= steps // 2:
            raise LfdError(f"longest_delay must be from 0 to {steps // 2} steps, not {longest_delay}")
        if (evidence.ages >= longest_delay + AR_ORDER).sum() <= n + AR_ORDER:
            raise LfdError(
                f"the demonstrations are too short to show the gains on {n} states: the longest has {steps} steps"
            )
        estimate = most_likely(evidence, Prior.vague(1 / evidence.sizes), longest_delay)
    else:
        estimate = max_margin(evidence) if method == "max_margin" else projection(evidence)

    anchors, identity = _anchors(evidence.a[0], evidence.b[0]), np.eye(n + m)
    weights = estimate.weights / estimate.weights[anchors]
    unknown = (anchors == np.arange(n + m)) | evidence.idle | estimate.uncertain(identity - identity[anchors])
    names = [f"q[{index}]" for index in range(n)] + [f"r[{index}]" for index in range(m)]
    reaction = estimate.reaction
    return LearnedCost(
        weights[:n],
        weights[n:],
        estimate.margins,
        reaction.delay,
        reaction.anticipates,
        tuple(compress(names, unknown)),
    )


def _evidence(A: ArrayLike, B: ArrayLike, demonstrations: Iterable[tuple[ArrayLike, ArrayLike]]) -> LinearRuns:
    b = check_array("B", B, None, None)
    n, m = b.shape
    a = check_array("A", A, n, n)
    all_states, all_inputs = [], []
    for index, pair in enumerate(demonstrations):
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise LfdError(f"demonstration {index} must be a pair: pass [(states, inputs), ...]")
        all_inputs.append(check_array(f"demonstration {index}'s inputs", pair[1], None, m))
        all_states.append(check_array(f"demonstration {index}'s states", pair[0], len(all_inputs[-1]) + 1, n)[:-1])
    if not (any(map(np.any, all_states)) and any(map(np.any, all_inputs))):
        raise LfdError("there is no demonstration in which the states and the inputs leave zero")
    ages = np.concatenate([np.arange(len(inputs)) for inputs in all_inputs])
    return LinearRuns(
        a[None], b[None], np.vstack(all_states), np.vstack(all_inputs), np.zeros_like(ages), ages, n, from_rest=True
    )


def _anchors(a: Array, b: Array) -> NDArray[np.intp]:
    """For each weight, the first input of its decoupled part. A state that is coupled to no input is its own anchor."""
    n, m = b.shape
    coupling = np.abs(np.r_[np.c_[a, b], np.zeros((m, n + m))])
    _, parts = connected_components(coupling > np.finfo(float).eps * coupling.max(), directed=False)
    first_inputs = {parts[index]: index for index in reversed(range(n, n + m))}
    return np.array([first_inputs.get(part, index) for index, part in enumerate(parts)])
