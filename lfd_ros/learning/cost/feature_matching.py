"""Apprenticeship learning (Abbeel and Ng, 2004): find weights whose best policy has the expert's mean squares.

Every μ is divided by the expert's, so units do not matter, and the methods work on the gaps μⱼ − μ_E.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from lfd_ros.arrays import Array
from lfd_ros.compiled.cache import kernel
from lfd_ros.learning.cost.gains import best_gains
from lfd_ros.learning.cost.linear_runs import CostEstimate, LinearRuns, apply_by_knot

MAX_ITERATIONS = 100
MIN_MARGIN = 1e-4
# The least weight, of a vector of length one. A cost needs r > 0.
MIN_WEIGHT = 1e-4


def max_margin(evidence: LinearRuns) -> CostEstimate:
    """Each iteration maximises t with wᵀ(μⱼ − μ_E) ≥ t for every policy j so far, ‖w‖₂ ≤ 1 and w ≥ `MIN_WEIGHT`."""
    import cvxpy
    from cvxpy.atoms.norm import norm

    count = len(evidence.sizes)
    weights, margin, known = cvxpy.Variable(count), cvxpy.Variable(), cvxpy.Parameter((MAX_ITERATIONS, count))
    program = cvxpy.Problem(
        cvxpy.Maximize(margin), [known @ weights >= margin, norm(weights) <= 1, weights >= MIN_WEIGHT]
    )

    def widest(gaps: list[Array]) -> tuple[Array, float]:
        # Repeating the gaps keeps the program's size, so that cvxpy compiles it once.
        known.value = np.resize(gaps, known.shape)
        # An inaccurate w only proposes the next policy, which is judged by its own roll-out.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Solution may be inaccurate")
            program.solve(solver=cvxpy.CLARABEL)
        return np.asarray(weights.value), np.asarray(margin.value).item()

    return _match(evidence, widest)


def projection(evidence: LinearRuns) -> CostEstimate:
    """Each iteration moves a mixture of the policies towards the newest, as near to the expert as that line comes."""
    mixture: Array | None = None

    def nearest(gaps: list[Array]) -> tuple[Array, float]:
        nonlocal mixture
        if mixture is None:
            mixture = gaps[-1]
        elif (towards := gaps[-1] - mixture).any():
            mixture = mixture + np.clip(-(mixture @ towards) / (towards @ towards), 0.0, 1.0) * towards
        excess = np.maximum(mixture, 0.0)
        margin = float(np.linalg.norm(excess))
        return excess / max(margin, MIN_MARGIN), margin

    return _match(evidence, nearest)


def _match(evidence: LinearRuns, choose: Callable[[list[Array]], tuple[Array, float]]) -> CostEstimate:
    """The theory promises that some iterate is good, and not the last: return the one closest to the expert."""
    sizes, expert = evidence.sizes, evidence.squares(evidence.states, evidence.inputs)
    # The learner meets what the expert met: the same first states, and the same disturbances.
    process_noise = evidence.process_noise

    weights, tried, gaps, margins = np.ones(len(sizes)), [], [], []
    for _ in range(MAX_ITERATIONS):
        tried.append(np.maximum(weights, MIN_WEIGHT) / sizes)
        gains = best_gains(evidence, tried[-1])
        states = _roll_out(evidence.a - evidence.b @ gains, evidence.knots, evidence.ages, process_noise)
        gaps.append((evidence.squares(states, apply_by_knot(gains, evidence.knots, states)) - expert) / sizes)
        weights, margin = choose(gaps)
        margins.append(margin)
        if margin < MIN_MARGIN:
            break
    return CostEstimate(tried[int(np.linalg.norm(gaps, axis=1).argmin())], np.array(margins))


@kernel
def _roll_out(closed_loops: Array, knots: NDArray[np.intp], ages: NDArray[np.intp], process_noise: Array) -> Array:
    states = process_noise.copy()
    for row in range(len(states)):
        if ages[row] > 0:
            for i in range(states.shape[1]):
                for j in range(states.shape[1]):
                    states[row, i] += closed_loops[knots[row - 1], i, j] * states[row - 1, j]
    return states
