"""The ways in which a learned model may differ from the prior, each in units of a large difference."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag

from lfd_ros.arrays import Array, Mask
from lfd_ros.dynamics.features import AIRSPEED, feature_names, force_features, lagged_names, torque_features
from lfd_ros.dynamics.history import force_table, lagged_inputs, midpoints, torque_table
from lfd_ros.dynamics.model import Model
from lfd_ros.dynamics.priors import FLAP_HEIGHT_M, FLAP_TERMS, USUAL_DRAG_1_S
from lfd_ros.flights.flight import Flight
from lfd_ros.geometry.state import COMMAND_NAMES, GRAVITY_M_S2
from lfd_ros.learning.dynamics.physics import inequalities
from lfd_ros.learning.logs.dataset import Dataset, input_step
from lfd_ros.learning.logs.steering import find_steered_axes
from lfd_ros.vehicle.file import MAX_DELAY_S, MAX_LAG_S, MIN_LAG_S, CommandLimits, Vehicle

ROWS = ("force.x", "force.y", "force.z", "torque.x", "torque.y", "torque.z")
TIMINGS = ("thrust_lag", "rate_lag", "delay")
USUAL_SPEED_M_S = 4.0  # These three are of brisk flight. A model must hold there, even if it was learned in a hover.
USUAL_RATE_RAD_S = 2.0
USUAL_ANGULAR_ACCELERATION_RAD_S2 = 20.0
# A large difference in a force per mass, and in an angular acceleration.
UNITS = (GRAVITY_M_S2, USUAL_ANGULAR_ACCELERATION_RAD_S2)
DELAY_UNIT_S = 0.05  # A large difference in the delay. In a lag it is a factor of e.
# Every rotorcraft has these terms, and they differ from the prior by about this much.
DRAG_SIZES_1_S = {"force.x.vx": 0.25, "force.y.vy": 0.25, "force.z.vz": 0.8}
# Any rotor also lifts more as it moves edgewise.
TRANSLATIONAL_LIFT_1_M = {"force.z.vx^2+vy^2": 0.03}
KNOWN_SIZES = DRAG_SIZES_1_S | TRANSLATIONAL_LIFT_1_M | dict.fromkeys(FLAP_TERMS, FLAP_HEIGHT_M / GRAVITY_M_S2)
# A large change of a rate gain with the thrust: this share of it for each weight's worth of thrust.
GAIN_PER_THRUST = 0.3
# A term is undetermined if its standard error is above a share of its unit, and half of its own value.
MAX_STANDARD_ERROR = 0.25
MAX_STANDARD_ERRORS = dict.fromkeys(DRAG_SIZES_1_S, 0.8)
# Inputs that are logged less often than this do not show lags and delays.
MAX_TIMING_STEP_S = 0.0625
# Nor does any log show a rate loop that answers in fewer of its steps than this.
MIN_RESPONSE_STEPS = 1.5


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
    essential: Mask
    """The terms that every such vehicle has."""
    shown: Mask
    """Those of the rows that the logs show at all."""
    excited: Mask
    """Those of the rows whose inputs moved enough to learn from."""
    moments: Array
    """The mean products of the terms' features, in their usual sizes. Zero unless they are excited."""
    limits: CommandLimits
    most_gains: Array
    """(3,): a rate loop that is quicker than this, in 1/s, would not show in the logs."""

    @classmethod
    def of(cls, dataset: Dataset, vehicle: Vehicle) -> Terms:
        flight, prior = dataset.flight, Model.nominal(vehicle.nominal)
        features = feature_names(flight.input_names)
        if dataset.shows_wind:
            force = prior.force.copy()
            force[:, AIRSPEED] = -USUAL_DRAG_1_S * np.eye(3)
            prior = replace(prior, force=force)
        if flight.input_names != COMMAND_NAMES:
            force, torque = (np.zeros((3, len(names))) for names in features)
            prior = replace(prior, force=force, torque=torque, input_names=flight.input_names)
        forcing = midpoints(lagged_inputs(flight, flight.inputs, prior.thrust_lag))
        tables = [force_table(flight, forcing), torque_table(flight, flight.inputs, forcing)]
        products = [table.T @ table / len(table) for table in (t[np.isfinite(t).all(axis=1)] for t in tables)]
        directions, essential = zip(*_directions(prior, flight), strict=True)

        has_force, steered = "velocity" in dataset.channels, find_steered_axes(flight)
        counts = [len(features[row // 3]) for row in range(len(ROWS))] + [1] * len(TIMINGS)
        rows = np.repeat([*range(len(ROWS)), -1, -1, -1], counts)
        shown = np.repeat([*[has_force] * 3, True, True, True, has_force or not prior.flyable, True, True], counts)
        shown[rows >= 0] &= np.concatenate([columns.any(axis=0) for columns in directions])
        timed = not prior.flyable or shows_timing(dataset)
        excited = shown & np.repeat([True, True, True, *steered, timed, timed and steered.any(), timed], counts)
        moments = np.zeros((len(rows), len(rows)))
        for row, columns in enumerate(directions):
            own = np.ix_(rows == row, rows == row)
            moments[own] = excited[rows == row] * (columns.T @ products[row // 3] @ columns) / UNITS[row // 3] ** 2
        names = [f"{name}.{feature}" for row, name in enumerate(ROWS) for feature in features[row // 3]]
        quickest = max(MIN_LAG_S, min(MIN_RESPONSE_STEPS * usual_input_step(dataset), MAX_TIMING_STEP_S))
        most_gains = np.maximum(vehicle.nominal.rate_gains, 1 / quickest)
        needed = np.concatenate([*essential, [True] * len(TIMINGS)])
        return cls(
            prior,
            [*names, *TIMINGS],
            rows,
            list(directions),
            needed,
            shown,
            excited,
            moments,
            vehicle.limits,
            most_gains,
        )

    @property
    def core(self) -> Mask:
        """The terms that a fit starts from."""
        return self.essential & self.excited & ((self.rows < 0) | (self.moments.diagonal() > 0))

    @property
    def largest_doubts(self) -> Array:
        return np.array([MAX_STANDARD_ERRORS.get(name, MAX_STANDARD_ERROR) for name in self.names])

    def of_airspeed(self, axes: Mask) -> Mask:
        """The terms that depend on the airspeed along any of these body axes, (3,)."""
        factors = [factor for axis in compress("xyz", axes) for factor in (f"v{axis}", "|v|")]
        return np.array([any(factor in name for factor in factors) for name in self.names])

    @cached_property
    def constraints(self) -> tuple[Array, Array]:
        """(weights, least), with weights @ values ≥ least: the `bounds`, and what makes a flyable model physical."""
        (lower, upper), timings = self.bounds, np.eye(len(self.names))[-len(TIMINGS) :]
        weights, least = np.r_[timings, -timings], np.r_[lower[-len(TIMINGS) :], -upper[-len(TIMINGS) :]]
        if not self.prior.flyable:
            return weights, least
        laws, floors = map(np.array, zip(*inequalities(self.limits, self.most_gains), strict=True))
        by_term = np.pad(laws @ block_diag(*self.directions), [(0, 0), (0, len(TIMINGS))])
        return np.r_[weights, by_term], np.r_[least, np.minimum(floors - laws @ self.prior.parameters[:-2], 0.0)]

    def model(self, values: Array) -> Model:
        changes = [columns @ values[self.rows == row] for row, columns in enumerate(self.directions)]
        thrust_lag, rate_lag = np.clip(self._lags * np.exp(values[-3:-1]), MIN_LAG_S, MAX_LAG_S)
        return replace(
            self.prior,
            force=self.prior.force + changes[:3],
            torque=self.prior.torque + changes[3:],
            thrust_lag=thrust_lag,
            rate_lag=rate_lag,
            delay=float(np.clip(self.prior.delay + DELAY_UNIT_S * values[-1], 0.0, MAX_DELAY_S)),
        )

    def timing(self, thrust_lag: float, rate_lag: float, delay: float) -> Array:
        """The values of the last three terms that give these lags and this delay."""
        return np.append(np.log([thrust_lag, rate_lag] / self._lags), (delay - self.prior.delay) / DELAY_UNIT_S)

    @property
    def bounds(self) -> tuple[Array, Array]:
        free = np.full(len(self.names) - len(TIMINGS), np.inf)
        shortest = self.timing(MIN_LAG_S, MIN_LAG_S, 0.0)
        return np.r_[-free, shortest], np.r_[free, self.timing(MAX_LAG_S, MAX_LAG_S, MAX_DELAY_S)]

    @property
    def _lags(self) -> Array:
        return np.array([self.prior.thrust_lag, self.prior.rate_lag])


@dataclass(frozen=True, eq=False)
class TermFit:
    """A model, as values of its `Terms`."""

    values: Array
    """One for each term, and zero unless it is chosen."""
    chosen: Mask


def usual_input_step(dataset: Dataset) -> float:
    """The median over the flights of the time between samples of the inputs, in s."""
    return float(np.median(list(map(input_step, dataset.sources))))


def shows_timing(dataset: Dataset) -> bool:
    """Whether most of the logs hold the inputs often enough to show lags and a delay."""
    return usual_input_step(dataset) < MAX_TIMING_STEP_S


def _directions(prior: Model, flight: Flight) -> Iterator[tuple[Array, Mask]]:
    """For each of `ROWS`, its `Terms.directions` and which of its terms are essential."""
    inputs = prior.input_names
    if prior.flyable:
        usual, centre = np.array([GRAVITY_M_S2, *[USUAL_RATE_RAD_S] * 3]), np.zeros(4)
    else:
        spread, centre = np.nanstd(flight.inputs, axis=0), np.nanmean(flight.inputs, axis=0)
        # An input that never moves differs from its mean only by rounding.
        usual = np.where(spread > 1e-9 * np.abs(centre), 3 * spread, np.inf)
    sizes = _feature_sizes(inputs, usual)
    for row, nominal in enumerate([*prior.force, *prior.torque]):
        features = feature_names(inputs)[row // 3]
        columns = np.diag(UNITS[row // 3] / sizes[row // 3])
        driven = np.isin(features, [f"u_{name}" for name in inputs])
        # Inputs are measured from their means, so that where their zero lies does not matter.
        columns[features.index("1"), driven] = -centre[: driven.sum()] * columns.diagonal()[driven]
        if prior.flyable:
            essential = driven & (nominal != 0)
            known = np.array([KNOWN_SIZES.get(f"{ROWS[row]}.{name}", 0.0) for name in features])
            columns[:, essential] = (nominal * (known == 0))[:, None]
            columns[:, known > 0] = np.diag(known)[:, known > 0]
            essential |= known > 0
            if row >= 3:
                # Alone, a product of the thrust and a rate would move where a rate loop settles.
                columns[:, np.isin(features, ("u_thrust*wx", "u_thrust*wy"))] = 0.0
            if (rate := ROWS[row].replace("torque.", "w")) in ("wx", "wy"):
                # A rotor's thrust changes how quickly the rate follows its command, and not where it settles.
                loop = [features.index(name) for name in (f"u_{rate}", rate, f"u_thrust*u_{rate}", f"u_thrust*{rate}")]
                columns[loop, loop[-1]] = GAIN_PER_THRUST * nominal[loop[0]] * np.kron([-1, 1 / GRAVITY_M_S2], [1, -1])
        else:
            damping, raw = ROWS[row].replace("torque.", "w"), np.char.startswith(features, "u_")
            essential = np.isin(features, ("1", damping)) | (raw & (ROWS[row] not in ("force.x", "force.y")))
        yield columns, essential


def _feature_sizes(names: tuple[str, ...], usual_inputs: Array) -> tuple[Array, Array]:
    motion = [USUAL_SPEED_M_S] * 3, [USUAL_RATE_RAD_S] * 3
    inputs = dict(zip(names, usual_inputs, strict=True))
    force = force_features(
        *motion, [USUAL_ANGULAR_ACCELERATION_RAD_S2] * 3, names, {name: inputs[name] for name in lagged_names(names)}
    )
    torque = torque_features(*motion, inputs, dict.fromkeys(lagged_names(names), 0.0))
    return np.array(list(force.values())), np.array(list(torque.values()))
