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

    def errors(self, columns: Array, rows: NDArray[np.intp]) -> Array:
        """The white errors at `rows`, (len(rows), m)."""
        return filtered(columns @ np.r_[1.0, self.coefficients], self.filters, rows)


def filtered(signals: Array, filters: Array, rows: NDArray[np.intp]) -> Array:
    """`signals`, (N, m), each through its filter, or all through one, at `rows`."""
    return np.asarray(sum(signals[rows - lag] * filters[..., lag] for lag in range(ORDER + 1)))


def least_variances(inputs: Array) -> Array:
    squares = np.mean(inputs**2, axis=0)
    return np.asarray(LEAST_VARIANCE * np.where(squares > 0, squares, 1.0))


def regress(columns: Array, rows: NDArray[np.intp], least: Array, precision: Array, centre: Array) -> Whitened:
    """The likeliest c for errors = columns @ [1, c], with `columns` (N, m, 1 + P), and c ~ N(centre, precision⁻¹).

    Only `rows` count, and each has `ORDER` rows of its run before it. The fit alternates between c and the filters,
    which needs the data only through their lagged products.
    """
    inputs, width = columns.shape[1:]
    lagged = columns.transpose(1, 0, 2)[:, rows[:, None] - np.arange(ORDER + 1)].reshape(inputs, len(rows), -1)
    products = np.array([each.T @ each for each in lagged]).reshape(inputs, ORDER + 1, width, ORDER + 1, width)
    products = products.transpose(0, 1, 3, 2, 4).copy()

    coefficients = np.zeros(width - 1)
    filters = np.tile(np.eye(ORDER + 1)[0], (inputs, 1))
    variances = products[:, 0, 0, 0, 0] / len(rows) + least
    for done in range(ROUNDS if width > 1 else 1):
        shares = filters[:, :, None] * filters[:, None, :] / variances[:, None, None]
        normal = (shares.ravel() @ products.reshape(shares.size, -1)).reshape(width, width)
        information = normal[1:, 1:] + precision
        last, coefficients = coefficients, np.linalg.solve(information, precision @ centre - normal[1:, 0])

        mixture = np.r_[1.0, coefficients]
        covariances = products @ mixture @ mixture / len(rows) + least[:, None, None] * np.eye(ORDER + 1)
        filters[:, 1:] = -np.linalg.solve(covariances[:, 1:, 1:], covariances[:, 1:, :1])[:, :, 0]
        variances = np.maximum(np.sum(covariances[:, 0] * filters, axis=1), least)
        if done and (coefficients - last) @ information @ (coefficients - last) < TOLERANCE:
            break
    return Whitened(coefficients, filters, variances, information)
