"""Gauss-Newton on the errors of multi-step prediction, with a Cauchy loss, and the prior as its penalty."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.learning.dynamics.sparse import PENALTIES, Folds, Mask, explored, robust_loss, robust_weights
from lfd_ros.learning.dynamics.terms import Fit, Terms
from lfd_ros.learning.dynamics.windows import Windows

SELECTIONS = 2
ITERATIONS = 8
# A step that gains less than this share of the loss is the last.
TOLERANCE = 1e-3
NUDGE = 1e-5
# Errors are counted as no smaller and no larger than these, in SI units.
SMALLEST_ERROR = 1e-5
LARGEST_ERROR = 1e3
# A term is undetermined if its standard error is above this share of a large difference, and half of its own value.
LARGEST_DOUBT = 0.25


@dataclass(frozen=True, eq=False)
class Refined(Fit):
    penalty: float
    undetermined: Mask
    """The terms that the flights say too little about, and that were kept at the prior."""
    held_out: Array
    """For each fold of the windows, the values that the other folds give."""


def refined(windows: Windows, terms: Terms, starts: Sequence[Fit]) -> Refined:
    """Alternate choosing the terms, on the problem linearised in all of them, with fitting those chosen."""
    problem = _Problem(windows, terms)
    possible = terms.core | explored(terms.moments, terms.core & (terms.rows >= 0))
    ends = [Fit(problem.descend(start.values, start.chosen, PENALTIES[0])[0], start.chosen) for start in starts]
    best = min(ends, key=lambda fit: problem.misfit(fit.values))
    values, chosen = best.values, best.chosen
    for _ in range(SELECTIONS):
        folds = problem.linearised(values, possible | chosen)
        chosen = folds.choose(terms.core, terms.moments, PENALTIES[0])
        penalty = folds.best_penalty(chosen, PENALTIES)
        chosen &= ~problem.doubtful(folds, chosen, penalty)
        values, folds = problem.descend(problem.bounded(folds, chosen, penalty), chosen, penalty)
    undetermined = terms.shown & ~chosen & (terms.essential | ~explored(terms.moments, chosen))
    return Refined(values, chosen, penalty, undetermined, problem.held_out(folds, values, chosen, penalty))


class _Problem:
    def __init__(self, windows: Windows, terms: Terms) -> None:
        self.windows, self.terms = windows, terms
        self.lower, self.upper = terms.bounds

    def descend(self, values: Array, chosen: Mask, penalty: float) -> tuple[Array, Folds]:
        """The best values of the `chosen` near these, and the problem as it was last linearised."""
        for _ in range(ITERATIONS):
            errors = self._errors(values)
            typical = _typical(errors)
            folds = self.linearised(values, chosen)
            step = self.bounded(folds, chosen, penalty) - values
            loss = self._loss(errors / typical, values, penalty)
            for trial in (values + share * step for share in 0.5 ** np.arange(6)):
                if (gain := loss - self._loss(self._errors(trial) / typical, trial, penalty)) > 0:
                    values = trial
                    break
            if gain < TOLERANCE * loss:
                break
        return values, folds

    def misfit(self, values: Array) -> float:
        """Compares fits whose typical errors differ, as the loss cannot."""
        return float(np.log(np.sqrt(_squares(self._errors(values))).mean(axis=0) + SMALLEST_ERROR).sum())

    def linearised(self, values: Array, free: Mask) -> Folds:
        """The weighted least-squares problem in the values themselves, of which all but the `free` are zero."""
        errors = self._errors(values)
        typical = _typical(errors)
        weights = np.sqrt(robust_weights(_squares(errors / typical)) / self.windows.repeats)[..., None] / typical
        slopes = np.zeros((len(values), *errors.shape))
        for term in np.flatnonzero(free):
            nudged = values.copy()
            nudged[term] += (nudge := NUDGE if values[term] + NUDGE < self.upper[term] else -NUDGE)
            slopes[term] = weights * (self._errors(nudged) - errors) / nudge
        design = np.moveaxis(slopes, 0, -1)
        return Folds.of(design, np.tensordot(values, slopes, 1) - weights * errors)

    def bounded(self, folds: Folds, chosen: Mask, penalty: float) -> Array:
        """The solution, in which a lag or a delay that would pass its bound is held there."""
        held, free = np.zeros(len(chosen)), chosen.copy()
        while True:
            values = held + folds.given(held).solve(free, penalty)
            inside = np.clip(values, self.lower, self.upper)
            if (inside == values).all():
                return values
            worst = np.abs(inside - values).argmax()
            held[worst], free[worst] = inside[worst], False

    def held_out(self, folds: Folds, values: Array, chosen: Mask, penalty: float) -> Array:
        free, held = self._inside(values, chosen)
        return np.asarray(held + folds.given(held).held_out(free, penalty))

    def doubtful(self, folds: Folds, chosen: Mask, penalty: float) -> Mask:
        """The core terms to keep at the prior. They go one at a time, as holding a lag may settle the delay."""
        kept = chosen.copy()
        while True:
            values = self.bounded(folds, kept, penalty)
            free, held = self._inside(values, kept)
            doubts = folds.given(held).standard_errors(free, penalty)
            doubts[~self.terms.core | (np.abs(values) > 2 * doubts)] = 0.0
            if doubts.max() <= LARGEST_DOUBT:
                return chosen & ~kept
            kept[doubts.argmax()] = False

    def _inside(self, values: Array, chosen: Mask) -> tuple[Mask, Array]:
        """The `chosen` that are not at a bound, and the values of the others."""
        free = chosen & (self.lower < values) & (values < self.upper)
        return free, np.where(free, 0.0, values)

    def _errors(self, values: Array) -> Array:
        errors = self.windows.errors(self.terms.model(values))
        return np.where(np.abs(errors) < LARGEST_ERROR, errors, LARGEST_ERROR)

    def _loss(self, errors: Array, values: Array, penalty: float) -> float:
        return float(3 * robust_loss(_squares(errors)).sum() / self.windows.repeats + penalty * values @ values)


def _squares(errors: Array) -> Array:
    return np.asarray(np.mean(errors**2, axis=-1))


def _typical(errors: Array) -> Array:
    """The usual error of each channel at each check, which makes metres and radians comparable."""
    return np.asarray(np.sqrt(np.median(_squares(errors), axis=0))[..., None] + SMALLEST_ERROR)
