"""Gauss-Newton on the errors of multi-step prediction, with a Cauchy loss, and the prior as its penalty.

The wind is fitted in turn with the model, and what it can explain is taken out of each step: variable projection.
"""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from lfd_ros.arrays import Array, Mask
from lfd_ros.learning.dynamics.sparse import PENALTIES, Folds, find_explored, robust_loss, robust_weights, split_folds
from lfd_ros.learning.dynamics.terms import TIMINGS, TermFit, Terms
from lfd_ros.learning.dynamics.wind import WindFit
from lfd_ros.learning.dynamics.windows import MIN_ERROR, PredictionWindows, mean_squares

MAX_SELECTIONS = 4
# A choice that changes no more terms than this is the last.
SETTLED_TERMS = 2
MAX_MISFIT_RATIO = 2.0  # A choice whose errors are this many times those of the last is dropped.
ITERATIONS = 8
# A step that gains less than this share of the loss is the last.
TOLERANCE = 1e-3
NUDGE = 1e-5
REFITS = 3
# A gust moves the vehicle its own way, which looks like negative drag. So drag is fitted only along an axis whose
# airspeed varies by more than this share of the gusts, or by this much.
MIN_SPREAD_PER_GUST = 0.5
ENOUGH_SPREAD_M_S = 0.7
# It must stand out from the noise too.
MIN_SPREAD_PER_NOISE = 2.0


@dataclass(frozen=True, eq=False)
class RefinedFit(TermFit):
    """The fit to multi-step predictions, with its wind and its refits."""

    penalty: float
    undetermined: Mask
    """The terms that the flights say too little about, and that were kept at the prior."""
    held_out: Array
    """For each fold of the windows, the values that the other folds give."""
    refits: Array
    """The values without each of `REFITS` groups of takes, or of parts of too few takes."""
    wind: WindFit


def refine_fit(windows: PredictionWindows, terms: Terms, starts: Sequence[TermFit], seen: Mask) -> RefinedFit:
    """The best fit of the terms that are `seen`, from any of `starts`, with the wind."""
    fit = _select(windows, terms, starts, seen)
    spreads = windows.airspeed_spread(fit.wind.steady[windows.spells])
    least = min(MIN_SPREAD_PER_GUST * np.median(fit.wind.sizes[:, 0]), ENOUGH_SPREAD_M_S)
    masked = terms.of_airspeed(spreads < max(least, MIN_SPREAD_PER_NOISE * windows.dataset.noise[2]))
    return _select(windows, terms, starts, seen & ~masked) if (masked & fit.chosen).any() else fit


def _select(windows: PredictionWindows, terms: Terms, starts: Sequence[TermFit], seen: Mask) -> RefinedFit:
    """Alternate choosing among the terms that are `seen`, on the problem linearised in all of them, with fitting."""
    problems = [_Problem(windows, terms, start) for start in starts]
    for problem in problems:
        problem.descend(problem.chosen & seen, PENALTIES[0])
    problem = min(problems, key=_Problem.misfit)
    possible = terms.core | find_explored(terms.moments, terms.core & (terms.rows >= 0))
    for attempt in range(MAX_SELECTIONS):
        folds = Folds.of(*problem.linearise((possible | problem.chosen) & seen))
        # A lag that is at its bound must not seem to do the work of a term.
        bounded = folds.constrain(
            problem.chosen, PENALTIES[0], *(part[: 2 * len(TIMINGS)] for part in terms.constraints)
        )
        chosen = bounded.choose(terms.core & seen, terms.moments * np.outer(seen, seen), PENALTIES[0])
        next_penalty = bounded.best_penalty(chosen, PENALTIES)
        chosen &= ~problem.doubtful(folds, chosen, next_penalty)
        changed, trial = np.flatnonzero(chosen != problem.chosen), copy(problem)
        trial.values = trial.solve(folds, chosen, next_penalty)
        linearised = trial.descend(chosen, next_penalty)
        # The linearised problem can promise that a term is not needed, when it is.
        if attempt and trial.misfit() > MAX_MISFIT_RATIO * problem.misfit():
            break
        problem, equations, penalty = trial, linearised, next_penalty
        if len(changed) <= SETTLED_TERMS:
            break
    chosen = problem.chosen
    undetermined = terms.shown & ~chosen & (terms.essential | ~seen | ~find_explored(terms.moments, chosen))
    held_out, refits = (
        Folds.of(*equations, rows).constrain(chosen, penalty, *terms.constraints).held_out(chosen, penalty)
        for rows in (split_folds(len(windows)), _groups(windows))
    )
    return RefinedFit(problem.values, chosen, penalty, undetermined, held_out, refits, problem.wind)


def _groups(windows: PredictionWindows) -> list[slice]:
    """The windows in `REFITS` groups, of whole takes if there are enough."""
    edges = np.flatnonzero(np.diff(windows.takes, prepend=-1, append=-1))
    if len(edges) <= REFITS:
        edges = np.arange(len(windows) + 1)
    return [slice(*ends) for ends in pairwise(edges[np.linspace(0, len(edges) - 1, REFITS + 1).round().astype(int)])]


class _Problem:
    """A fit in progress."""

    def __init__(self, windows: PredictionWindows, terms: Terms, start: TermFit) -> None:
        self.windows, self.terms, self.values, self.chosen = windows, terms, start.values, start.chosen
        self.lower, self.upper = terms.bounds
        self.wind = WindFit.fit(windows, terms.model(self.values))

    def descend(self, chosen: Mask, penalty: float) -> tuple[Array, Array]:
        """Move to the best values of the `chosen` near these. Return the problem as it was last linearised."""
        self.chosen = chosen
        for _ in range(ITERATIONS):
            self.wind = self.wind.refit(self.terms.model(self.values))
            equations = self.linearise(chosen)
            step = self.solve(Folds.of(*equations), chosen, penalty) - self.values
            loss = self._loss(self.values, penalty)
            for trial in (self.values + share * step for share in 0.5 ** np.arange(6)):
                if (gain := loss - self._loss(trial, penalty)) > 0:
                    self.values = trial
                    break
            if gain < TOLERANCE * loss:
                break
        self.wind = self.wind.refit(self.terms.model(self.values))
        return equations

    def misfit(self) -> float:
        """The geometric mean of the typical errors. Unlike the loss, it compares fits whose errors differ in size."""
        return float(np.exp(np.log(np.sqrt(mean_squares(self._errors(self.values))).mean(axis=0) + MIN_ERROR).mean()))

    def linearise(self, free: Mask) -> tuple[Array, Array]:
        """The design and target of weighted least squares in the values, of which all but the `free` are zero."""
        values, errors, terms = self.values, self._errors(self.values), np.flatnonzero(free | (self.values != 0))
        slopes = np.empty((*errors.shape, len(terms)))
        for column, term in enumerate(terms):
            nudged = values.copy()
            nudged[term] += (nudge := NUDGE if values[term] + NUDGE < self.upper[term] else -NUDGE)
            slopes[..., column] = (self._errors(nudged) - errors) / nudge
        white = self.wind.whiten(errors)
        weights = np.sqrt(robust_weights(mean_squares(white)) / self.windows.repeats)[..., None]
        design = np.zeros((*errors.shape, len(values)))
        design[..., terms] = weights[..., None] * self.wind.whiten(slopes)
        return design, design @ values - weights * white

    def solve(self, folds: Folds, chosen: Mask, penalty: float) -> Array:
        values = folds.constrain(chosen, penalty, *self.terms.constraints).solve(chosen, penalty)
        return np.asarray(np.clip(values, self.lower, self.upper))

    def doubtful(self, folds: Folds, chosen: Mask, penalty: float) -> Mask:
        """The core terms to keep at the prior. They go one at a time, as holding a lag may settle the delay."""
        kept = chosen.copy()
        while True:
            constrained = folds.constrain(kept, penalty, *self.terms.constraints)
            doubts = constrained.standard_errors(kept, penalty)
            doubts[~self.terms.core | (np.abs(constrained.solve(kept, penalty)) > 2 * doubts)] = 0.0
            if (doubts := doubts / self.terms.largest_doubts).max() <= 1:
                return chosen & ~kept
            kept[doubts.argmax()] = False

    def _errors(self, values: Array) -> Array:
        return self.wind.errors(self.terms.model(values))

    def _loss(self, values: Array, penalty: float) -> float:
        squares = mean_squares(self.wind.whiten(self._errors(values)))
        return float(3 * robust_loss(squares).sum() / self.windows.repeats + penalty * values @ values)
