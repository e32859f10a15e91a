"""The best gains for given weights, with no end to the flight in sight, and how they change with those weights."""

from __future__ import annotations

import numpy as np
from scipy.linalg import solve_discrete_lyapunov

from lfd_ros.arrays import Array
from lfd_ros.learning.cost.linear_runs import LinearRuns
from lfd_ros.solver.lqr import lqr, lqr_unchecked

SETTLING_STEPS = 100
NUDGE = 1e-4


def best_gains(evidence: LinearRuns, weights: Array) -> Array:
    """The LQR gains, (K, m, n), under `weights`, which are q and then r."""
    a, b, (q, r) = evidence.a, evidence.b, _matrices(evidence, weights / weights[evidence.weighed :].max())
    if len(a) == 1:
        return lqr(a[0], b[0], q, r).gain[None]
    # The pilot flies on after the manoeuvre, so its last step is repeated until the gains have settled.
    no_constant = np.zeros((1, len(q)))
    final = lqr_unchecked(a[-1:], b[-1:], q[None], r[None], q, SETTLING_STEPS, no_constant).value[0]
    return lqr_unchecked(a, b, q[None], r[None], final, len(a), no_constant).gain


def gains_and_slopes(evidence: LinearRuns, weights: Array) -> Array:
    """(K, m, 1 + P, n): the gains, then their derivative by each weight's logarithm."""
    if len(evidence.a) == 1:
        return _steady(evidence, weights / weights[evidence.weighed :].max()).transpose(1, 0, 2)[None]
    gains = best_gains(evidence, weights)
    nudges = np.exp(NUDGE * np.eye(len(weights))[1:])
    slopes = [(best_gains(evidence, weights * nudge) - gains) / NUDGE for nudge in nudges]
    # Scaling all the weights together changes nothing, so the slopes add up to zero.
    return np.stack([gains, -np.sum(slopes, axis=0), *slopes], axis=2)


def _steady(evidence: LinearRuns, weights: Array) -> Array:
    """With F = A − BK: dP = FᵀdP F + dQ + KᵀdR K, and dK = (R + BᵀPB)⁻¹ (BᵀdP F − dR K)."""
    a, b, (q, r) = evidence.a[0], evidence.b[0], _matrices(evidence, weights)
    regulator = lqr(a, b, q, r)
    gain = regulator.gain
    dq, dr = map(np.array, zip(*(_matrices(evidence, one) for one in np.diag(weights)), strict=True))
    closed = a - b @ gain
    values = np.array([solve_discrete_lyapunov(closed.T, cost) for cost in dq + gain.T @ dr @ gain])
    slopes = np.linalg.inv(r + b.T @ regulator.value @ b) @ (b.T @ values @ closed - dr @ gain)
    return np.concatenate([gain[None], slopes])


def _matrices(evidence: LinearRuns, weights: Array) -> tuple[Array, Array]:
    q = np.zeros(evidence.a.shape[1])
    q[: evidence.weighed] = weights[: evidence.weighed]
    return np.diag(q), np.diag(weights[evidence.weighed :])
