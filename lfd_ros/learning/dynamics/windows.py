"""Short stretches of the dataset, which a model predicts from their first states."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.dynamics.channels import delayed_inputs
from lfd_ros.dynamics.history import History
from lfd_ros.dynamics.model import Model
from lfd_ros.dynamics.rotorcraft import WIND, rotorcraft_system
from lfd_ros.dynamics.system import NO_JACOBIANS
from lfd_ros.flights.flight import CHANNELS
from lfd_ros.geometry.quaternion import attitude_error
from lfd_ros.geometry.state import ORIENTATION, VELOCITY, body_velocity, retract
from lfd_ros.learning.logs.dataset import DATASET_STEP_S, Dataset

WINDOW_STEPS = 50
CHECK_EVERY_STEPS = 10  # How often a prediction is compared with the log.
START_EVERY_STEPS = 25  # How often a window starts.
LEAD_IN_STEPS = 35  # The flying that must come before it.
# Once they are whitened, about this many checks of a window still count as one.
CORRELATED_CHECKS = 2
MAX_FLYING_S = 500.0  # More would cost time and change little, as the regression has seen all of it.
WINDOW_S = WINDOW_STEPS * DATASET_STEP_S
# The wind is taken to be steady for a flight, or for a part of it that is at most this long.
MAX_SPELL_S = 40.0
MIN_ERROR = 1e-5  # Errors count as no smaller than this, in SI units,
MAX_ERROR = 1e3  # and no larger than this.
# What may differ in a window: a gust (3), its change from start to end (3), and the error of the first state (12).
GUST_EFFECTS = 6
EFFECTS = 18
NO_EFFECTS = np.zeros(EFFECTS)


class PredictionWindows:
    """Overlapping stretches of a dataset, and a model's errors along them."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset = dataset.sampled(MAX_FLYING_S)
        unusable_before = np.r_[0, np.cumsum(~dataset.usable)]
        span = LEAD_IN_STEPS + WINDOW_STEPS + 1
        possible = np.flatnonzero(unusable_before[span:] == unusable_before[:-span]) + LEAD_IN_STEPS
        self.starts = possible[::START_EVERY_STEPS]
        self.first_states = dataset.flight.states[self.starts]
        self.last_states = dataset.flight.states[self.starts + WINDOW_STEPS]
        # Where noise is a random effect, each check is a mean over the steps up to it, which has less noise.
        self._averaged = CHECK_EVERY_STEPS if dataset.shows_wind else 1
        rows = np.arange(1, WINDOW_STEPS + 1).reshape(-1, CHECK_EVERY_STEPS)[:, -self._averaged :]
        self.actual = dataset.flight.states[self.starts[:, None, None] + rows].mean(axis=2)
        """(windows, checks, 13)."""
        self.repeats = (CORRELATED_CHECKS if dataset.shows_wind else len(rows)) * WINDOW_STEPS / START_EVERY_STEPS
        """How many errors are compared for each independent one."""
        self.takes = dataset.takes[self.starts]
        """The flight that each window is in."""
        first, counts = np.searchsorted(self.takes, self.takes), np.bincount(self.takes)[self.takes]
        parts = np.ceil(counts * START_EVERY_STEPS * DATASET_STEP_S / MAX_SPELL_S)
        labels = first + (np.arange(len(self)) - first) * parts // counts
        _, self.spell_starts, self.spells = np.unique(labels, return_index=True, return_inverse=True)
        self._history = lru_cache(maxsize=4)(self._past)

    def __len__(self) -> int:
        return len(self.starts)

    def airspeed_spread(self, winds: Array) -> Array:
        """(3,): the RMS, in m/s, of the airspeed along each body axis about its mean in each spell."""
        airspeeds = body_velocity(self.first_states - np.pad(winds, [(0, 0), (VELOCITY.start, 3)]))
        means = self.sum_spells(airspeeds) / np.bincount(self.spells)[:, None]
        return np.asarray(np.sqrt(np.mean((airspeeds - means[self.spells]) ** 2, axis=0)))

    def sum_spells(self, values: Array) -> Array:
        """From a row for each window, the sum over each spell."""
        return np.asarray(np.add.reduceat(values, self.spell_starts))

    def predicted(self, model: Model, winds: Array, effects: Array = NO_EFFECTS) -> tuple[Array, Array]:
        """The states at the checks, like `actual`, and at the ends. A window that diverges is not finite.

        `winds`, (windows, 3), are those in each window. The `effects` act in all windows alike.
        """
        inputs, history = self._history(model.thrust_lag, model.rate_lag, model.delay)
        states, disturbances = history.start(
            model, retract(self.first_states, effects[GUST_EFFECTS:]), winds + effects[:3]
        )
        integrate = rotorcraft_system(model.input_names).integrate
        data = np.full(len(self), DATASET_STEP_S), model.parameters, disturbances
        checks, changing = np.zeros_like(self.actual), effects[3:GUST_EFFECTS].any()
        for step in range(WINDOW_STEPS):
            if changing:
                disturbances[:, WIND] = (
                    winds + effects[:3] + effects[3:GUST_EFFECTS] * ((step + 0.5) / WINDOW_STEPS - 0.5)
                )
            integrate(states, inputs[step], *data, states, NO_JACOBIANS, 0)
            if step % CHECK_EVERY_STEPS >= CHECK_EVERY_STEPS - self._averaged:
                checks[:, step // CHECK_EVERY_STEPS] += states[:, :13]
        return checks / self._averaged, states[:, :13]

    def errors(self, model: Model, winds: Array, effects: Array = NO_EFFECTS) -> Array:
        """(windows, checks, the dataset's channels, 3). The attitude's is 2 sin(angle / 2) about the axis."""
        predicted = self.predicted(model, winds, effects)[0]
        with np.errstate(all="ignore"):
            turn = attitude_error(predicted[..., ORIENTATION].T, self.actual[..., ORIENTATION].T)
            errors = [
                np.transpose(turn[:3] * np.copysign(2.0, turn[3]))
                if channel == "orientation"
                else predicted[..., CHANNELS[channel]] - self.actual[..., CHANNELS[channel]]
                for channel in self.dataset.channels
            ]
        stacked = np.stack(errors, axis=2)
        return np.where(np.abs(stacked) < MAX_ERROR, stacked, MAX_ERROR)

    def _past(self, thrust_lag: float, rate_lag: float, delay: float) -> tuple[Array, History]:
        flight = self.dataset.flight
        inputs = delayed_inputs(flight, flight.times, delay)
        history = History.of(flight, inputs, thrust_lag, rate_lag)
        return inputs[np.arange(WINDOW_STEPS)[:, None] + self.starts], history.at(self.starts)


def mean_squares(errors: Array) -> Array:
    """Over the three axes."""
    return np.asarray(np.mean(errors**2, axis=-1))


def typical_errors(errors: Array) -> Array:
    """The usual error of each channel at each check, (checks, channels, 1). It makes units comparable."""
    return np.asarray(np.sqrt(np.median(mean_squares(errors), axis=0))[..., None] + MIN_ERROR)
