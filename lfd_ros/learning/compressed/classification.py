"""A sparse fit to a choice among actions: L1 with a margin proposes inputs, and logistic refits are weighed."""

from __future__ import annotations

import warnings
from functools import cache

import numpy as np
from scipy.special import log_expit, log_softmax, softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

from lfd_ros.arrays import Array
from lfd_ros.learning.compressed.sparsity import REWEIGHTINGS, Actions, Groups, SparseFit, contrast_basis, spreads

PENALTIES = (0.3, 0.1, 0.03, 0.01, 0.003)
# Smaller penalties are not tried once the log evidence is this far below the best.
MAX_EVIDENCE_DROP = 10.0
# An input is kept if the fits that use it have this much of the probability.
MIN_PROBABILITY = 0.1
# How many further inputs are tried beside those of the best fit.
NEIGHBOURS = 8
WEIGHT_DEVIATION = 10.0  # Of the prior on a standardised input's weight, in logits.
OFFSET_DEVIATION = 2.0  # Of the prior on the offset.
OFFSET_L1_WEIGHT = 0.1
# Against an offset, if the inputs vary about zero. They are then probably errors, which need none.
OFFSET_LOG_ODDS = 4.0
EVEN_ODDS_DEVIATIONS = 0.8  # The odds are even once a kept input's mean is this far from zero.
NEWTON_STEPS = 50

Support = frozenset[int]


def sparse_classifier(
    inputs: Array, actions: Actions, groups: Groups, penalty: float | None = None, reweightings: int = REWEIGHTINGS
) -> SparseFit:
    """The fit whose largest `inputs @ weights + offset` is the action.

    Few pairs leave several choices of inputs plausible, so without a `penalty` those are averaged by their evidence.
    """
    means, scales, count = inputs.mean(axis=0), spreads(inputs), int(actions.max()) + 1
    design = (inputs - means) / scales

    def support_of(weights: Array) -> Support:
        return frozenset(np.flatnonzero(groups.kept(weights)).tolist())

    def proposals(penalty: float) -> list[Support]:
        l1_weights, found = np.ones(len(means)), []
        for _ in range(1 + reweightings):
            weights = _margin_fit(design / l1_weights, actions, penalty) / l1_weights[:, None]
            found.append(support_of(weights))
            l1_weights = groups.l1_weights(weights)
        return found

    @cache
    def refits(support: Support) -> tuple[tuple[Array, Array, float], ...]:
        """With an offset, and without."""
        kept, weights = np.isin(np.arange(len(means)), list(support)), np.zeros((2, len(means), count))
        spread = WEIGHT_DEVIATION / scales[kept]
        columns = np.c_[WEIGHT_DEVIATION * design[:, kept], np.full(len(inputs), OFFSET_DEVIATION)]
        (shifted, first), (plain, second) = (
            _logistic(each, actions, count) for each in (columns, inputs[:, kept] * spread)
        )
        weights[:, kept] = np.array([shifted[:-1], plain]) * spread[:, None]
        offset, prior = OFFSET_DEVIATION * shifted[-1] - means @ weights[0], groups.log_prior(kept)
        if not support:
            return ((weights[0], offset, first + prior),)
        doubt = OFFSET_LOG_ODDS * (1 - min(np.abs(means / scales)[kept].max() / EVEN_ODDS_DEVIATIONS, 1.5) ** 2)
        return (
            (weights[0], offset, first + prior + log_expit(-doubt)),
            (weights[1], np.zeros(count), second + prior + log_expit(doubt)),
        )

    def evidence(support: Support) -> float:
        return max(each for *_, each in refits(support))

    def neighbours(support: Support) -> list[Support]:
        weights, offset, _ = max(refits(support), key=lambda fit: fit[-1])
        misses = np.eye(count)[actions] - softmax(inputs @ weights + offset, axis=1)
        promise = np.linalg.norm(design.T @ misses, axis=1)
        outside = [index for index in np.argsort(-promise) if index not in support and promise[index]]
        return [support | support_of(np.eye(1, len(means), index)[0]) for index in outside[:NEIGHBOURS]]

    tried: dict[Support, float] = {}
    if penalty:
        tried[proposals(penalty)[-1]] = penalty
    else:
        for each in PENALTIES:
            found = proposals(each)
            tried = dict.fromkeys(found, each) | tried
            if max(map(evidence, found)) < max(map(evidence, tried)) - MAX_EVIDENCE_DROP:
                break
        for _ in range(2):
            best = max(tried, key=evidence)
            tried = dict.fromkeys(neighbours(best), tried[best]) | tried

    best = max(tried, key=evidence)
    weights, offsets, evidences = map(np.array, zip(*(fit for each in tried for fit in refits(each)), strict=True))
    used = np.asarray(weights.any(axis=2))
    doubtful = (softmax(evidences) @ used < MIN_PROBABILITY) & ~used[evidences.argmax()]
    shares = softmax(np.where((used & doubtful).any(axis=1), -np.inf, evidences))
    return SparseFit(np.tensordot(shares, weights, 1), shares @ offsets, tried[best], evidence(best))


def _margin_fit(design: Array, actions: Actions, penalty: float) -> Array:
    """min penalty · ‖w‖₁ + ½ mean slack². Squaring the slack allows coordinate descent, far faster than the simplex."""
    strength = 1 / (2 * len(design) * penalty)
    machine = LinearSVC(
        penalty="l1",
        dual=False,
        C=strength,
        intercept_scaling=1 / OFFSET_L1_WEIGHT,
        random_state=0,
        tol=1e-3,
        max_iter=200,
    )
    with warnings.catch_warnings():
        # Only the choice of inputs is used, and that settles long before the weights do.
        warnings.simplefilter("ignore", ConvergenceWarning)
        return np.asarray(machine.fit(design, actions).coef_.T)


def _logistic(design: Array, actions: Actions, count: int) -> tuple[Array, float]:
    """A softmax's most probable weights under a unit normal prior, and Laplace's estimate of its log evidence."""
    contrasts, taken = contrast_basis(count) / np.sqrt(2), np.eye(count)[actions]

    def log_posterior(weights: Array) -> float:
        return float(np.sum(taken * log_softmax(design @ weights @ contrasts, axis=1)) - np.sum(weights**2) / 2)

    weights = np.zeros((design.shape[1], count - 1))
    for _ in range(NEWTON_STEPS):
        chances = softmax(design @ weights @ contrasts, axis=1)
        slope = (design.T @ (taken - chances) @ contrasts.T - weights).ravel()
        doubts = contrasts @ (chances[:, :, None] * (np.eye(count) - chances[:, None, :])) @ contrasts.T
        blocks = np.array([[design.T * doubt @ design for doubt in row] for row in doubts.transpose(1, 2, 0)])
        curvature = blocks.transpose(2, 0, 3, 1).reshape(weights.size, weights.size) + np.eye(weights.size)
        step, so_far = np.linalg.solve(curvature, slope).reshape(weights.shape), log_posterior(weights)
        if slope @ step.ravel() < 1e-4:
            break
        while log_posterior(weights + step) < so_far:
            step /= 2
        weights += step
    return weights @ contrasts, log_posterior(weights) - float(np.linalg.slogdet(curvature)[1]) / 2
