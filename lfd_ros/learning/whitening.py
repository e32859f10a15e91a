"""Regression whose errors are correlated in time, as a pilot's are: each input's are autoregressive."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lfd_ros.arrays import Array

ORDER = 2
ROUNDS = 12
# In squared standard errors of the coefficients.
TOLERANCE = 0.01
# No error is taken to be less than this share of its input's mean square, so that a flawless expert can be fitted.
LEAST_VARIANCE = 1e-12


@dataclass(frozen=True, eq=False)
class Whitened:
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


def lagged(columns: Array, rows: NDArray[np.intp], from_rest: bool = False) -> Array:
    """(m, len(rows), ORDER + 1, 1 + P): each of `rows` of `columns`, (N, m, 1 + P), with the rows before it.

    Each run's first `ORDER` rows serve only as that past, unless the errors start `from_rest`: then the past is zero.
    Without that, a filter could pass off any smooth transient of a small system as noise.
    """
    window = rows[:, None] - np.arange(ORDER + 1)
    if not from_rest:
        return np.take(columns.transpose(1, 0, 2), window, axis=1)
    starts = window[np.diff(rows, prepend=-ORDER) > 1]
    history = lagged(columns, np.r_[rows, starts[:, 1:].T.ravel()])
    for back, block in enumerate(np.split(history[:, len(rows) :], ORDER, axis=1), 1):
        block[:, :, ORDER + 1 - back :] = 0.0
    return history


def least_variances(inputs: Array) -> Array:
    squares = np.mean(inputs**2, axis=0)
    return np.asarray(LEAST_VARIANCE * np.where(squares > 0, squares, 1.0))


def regress(history: Array, least: Array, precision: Array, centre: Array) -> Whitened:
    """The likeliest c for errors = columns @ [1, c], given the `lagged` columns and c ~ N(centre, precision⁻¹).

    The fit alternates between c and the filters, which needs the data only through their lagged products.
    """
    inputs, count, _, width = history.shape
    flat = history.reshape(inputs, count, -1)
    products = np.array([each.T @ each for each in flat]).reshape(inputs, ORDER + 1, width, ORDER + 1, width)
    products = products.transpose(0, 1, 3, 2, 4).copy()

    coefficients = np.zeros(width - 1)
    filters = np.tile(np.eye(ORDER + 1)[0], (inputs, 1))
    variances = products[:, 0, 0, 0, 0] / count + least
    for done in range(ROUNDS if width > 1 else 1):
        shares = filters[:, :, None] * filters[:, None, :] / variances[:, None, None]
        normal = (shares.ravel() @ products.reshape(shares.size, -1)).reshape(width, width)
        information = normal[1:, 1:] + precision
        last, coefficients = coefficients, np.linalg.solve(information, precision @ centre - normal[1:, 0])

        mixture = np.r_[1.0, coefficients]
        covariances = products @ mixture @ mixture / count + least[:, None, None] * np.eye(ORDER + 1)
        filters[:, 1:] = -np.linalg.solve(covariances[:, 1:, 1:], covariances[:, 1:, :1])[:, :, 0]
        variances = np.maximum(np.sum(covariances[:, 0] * filters, axis=1), least)
        if done and (coefficients - last) @ information @ (coefficients - last) < TOLERANCE:
            break
    return Whitened(coefficients, filters, variances, information)
