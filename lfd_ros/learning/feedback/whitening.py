"""Regression whose errors are correlated in time, as a pilot's are: each input's are autoregressive."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lfd_ros.arrays import Array

AR_ORDER = 2
MAX_ROUNDS = 12
# In squared standard errors of the coefficients.
TOLERANCE = 0.01
# No error is taken to be less than this share of its input's mean square, so that a flawless expert can be fitted.
MIN_VARIANCE_SHARE = 1e-12


@dataclass(frozen=True, eq=False)
class WhitenedFit:
    """A regression's coefficients, with the filters that whiten its errors."""

    coefficients: Array
    """(P,)."""
    filters: Array
    """(m, ORDER + 1): Σ filters[j, lag] · error[t − lag, j] is white."""
    variances: Array
    """(m,): of those white errors."""
    information: Array
    """(P, P): the inverse of the coefficients' covariance."""

    def errors(self, history: Array) -> Array:
        """The white errors, (rows, m), from the history that was fitted."""
        return np.asarray(np.einsum("jtl,jl->tj", history @ np.r_[1.0, self.coefficients], self.filters))


def stack_history(columns: Array, rows: NDArray[np.intp], from_rest: bool = False) -> Array:
    """(m, len(rows), ORDER + 1, 1 + P): each of `rows` of `columns`, (N, m, 1 + P), with the rows before it.

    Each run's first `AR_ORDER` rows serve only as that past. If the errors start `from_rest`, the past is zero.
    Without that, a filter could pass off any smooth transient of a small system as noise.
    """
    window = rows[:, None] - np.arange(AR_ORDER + 1)
    if not from_rest:
        return np.take(columns.transpose(1, 0, 2), window, axis=1)
    starts = window[np.diff(rows, prepend=-AR_ORDER) > 1]
    history = stack_history(columns, np.r_[rows, starts[:, 1:].T.ravel()])
    for back, block in enumerate(np.split(history[:, len(rows) :], AR_ORDER, axis=1), 1):
        block[:, :, AR_ORDER + 1 - back :] = 0.0
    return history


def least_variances(inputs: Array) -> Array:
    """For each column of `inputs`, the floor under the variance of its errors."""
    squares = np.mean(inputs**2, axis=0)
    return np.asarray(MIN_VARIANCE_SHARE * np.where(squares > 0, squares, 1.0))


def regress(history: Array, least: Array, precision: Array, centre: Array) -> WhitenedFit:
    """The likeliest c for errors = columns @ [1, c], given the `stack_history` columns and c ~ N(centre, precision⁻¹).

    The fit alternates between c and the filters, which needs the data only through their lagged products.
    """
    inputs, count, _, width = history.shape
    flat = history.reshape(inputs, count, -1)
    products = np.array([each.T @ each for each in flat]).reshape(inputs, AR_ORDER + 1, width, AR_ORDER + 1, width)
    products = products.transpose(0, 1, 3, 2, 4).copy()

    coefficients = np.zeros(width - 1)
    filters = np.tile(np.eye(AR_ORDER + 1)[0], (inputs, 1))
    variances = products[:, 0, 0, 0, 0] / count + least
    for done in range(MAX_ROUNDS if width > 1 else 1):
        shares = filters[:, :, None] * filters[:, None, :] / variances[:, None, None]
        normal = (shares.ravel() @ products.reshape(shares.size, -1)).reshape(width, width)
        information = normal[1:, 1:] + precision
        last, coefficients = coefficients, np.linalg.solve(information, precision @ centre - normal[1:, 0])

        mixture = np.r_[1.0, coefficients]
        covariances = products @ mixture @ mixture / count + least[:, None, None] * np.eye(AR_ORDER + 1)
        filters[:, 1:] = -np.linalg.solve(covariances[:, 1:, 1:], covariances[:, 1:, :1])[:, :, 0]
        variances = np.maximum(np.sum(covariances[:, 0] * filters, axis=1), least)
        if done and (coefficients - last) @ information @ (coefficients - last) < TOLERANCE:
            break
    return WhitenedFit(coefficients, filters, variances, information)
