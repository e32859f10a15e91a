"""A sparse policy as a scikit-learn estimator."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import check_array, check_X_y
from sklearn.utils.metaestimators import available_if

from lfd_ros.arrays import Array
from lfd_ros.errors import LfdError
from lfd_ros.learning.compressed.classification import sparse_classifier
from lfd_ros.learning.compressed.regression import sparse_regressions
from lfd_ros.learning.compressed.sparsity import REWEIGHTINGS, Groups, SparseFit

log = logging.getLogger(__name__)

# More different actions than this, of which most occur only once or twice, are probably amounts.
MAX_RARE_ACTIONS = 10


class BadPairsError(LfdError, ValueError):
    """Also what scikit-learn expects of an estimator."""


class UnfittedError(LfdError, NotFittedError):
    """The policy was used before `fit`."""


class CompressedPolicy(BaseEstimator):
    """A linear policy over as few inputs as explain the expert's actions.

    Real actions, (pairs,) or (pairs, m), are continuous. Integers, booleans and strings, (pairs,), are discrete.
    `discrete` says so instead, which also tells scikit-learn's model selection that this is a classifier.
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
    """The penalty at which those inputs were first proposed: one, or one for each continuous action."""
    classes_: NDArray[Any] | None
    """The discrete actions, or None."""
    feature_names_in_: NDArray[Any]
    """Only after a fit to a table with named columns."""

    def __init__(
        self,
        penalty: float | None = None,
        reweightings: int = REWEIGHTINGS,
        groups: ArrayLike | None = None,
        discrete: bool | None = None,
    ) -> None:
        self.penalty = penalty
        self.reweightings = reweightings
        self.groups = groups
        self.discrete = discrete

    @property
    def _estimator_type(self) -> str | None:
        return None if self.discrete is None else "classifier" if self.discrete else "regressor"

    def __sklearn_tags__(self) -> Any:
        return replace(super().__sklearn_tags__(), estimator_type=self._estimator_type)

    def fit(self, X: ArrayLike, y: ArrayLike) -> CompressedPolicy:
        """Learn from observations `X`, (pairs, inputs), and the actions `y` that the expert took there."""
        with _one_line():
            inputs, actions = check_X_y(X, _plain(y), dtype=float, multi_output=True, ensure_min_samples=2)
            discrete = actions.dtype.kind != "f" if self.discrete is None else self.discrete
            actions = actions if discrete else actions.astype(float)
        if self.penalty is not None and not (isinstance(self.penalty, Real) and 0 < self.penalty < 1):
            raise BadPairsError(f"the penalty must be between 0 and 1, or None to have it chosen, not {self.penalty!r}")
        if not isinstance(self.reweightings, Integral) or self.reweightings < 0:
            raise BadPairsError(f"reweightings must be a whole number from 0, not {self.reweightings!r}")
        settings = Groups(inputs.shape[1], self.groups), self.penalty, self.reweightings

        if not discrete:
            columns = actions.reshape(len(actions), -1).T
            fits = [sparse_regressions(inputs, column, *settings)[0] for column in columns]
            classes, weights = None, np.array([fit.weights for fit in fits]).reshape(*actions.shape[1:], -1)
            offset = np.array([fit.offset for fit in fits]).reshape(actions.shape[1:])
        elif actions.size > len(actions):
            raise BadPairsError(f"discrete actions must have shape (pairs,), not {actions.shape}: or give real numbers")
        else:
            classes, indices = np.unique(actions.ravel(), return_inverse=True)
            if self.discrete is None and len(classes) > max(MAX_RARE_ACTIONS, len(actions) / 2):
                raise BadPairsError(
                    f"{len(actions)} pairs hold {len(classes)} different actions, which are taken for discrete ones. "
                    "If they are amounts, give real numbers or discrete=False"
                )
            only = SparseFit(np.zeros((inputs.shape[1], 1)), np.ones(1), 1.0, 0.0)
            fits = [sparse_classifier(inputs, indices, *settings) if len(classes) > 1 else only]
            weights, offset = fits[0].weights.T, fits[0].offset

        self.classes_, self.coef_, self.intercept_ = classes, weights, offset
        self.penalty_ = np.array([fit.penalty for fit in fits])
        self.kept_, self.n_features_in_ = np.flatnonzero(np.atleast_2d(weights).any(axis=0)), inputs.shape[1]
        vars(self).pop("feature_names_in_", None)
        if (names := _names(X)) is not None:
            self.feature_names_in_ = names
        if not self.kept_.size:
            cause = f"No input explains the actions{f' at the penalty {self.penalty:g}' if self.penalty else ''}"
            log.warning("%s, so the policy always gives %s.", cause, self.predict(inputs[:1])[0])
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The action for each row of `X`."""
        values = self._values(X)
        return np.asarray(values if self.classes_ is None else self.classes_[values.argmax(axis=1)])

    @available_if(lambda policy: policy.discrete)
    def decision_function(self, X: ArrayLike) -> Array:
        """The logit of each action; of two, the second's lead."""
        values = self._values(X)
        return np.asarray(values[:, 1] - values[:, 0] if values.shape[1] == 2 else values)

    def score(self, X: ArrayLike, y: ArrayLike) -> float:
        """The share of discrete actions that it matches, or R² for continuous ones."""
        predicted = self.predict(X)
        return float((r2_score if self.classes_ is None else accuracy_score)(y, predicted))

    def _values(self, X: ArrayLike) -> Array:
        if not hasattr(self, "coef_"):
            raise UnfittedError("this CompressedPolicy is not fitted yet: call fit first")
        with _one_line():
            inputs = check_array(X, dtype=float)
        if inputs.shape[1] != self.n_features_in_:
            raise BadPairsError(
                f"X has {inputs.shape[1]} features, but CompressedPolicy is expecting {self.n_features_in_} features "
                "as input"
            )
        names, known = _names(X), getattr(self, "feature_names_in_", None)
        if names is not None and known is not None and (wrong := np.flatnonzero(names != known)).size:
            raise BadPairsError(f"column {wrong[0]} is {names[wrong[0]]!r}, but was {known[wrong[0]]!r} in the fit")
        return np.asarray(inputs @ self.coef_.T + self.intercept_)


def _names(table: Any) -> NDArray[Any] | None:
    return np.array(table.columns, dtype=object) if hasattr(table, "columns") else None


def _plain(actions: Any) -> Any:
    """In NumPy's own types. scikit-learn would turn pandas's nullable integers into reals, and check no objects."""
    if actions is None:
        return None
    plain = np.array(np.asarray(actions, dtype=object).tolist())
    if plain.dtype == object:
        raise ValueError("Unknown label type: an action is missing, or is neither a number nor a name")
    return plain


@contextmanager
def _one_line() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        lines = str(error).splitlines()
        advice = [line for line in lines[1:] if line.startswith("Reshape")]
        raise BadPairsError(" ".join(["cannot use these data:", lines[0], *advice])) from None
