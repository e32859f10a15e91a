"""The weights under which the expert's inputs are likeliest: u = −K(weights) · (the state as seen) + coloured noise."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray

from lfd_ros.arrays import Array
from lfd_ros.errors import LfdError
from lfd_ros.learning.cost.gains import best_gains, gains_and_slopes
from lfd_ros.learning.cost.input_residuals import input_residuals
from lfd_ros.learning.cost.linear_runs import CostEstimate, LinearRuns
from lfd_ros.learning.feedback.delay import (
    NO_DELAY,
    Anticipation,
    DelaySelection,
    Reaction,
    coarse_delays,
    find_echo_delays,
)
from lfd_ros.learning.feedback.whitening import WhitenedFit, least_variances, regress, stack_history

KINDS: tuple[Anticipation, ...] = (None, "applied", "meant")
MAX_ITERATIONS = 40
# A step that raises the log-likelihood by less than this changes nothing that the data could tell.
TOLERANCE = 0.2
MAX_LOG_STEP = 2.0  # In the weights' natural logarithms.
VAGUE_LOG_DEVIATION = 10.0


@dataclass(frozen=True, eq=False)
class Prior:
    """A normal belief about the weights' logarithms, which settles whatever the data leave open."""

    centre: Array
    precision: Array

    @classmethod
    def vague(cls, weights: Array) -> Prior:
        return cls(np.log(weights), np.eye(len(weights)) / VAGUE_LOG_DEVIATION**2)


def most_likely(evidence: LinearRuns, prior: Prior, longest_delay: int) -> CostEstimate:
    """Screen the reactions to first order, fit the best of each kind in full, and refine the winner's delay."""
    fit = _Fit(evidence, prior)
    reaction = NO_DELAY
    if longest_delay:
        selection = DelaySelection(fit.errors, evidence.ages, fit.least)
        reaction = selection.best([NO_DELAY, *fit.shortlist(longest_delay)])
        if reaction != NO_DELAY:
            reaction = selection.refined(reaction, longest_delay)
            reaction = reaction if selection.convinces(reaction) else NO_DELAY
    logs, information = fit.best(reaction)
    return CostEstimate(np.exp(logs), reaction=reaction, covariance=np.asarray(np.linalg.inv(information), dtype=float))


class _Fit:
    def __init__(self, evidence: LinearRuns, prior: Prior) -> None:
        self.evidence, self.prior = evidence, prior
        self.least = least_variances(evidence.inputs)
        self._fitted: dict[Reaction, tuple[Array, Array]] = {}

    def best(self, reaction: Reaction) -> tuple[Array, Array]:
        """The likeliest logarithms for this reaction, and their information matrix."""
        if reaction not in self._fitted:
            self._fitted[reaction] = self._descend(self._start(reaction), reaction)
        return self._fitted[reaction]

    def errors(self, reaction: Reaction, rows: NDArray[np.intp]) -> Array:
        history = self._history(self._gains(self.best(reaction)[0]), reaction, rows)
        return self._noise(history).errors(history)

    def shortlist(self, longest: int) -> Iterator[Reaction]:
        """The best delay of each kind, when each gets its best gains to first order, which needs no Riccati solve."""
        ages, vague = self.evidence.ages, np.eye(len(self.prior.centre)) / VAGUE_LOG_DEVIATION**2
        gains = cache(lambda kind: gains_and_slopes(self.evidence, np.exp(self._start(Reaction(1, kind)))))
        columns = lru_cache(maxsize=2)(
            lambda reaction: input_residuals(self.evidence, gains(reaction.anticipates), reaction)
        )

        def errors(reaction: Reaction, rows: NDArray[np.intp]) -> Array:
            history = stack_history(columns(reaction), rows, self.evidence.from_rest)
            return regress(history, self.least, vague, np.zeros(len(vague))).errors(history)

        rows, unexplained = NO_DELAY.rows(ages), np.zeros_like(self.evidence.inputs)
        unexplained[rows] = errors(NO_DELAY, rows)[: len(rows)]
        delays = {
            *coarse_delays(longest),
            *find_echo_delays(self.evidence.process_noise * (ages > 0)[:, None], unexplained, longest),
        }
        screen = DelaySelection(errors, ages, self.least)
        for kind in KINDS:
            yield screen.best(Reaction(delay, kind) for delay in sorted(delays))

    def _start(self, reaction: Reaction) -> Array:
        """Where to set out from. The blindness of "meant" depends on the gains, so that kind needs a first fit."""
        alike = [known for known in self._fitted if known.anticipates == reaction.anticipates and known != NO_DELAY]
        if alike:
            return self._fitted[min(alike, key=lambda known: abs(known.delay - reaction.delay))][0]
        if reaction.anticipates != "meant":
            return self.prior.centre
        # The prompt fit of a late expert may have dropped a weight, which no descent brings back.
        starts = [self.best(known)[0] for known in dict.fromkeys([NO_DELAY, *self._fitted])]
        return min(starts, key=lambda logs: self._loss(logs, reaction))

    def _descend(self, logs: Array, reaction: Reaction) -> tuple[Array, Array]:
        """Levenberg-Marquardt."""
        rows, loss = reaction.rows(self.evidence.ages), self._loss(logs, reaction)
        damping = 1 / VAGUE_LOG_DEVIATION**2
        for _ in range(MAX_ITERATIONS):
            history = self._history(gains_and_slopes(self.evidence, np.exp(logs)), reaction, rows)
            fitted = regress(history, self.least, self.prior.precision, self.prior.centre - logs)
            pull = fitted.information @ fitted.coefficients
            while True:
                step = np.linalg.solve(fitted.information + damping * np.eye(len(logs)), pull)
                if not TOLERANCE <= step @ pull < np.inf:
                    return logs, fitted.information
                if np.abs(step).max() <= MAX_LOG_STEP and (lower := self._loss(logs + step, reaction)) < loss:
                    break
                damping *= 4
            logs, gained, loss, damping = logs + step, loss - lower, lower, damping / 16
            if gained < TOLERANCE:
                break
        return logs, fitted.information

    def _loss(self, logs: Array, reaction: Reaction) -> float:
        """The negative log-posterior, with the best filters and variances for these weights."""
        rows, away = reaction.rows(self.evidence.ages), logs - self.prior.centre
        try:
            history = self._history(self._gains(logs), reaction, rows)
            noise = self._noise(history)
        except (LfdError, np.linalg.LinAlgError):
            return np.inf
        return float(history.shape[1] * np.log(noise.variances).sum() + away @ self.prior.precision @ away) / 2

    def _history(self, gains: Array, reaction: Reaction, rows: NDArray[np.intp]) -> Array:
        return stack_history(input_residuals(self.evidence, gains, reaction), rows, self.evidence.from_rest)

    def _noise(self, history: Array) -> WhitenedFit:
        return regress(history, self.least, np.zeros((0, 0)), np.zeros(0))

    def _gains(self, logs: Array) -> Array:
        return best_gains(self.evidence, np.exp(logs))[:, :, None]
