"""The errors of the hand that a gain and a reaction imply: the inputs, less what such a pilot would have meant."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from lfd_ros.arrays import Array
from lfd_ros.compiled.cache import kernel
from lfd_ros.learning.cost.linear_runs import LinearRuns, apply_by_knot
from lfd_ros.learning.feedback.delay import Reaction


def input_residuals(evidence: LinearRuns, gains: Array, reaction: Reaction) -> Array:
    """e = u + K · (the state as seen), then its derivatives: (N, m, 1 + P), from K and its own, (K, m, 1 + P, n)."""
    knots, inputs, width, states = gains.shape

    def fed_back(gains: Array, imagined_inputs: Array) -> Array:
        seen = _perceived_states(evidence, reaction, imagined_inputs)
        return apply_by_knot(gains.reshape(knots, -1, states), evidence.knots, seen).reshape(len(seen), inputs, -1)

    if reaction.anticipates != "meant":
        columns = fed_back(gains, evidence.inputs)
        columns[:, :, 0] += evidence.inputs
        return columns
    # This pilot is blind to the slips since the last sight, so u + K x̂ holds their effect too, which is taken out.
    blind = _effects(evidence, gains[:, :, 0], reaction.delay), evidence.knots, evidence.ages
    errors = _deconvolve(evidence.inputs[:, :, None] + fed_back(gains[:, :, 0], evidence.inputs), *blind)
    if width == 1:
        return errors
    return np.concatenate(
        [errors, _deconvolve(fed_back(gains[:, :, 1:], evidence.inputs - errors[:, :, 0]), *blind)], 2
    )


def _perceived_states(evidence: LinearRuns, reaction: Reaction, inputs: Array) -> Array:
    if not reaction.anticipates:
        return np.roll(evidence.states, reaction.delay, axis=0)
    imagined, starts = evidence.states, evidence.ages == 0
    for _ in range(reaction.delay):
        imagined = np.roll(evidence.advanced(imagined, inputs), 1, axis=0)
        imagined[starts] = evidence.states[starts]
    return imagined


def _effects(evidence: LinearRuns, gains: Array, delay: int) -> Array:
    """(delay, K, m, m): K Aⁱ B, what an input i + 1 steps ago adds to K x."""
    effects = []
    for lag in range(1, delay + 1):
        then = np.maximum(np.arange(len(gains)) - lag, 0)
        effects.append(gains @ evidence.b[then])
        gains = gains @ evidence.a[then]
    return np.array(effects)


@kernel
def _deconvolve(sums: Array, effects: Array, knots: NDArray[np.intp], ages: NDArray[np.intp]) -> Array:
    """Solve e[t] + Σ effects[i] @ e[t − 1 − i] = sums[t] within each run."""
    errors = sums.copy()
    for row in range(len(errors)):
        for lag in range(min(len(effects), ages[row])):
            for i in range(errors.shape[1]):
                for j in range(errors.shape[1]):
                    effect = effects[lag, knots[row], i, j]
                    for column in range(errors.shape[2]):
                        errors[row, i, column] -= effect * errors[row - 1 - lag, j, column]
    return errors
