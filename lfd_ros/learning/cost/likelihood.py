"""The weights under which the expert's inputs are likeliest: u = −K(weights) · (the state as seen) + coloured noise."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from lfd_ros.arrays import Array
from lfd_ros.errors import LfdError
from lfd_ros.learning.cost.evidence import Estimate, Evidence, applied
from lfd_ros.learning.reaction import Reaction, echoes, likeliest_reaction
from lfd_ros.learning.whitening import least_variances, regress

MOST_SEARCHES = 3
MOST_STEPS = 40
# A step that raises the log-likelihood by less than this changes nothing that the data could tell.
TOLERANCE = 0.05
# These are in the weights' natural logarithms.
NUDGE = 1e-4
LONGEST_STEP = 2.0
VAGUE = 10.0


@dataclass(frozen=True, eq=False)
class Prior:
    """A normal belief about the weights' logarithms, which settles whatever the data leave open."""

    centre: Array
    precision: Array

    @classmethod
    def vague(cls, weights: Array) -> Prior:
        return cls(np.log(weights), np.eye(len(weights)) / VAGUE**2)


def most_likely(evidence: Evidence, prior: Prior, longest_delay: int) -> Estimate:
    """Alternate between the search for the pilot's reaction and Gauss-Newton on the weights' logarithms."""
    fit = _Fit(evidence, prior)
    logs, tried = prior.centre, []
    for _ in range(MOST_SEARCHES):
        reaction = fit.reaction(logs, longest_delay)
        if reaction in tried[-1:]:
            break
        tried.append(reaction)
        logs, information = fit.descend(prior.centre, reaction)
    return Estimate(np.exp(logs), reaction=tried[-1], covariance=np.linalg.inv(information))


def seen(evidence: Evidence, reaction: Reaction) -> Array:
    """The state that the pilot acts on at each row. Rows less than the delay into their run are meaningless."""
    if not reaction.anticipates:
        return np.roll(evidence.states, reaction.delay, axis=0)
    imagined = evidence.states
    for _ in range(reaction.delay):
        imagined = np.roll(evidence.advanced(imagined, evidence.inputs), 1, axis=0)
    return imagined


class _Fit:
    def __init__(self, evidence: Evidence, prior: Prior) -> None:
        self.evidence, self.prior = evidence, prior
        self.least = least_variances(evidence.inputs)
        self.seen = lru_cache(maxsize=1)(lambda reaction: seen(evidence, reaction))

    def reaction(self, logs: Array, longest: int) -> Reaction:
        """Each candidate gets its own best gains to first order about `logs`, which needs no Riccati solve."""
        gains, free = self._gains_and_slopes(logs), Prior.vague(np.exp(logs))
        columns = lru_cache(maxsize=3)(lambda reaction: self._columns(gains, reaction))

        def errors(reaction: Reaction, rows: NDArray[np.intp]) -> Array:
            fitted = regress(columns(reaction), rows, self.least, free.precision, np.zeros(len(logs)))
            return fitted.errors(columns(reaction), rows)

        ages, unexplained = self.evidence.ages, np.zeros_like(self.evidence.inputs)
        unexplained[Reaction().rows(ages)] = errors(Reaction(), Reaction().rows(ages))
        hints = echoes(self.evidence.pushes * (ages > 0)[:, None], unexplained, longest)
        return likeliest_reaction(errors, ages, self.least, longest, (False, True), hints)

    def descend(self, logs: Array, reaction: Reaction) -> tuple[Array, Array]:
        """The likeliest logarithms, and their information matrix."""
        rows, loss = reaction.rows(self.evidence.ages), self._loss(logs, reaction)
        damping = 1 / VAGUE**2
        for _ in range(MOST_STEPS):
            columns = self._columns(self._gains_and_slopes(logs), reaction)
            fitted = regress(columns, rows, self.least, self.prior.precision, self.prior.centre - logs)
            pull = fitted.information @ fitted.coefficients
            while True:
                step = np.linalg.solve(fitted.information + damping * np.eye(len(logs)), pull)
                if np.abs(step).max() <= LONGEST_STEP:
                    if step @ pull < TOLERANCE:
                        return logs, fitted.information
                    if (lower := self._loss(logs + step, reaction)) < loss:
                        break
                damping *= 4
            logs, gained, loss, damping = logs + step, loss - lower, lower, damping / 16
            if gained < TOLERANCE:
                break
        return logs, fitted.information

    def _loss(self, logs: Array, reaction: Reaction) -> float:
        """The negative log-posterior, with the best filters and variances for these weights."""
        try:
            gains = self.evidence.gains(np.exp(logs))
        except LfdError:
            return np.inf
        rows, away = reaction.rows(self.evidence.ages), logs - self.prior.centre
        noise = regress(self._columns(gains[:, :, None], reaction), rows, self.least, np.zeros((0, 0)), np.zeros(0))
        return float(len(rows) * np.log(noise.variances).sum() + away @ self.prior.precision @ away) / 2

    def _gains_and_slopes(self, logs: Array) -> Array:
        """(K, m, 1 + P, n): the gains, then their derivative by each logarithm."""
        gains = self.evidence.gains(np.exp(logs))
        slopes = [
            (self.evidence.gains(np.exp(logs + nudge)) - gains) / NUDGE for nudge in NUDGE * np.eye(len(logs))[1:]
        ]
        # Scaling all the weights together changes nothing, so the slopes add up to zero.
        return np.stack([gains, -sum(slopes), *slopes], axis=2)

    def _columns(self, gains: Array, reaction: Reaction) -> Array:
        """(N, m, 1 + P): the error u + Kx, then its derivatives."""
        knots, inputs, width, states = gains.shape
        columns = applied(gains.reshape(knots, -1, states), self.evidence.knots, self.seen(reaction))
        columns = columns.reshape(-1, inputs, width)
        columns[:, :, 0] += self.evidence.inputs
        return columns
