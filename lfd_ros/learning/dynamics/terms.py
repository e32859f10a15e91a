"""The ways in which a learned model may differ from the prior, each in units of a large difference."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from lfd_ros.arrays import Array
from lfd_ros.dynamics.history import force_table, torque_table
from lfd_ros.dynamics.library import feature_names, force_features, lagged_names, torque_features
from lfd_ros.dynamics.model import LONGEST_DELAY, LONGEST_LAG, SHORTEST_LAG, Model
from lfd_ros.geometry.state import COMMAND_NAMES, GRAVITY
from lfd_ros.learning.dynamics.record import Record
from lfd_ros.learning.dynamics.sparse import Mask
from lfd_ros.skills.vehicle import Vehicle

ROWS = ("force.x", "force.y", "force.z", "torque.x", "torque.y", "torque.z")
TIMINGS = ("thrust_lag", "rate_lag", "delay")
# The order of size of brisk flight, in m/s, rad/s and rad/s². A model must hold there, even if learned in hover.
USUAL_SPEED = 4.0
USUAL_RATE = 2.0
USUAL_SPIN_UP = 20.0
# A large difference in the delay, in s. In a lag it is a factor of e.
DELAY_UNIT = 0.05


@dataclass(frozen=True, eq=False)
class Terms:
    """A model is the prior plus a value for each term: first those of the coefficients, then the three `TIMINGS`.

    Most terms are one coefficient. The gain of a row of the prior is one term too, so that a rate loop can be found
    faster or slower and still settle on its command.
    """

    prior: Model
    names: list[str]
    rows: NDArray[np.int_]
    """Which of `ROWS` each term is in, or −1 for a timing."""
    directions: list[Array]
    """For each of `ROWS`, (features, its terms): the change of the coefficients for each unit of a term."""
    core: Mask
    """The terms that every such vehicle has."""
    moments: Array
    """The mean products of the terms' features, in their usual sizes. Zero for what the logs cannot show."""

    @classmethod
    def of(cls, record: Record, vehicle: Vehicle) -> Terms:
        flight, prior = record.flight, vehicle.nominal.model
        inputs = flight.input_names
        if inputs == COMMAND_NAMES:
            usual, centre = np.array([GRAVITY, *[USUAL_RATE] * 3]), np.zeros(4)
        else:
            force, torque = (np.zeros((3, len(names))) for names in feature_names(inputs))
            prior = replace(prior, force=force, torque=torque, input_names=inputs)
            spread, centre = np.nanstd(flight.inputs, axis=0), np.nanmean(flight.inputs, axis=0)
            # An input that never moves differs from its mean only by rounding.
            usual = np.where(spread > 1e-9 * np.abs(centre), 3 * spread, np.inf)
        sizes = _feature_sizes(inputs, usual)
        tables = (
            force_table(flight, flight.inputs[:-1, : len(lagged_names(inputs))]),
            torque_table(flight, flight.inputs),
        )
        products = [table.T @ table / len(table) for table in (t[np.isfinite(t).all(axis=1)] for t in tables)]

        names, directions, core, blocks = [], [], [], []
        for row, nominal in enumerate([*prior.force, *prior.torque]):
            part = row // 3
            features, unit = feature_names(inputs)[part], (GRAVITY, USUAL_SPIN_UP)[part]
            columns = np.diag(unit / sizes[part])
            driven = np.array([name in {f"u_{each}" for each in inputs} for name in features])
            # Inputs are measured from their means, so that where their zero lies does not matter.
            columns[0, driven] = -centre[: driven.sum()] * columns.diagonal()[driven]
            if prior.flyable:
                needed = driven & (nominal != 0)
                columns[:, needed] = nominal[:, None]
            else:
                needed = np.isin(features, ("1", ("", "", "", "wx", "wy", "wz")[row])) | (driven & (row >= 2))
            shown = part == 1 or "velocity" in record.channels
            blocks.append(shown * columns.T @ products[part] @ columns / unit**2)
            names += [f"{ROWS[row]}.{name}" for name in features]
            directions.append(columns)
            core += list(needed & (blocks[-1].diagonal() > 0))

        rows = np.repeat([*range(6), -1], [*map(len, blocks), 3])
        moments = np.zeros((len(rows), len(rows)))
        for row, block in enumerate(blocks):
            moments[np.ix_(rows == row, rows == row)] = block
        timed = ["velocity" in record.channels, True, True]
        return cls(prior, [*names, *TIMINGS], rows, directions, np.array(core + timed), moments)

    def model(self, values: Array) -> Model:
        changes = [columns @ values[self.rows == row] for row, columns in enumerate(self.directions)]
        thrust_lag, rate_lag = np.clip(self._lags * np.exp(values[-3:-1]), SHORTEST_LAG, LONGEST_LAG)
        return replace(
            self.prior,
            force=self.prior.force + changes[:3],
            torque=self.prior.torque + changes[3:],
            thrust_lag=thrust_lag,
            rate_lag=rate_lag,
            delay=float(np.clip(self.prior.delay + DELAY_UNIT * values[-1], 0.0, LONGEST_DELAY)),
        )

    def timing(self, thrust_lag: float, rate_lag: float, delay: float) -> Array:
        """The values of the last three terms that give these lags and this delay."""
        return np.r_[np.log([thrust_lag, rate_lag] / self._lags), (delay - self.prior.delay) / DELAY_UNIT]

    @property
    def bounds(self) -> tuple[Array, Array]:
        free = np.full(len(self.names) - len(TIMINGS), np.inf)
        shortest = self.timing(SHORTEST_LAG, SHORTEST_LAG, 0.0)
        return np.r_[-free, shortest], np.r_[free, self.timing(LONGEST_LAG, LONGEST_LAG, LONGEST_DELAY)]

    @property
    def _lags(self) -> Array:
        return np.array([self.prior.thrust_lag, self.prior.rate_lag])


@dataclass(frozen=True, eq=False)
class Fit:
    values: Array
    """One for each term, and zero unless it is chosen."""
    chosen: Mask


def _feature_sizes(names: tuple[str, ...], usual_inputs: Array) -> tuple[Array, Array]:
    motion = [USUAL_SPEED] * 3, [USUAL_RATE] * 3
    inputs = dict(zip(names, usual_inputs, strict=True))
    force = force_features(*motion, {name: inputs[name] for name in lagged_names(names)})
    return np.array(list(force.values())), np.array(list(torque_features(*motion, inputs).values()))
