"""A sparse policy as a scikit-learn estimator."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import check_array, check_X_y

from lfd_ros.arrays import Array
from lfd_ros.errors import LfdError
from lfd_ros.learning.compressed.classification import sparse_classifier
from lfd_ros.learning.compressed.regression import sparse_regressions
from lfd_ros.learning.compressed.sparsity import REWEIGHTINGS, Fit, Groups

log = logging.getLogger(__name__)


class BadPairsError(LfdError, ValueError):
    """Also what scikit-learn expects of an estimator."""


class UnfittedError(LfdError, NotFittedError):
    pass


class CompressedPolicy(BaseEstimator):
    """A linear policy over as few inputs as explain the expert's actions.

    Real actions, (pairs,) or (pairs, m), are continuous. Integers, booleans and strings, (pairs,), are discrete.
    `penalty` is that of L1 on standardised inputs, from 0 to 1; by default the most probable fit decides it.
    `reweightings` further rounds make the inputs that were used cheaper; 0 is plain L1.
    `groups` labels each input, and those that share a label are kept or dropped together.
    """

    coef_: Array
    """(actions, inputs), in the inputs' own units. (inputs,) for a single continuous action."""
    intercept_: Array
    n_features_in_: int
    kept_: NDArray[np.intp]
    """The indices of the inputs that it uses."""
    penalty_: Array
    """The penalty in use: one, or one for each continuous action."""
    classes_: NDArray[Any] | None
    """The discrete actions, or None."""

    def __init__(
        self, penalty: float | None = None, reweightings: int = REWEIGHTINGS, groups: ArrayLike | None = None
    ) -> None:
        self.penalty = penalty
        self.reweightings = reweightings
        self.groups = groups

    def fit(self, X: ArrayLike, y: ArrayLike) -> CompressedPolicy:
        """Learn from observations `X`, (pairs, inputs), and the actions `y` that the expert took there."""
        with _one_line():
            inputs, actions = check_X_y(X, y, dtype=float, multi_output=True, ensure_min_samples=2)
        if self.penalty is not None and not (isinstance(self.penalty, Real) and 0 < self.penalty < math.inf):
            raise BadPairsError(f"the penalty must be positive, or None to have it chosen, not {self.penalty!r}")
        if not isinstance(self.reweightings, Integral) or self.reweightings < 0:
            raise BadPairsError(f"reweightings must be a whole number from 0, not {self.reweightings!r}")
        actions = np.array(actions.tolist()) if actions.dtype == object else actions
        settings = Groups(inputs.shape[1], self.groups), self.penalty, self.reweightings

        if actions.dtype.kind == "f":
            columns = actions.reshape(len(actions), -1).T.astype(float)
            fits = [sparse_regressions(inputs, column, *settings)[0] for column in columns]
            classes, weights = None, np.array([fit.weights for fit in fits]).reshape(*actions.shape[1:], -1)
            offset = np.array([fit.offset for fit in fits]).reshape(actions.shape[1:])
        elif actions.size > len(actions):
            raise BadPairsError(f"discrete actions must have shape (pairs,), not {actions.shape}: or give real numbers")
        else:
            classes, indices = np.unique(actions.ravel(), return_inverse=True)
            only = Fit(np.zeros((inputs.shape[1], 1)), np.ones(1), 1.0, 0.0)
            fits = [sparse_classifier(inputs, indices, *settings) if len(classes) > 1 else only]
            weights, offset = fits[0].weights.T, fits[0].offset

        self.classes_, self.coef_, self.intercept_ = classes, weights, offset
        self.penalty_ = np.array([fit.penalty for fit in fits])
        self.kept_, self.n_features_in_ = np.flatnonzero(np.atleast_2d(weights).any(axis=0)), inputs.shape[1]
        if not self.kept_.size:
            log.warning("No input explains the actions, so the policy always gives %s.", self.predict(inputs[:1])[0])
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The action for each row of `X`."""
        if not hasattr(self, "coef_"):
            raise UnfittedError("this CompressedPolicy is not fitted yet: call fit first")
        with _one_line():
            inputs = check_array(X, dtype=float)
        if inputs.shape[1] != self.n_features_in_:
            raise BadPairsError(
                f"X has {inputs.shape[1]} features, but CompressedPolicy is expecting {self.n_features_in_} features "
                "as input"
            )
        values = inputs @ self.coef_.T + self.intercept_
        return np.asarray(values if self.classes_ is None else self.classes_[values.argmax(axis=1)])

    def score(self, X: ArrayLike, y: ArrayLike) -> float:
        """The share of discrete actions that it matches, or R² for continuous ones."""
        predicted = self.predict(X)
        return float((r2_score if self.classes_ is None else accuracy_score)(y, predicted))


@contextmanager
def _one_line() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        lines = str(error).splitlines()
        advice = [line for line in lines[1:] if line.startswith("Reshape")]
        raise BadPairsError(" ".join(["cannot use these data:", lines[0], *advice])) from None
