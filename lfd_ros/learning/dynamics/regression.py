"""Linear regression of the body-frame accelerations on the features: equation 37, plain and improved."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lfd_ros.arrays import Array
from lfd_ros.dynamics.channels import delayed_inputs
from lfd_ros.dynamics.features import lagged_names
from lfd_ros.dynamics.history import (
    accelerations,
    force_table,
    lagged_inputs,
    low_pass,
    midpoints,
    torque_table,
)
from lfd_ros.dynamics.model import Model
from lfd_ros.learning.dynamics.sparse import PENALTIES, Folds, robust_weights
from lfd_ros.learning.dynamics.terms import TIMINGS, TermFit, Terms
from lfd_ros.learning.logs.dataset import DATASET_STEP_S, Dataset
from lfd_ros.vehicle.file import MIN_LAG_S

# The search is coarse, since the refinement finishes it.
DELAYS_S = (-0.09, -0.06, -0.04, -0.02, 0.0, 0.01, 0.02, 0.04, 0.06, 0.09, 0.13, 0.2, 0.3)
LAGS_S = MIN_LAG_S * 2.0 ** np.arange(7)
SMOOTHING_S = 0.2


def ridge_one_step(dataset: Dataset) -> Model:
    """Ridge regression of each step's change on all the features, towards no change, with no lag or delay to find."""
    flight = dataset.flight
    forcing = flight.inputs[:-1, : len(lagged_names(flight.input_names))]
    parts = []
    for table, changes in zip(
        (force_table(flight, forcing), torque_table(flight, flight.inputs, forcing)), accelerations(flight), strict=True
    ):
        known = np.isfinite(table).all(axis=1)
        sizes = np.sqrt(np.mean(table[known] ** 2, axis=0))
        sizes[sizes == 0] = 1.0
        everything, penalties = np.ones(len(sizes), dtype=bool), known.sum() * np.logspace(-9, 0, 19)
        problems = [Folds.of(table[known] / sizes, change) for change in changes[known].T]
        parts.append(np.array([p.solve(everything, p.best_penalty(everything, penalties)) / sizes for p in problems]))
    force, torque = parts
    return Model(force * ("velocity" in dataset.channels), torque, MIN_LAG_S, MIN_LAG_S, 0.0, flight.input_names)


def regress_terms(dataset: Dataset, terms: Terms) -> tuple[list[TermFit], float]:
    """Sparse, robust fits towards the prior, for the refinement to start from; and the delay that suits the flights.

    That delay is negative if the commands are stamped after their effects. The fits have no negative delay.

    The first has the lags and the delay that suit the flights best. Raw inputs come from a loop that answers the rates
    at once, which gives their prediction error a second minimum, with no delay. So they have a second start there.
    So has a rate loop that is quicker than the thrust's delay, and would seem to turn the wrong way after that delay.
    """
    equations = _Equations(dataset, terms)
    prior = terms.prior
    thrust_lag, rate_lag, delay = prior.thrust_lag, prior.rate_lag, prior.delay
    apparent = delay
    if terms.core[-len(TIMINGS) :].any():
        (thrust_lag, rate_lag, delay), apparent = equations.best_timing()
    fits = [equations.fit(thrust_lag, rate_lag, delay)]
    if not terms.prior.flyable or np.diag(terms.model(fits[0].values).rate_gains).min() <= 0:
        fits.append(equations.fit(thrust_lag + delay, MIN_LAG_S, 0.0))
    return fits, apparent


class _Equations:
    """The model's equations, smoothed alike on both sides: they still hold, and most of the sensors' noise is gone."""

    def __init__(self, dataset: Dataset, terms: Terms) -> None:
        self.flight, self.terms, self.windy = dataset.flight, terms, dataset.shows_wind
        window = np.hanning(round(max(SMOOTHING_S, 4 * dataset.log_step) / DATASET_STEP_S) + 1)
        self.window = window / window.sum()
        self.targets = [self._smoothed(changes) for changes in accelerations(self.flight)]
        # Every delay is judged on the same samples.
        extremes = np.hstack([delayed_inputs(self.flight, self.flight.times, DELAYS_S[end])[:-1] for end in (0, -1)])
        self.known = np.isfinite(np.c_[self._smoothed(extremes), self.targets[0], self.targets[1]]).all(axis=1)

    def fit(self, thrust_lag: float, rate_lag: float, delay: float) -> TermFit:
        terms = self.terms
        values, chosen = np.zeros(len(terms.names)), terms.core
        values[-3:] = terms.timing(thrust_lag, rate_lag, delay) * chosen[-3:]
        inputs = delayed_inputs(self.flight, self.flight.times, delay)
        for part, lag in enumerate((thrust_lag, rate_lag)):
            for row, design, target in self.rows(part, next(self.tables(part, inputs, np.array([lag]), thrust_lag))):
                own = terms.rows == row
                folds = _weigh_robustly(design, target)
                # Any further term, and the drag, would take up the wind, which only the refinement knows of.
                if not self.windy:
                    chosen[own] = folds.choose(terms.core[own], terms.moments[np.ix_(own, own)], PENALTIES[0])
                free = chosen[own] & ~terms.of_airspeed(np.full(3, self.windy))[own]
                values[own] = folds.solve(free, folds.best_penalty(free, PENALTIES))
        return TermFit(values, chosen)

    def best_timing(self) -> tuple[tuple[float, float, float], float]:
        """The most probable thrust lag, rate lag and delay on the grid; and the delay, if it may be negative."""
        costs = np.zeros((len(DELAYS_S), 2, len(LAGS_S)))
        for costs_at_delay, delay in zip(costs, DELAYS_S, strict=True):
            inputs = delayed_inputs(self.flight, self.flight.times, delay)
            innovation = np.array([self.terms.timing(lag, lag, delay) for lag in LAGS_S]) ** 2
            for part in range(2):
                # The force comes first, and settles the thrust lag that the turning is tried with.
                tables = self.tables(part, inputs, LAGS_S, LAGS_S[costs_at_delay[0].argmin()])
                misfits = [self._misfit(part, table) for table in tables]
                costs_at_delay[part] = misfits + innovation[:, part] + innovation[:, 2] / 2
        totals = costs.min(axis=2).sum(axis=1)
        best = int(np.where(np.array(DELAYS_S) < 0, np.inf, totals).argmin())
        thrust_lag, rate_lag = LAGS_S[costs[best].argmin(axis=1)]
        return (thrust_lag, rate_lag, DELAYS_S[best]), DELAYS_S[totals.argmin()]

    def tables(self, part: int, inputs: Array, lags: Array, thrust_lag: float) -> Iterator[Array]:
        """The smoothed features of the force (part 0) or of the angular acceleration (1), for each of `lags`."""
        flight = self.flight
        if part == 0:
            tables = (force_table(flight, midpoints(lagged_inputs(flight, inputs, lag))) for lag in lags)
        else:
            drive = torque_table(flight, inputs, midpoints(lagged_inputs(flight, inputs, thrust_lag)))
            tables = (midpoints(low_pass(flight.times, drive, lag)) for lag in lags)
        return map(self._smoothed, tables)

    def rows(self, part: int, table: Array) -> Iterator[tuple[int, Array, Array]]:
        """For each axis that can be learned: its row, its terms' features, and what the prior leaves unexplained."""
        known = self.known & np.isfinite(table).all(axis=1)
        for axis, nominal in enumerate((self.terms.prior.force, self.terms.prior.torque)[part]):
            row = 3 * part + axis
            if self.terms.excited[self.terms.rows == row].any():
                target = self.targets[part][known, axis] - table[known] @ nominal
                yield row, table[known] @ self.terms.directions[row], target

    def _misfit(self, part: int, table: Array) -> float:
        """Twice the negative log-likelihood. Windows overlap, so a quarter of them count."""
        count = self.known.sum() / 4
        return sum(count * np.log(_spread(_residuals(*equation)) ** 2) for _, *equation in self.rows(part, table))

    def _smoothed(self, values: Array) -> Array:
        windows = sliding_window_view(values, len(self.window), axis=0)[:: len(self.window) // 4]
        return np.asarray(np.einsum("ijk,k->ij", windows, self.window))


def _residuals(design: Array, target: Array) -> Array:
    gram = design.T @ design
    ridge = (1e-8 * gram.trace() + 1e-12) * np.eye(len(gram))
    return np.asarray(target - design @ np.linalg.solve(gram + ridge, design.T @ target))


def _spread(residuals: Array) -> float:
    return float(np.abs(residuals).mean() + 1e-6)


def _weigh_robustly(design: Array, target: Array) -> Folds:
    """The problem in units of its noise, with outliers weighed down."""
    roots = np.ones(len(target))
    for _ in range(3):
        residuals = _residuals(design * roots[:, None], target * roots) / roots
        noise = _spread(residuals)
        roots = np.sqrt(robust_weights((residuals / noise) ** 2))
    roots /= 2 * noise
    return Folds.of(design * roots[:, None], target * roots)
