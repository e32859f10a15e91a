"""Short stretches of the record, which a model predicts from their first states."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.dynamics.channels import delayed_inputs
from lfd_ros.dynamics.family import family
from lfd_ros.dynamics.history import History
from lfd_ros.dynamics.model import Model
from lfd_ros.dynamics.system import NO_JACOBIANS
from lfd_ros.flights.flight import CHANNELS
from lfd_ros.geometry.quaternion import conjugate, multiply
from lfd_ros.geometry.state import ORIENTATION
from lfd_ros.learning.record import STEP, Record

# In steps: a window's length, how often it is compared with the log, how often one starts, and the flying before it.
LENGTH = 50
CHECK_EVERY = 10
START_EVERY = 25
LEAD_IN = 35
# In s. More flying would cost time and change little, as the regression has seen all of it.
MOST_FLYING = 500.0
HORIZON = LENGTH * STEP


class Windows:
    def __init__(self, record: Record) -> None:
        self.record = record = record.sampled(MOST_FLYING)
        unusable_before = np.r_[0, np.cumsum(~record.usable)]
        span = LEAD_IN + LENGTH + 1
        possible = np.flatnonzero(unusable_before[span:] == unusable_before[:-span]) + LEAD_IN
        self.starts = possible[::START_EVERY]
        self.first_states = record.flight.states[self.starts]
        self.actual = record.flight.states[self.starts[:, None] + np.arange(CHECK_EVERY, LENGTH + 1, CHECK_EVERY)]
        """(windows, checks, 13)."""
        self.repeats = self.actual.shape[1] * LENGTH / START_EVERY
        """How many errors are compared for each independent one."""
        self._history = lru_cache(maxsize=4)(self._past)

    def __len__(self) -> int:
        return len(self.starts)

    def predicted(self, model: Model) -> Array:
        """The states at the checks, like `actual`. A window that diverges is not finite."""
        inputs, history = self._history(model.thrust_lag, model.rate_lag, model.delay)
        states, additions = history.start(model, self.first_states)
        integrate = family(model.input_names).integrate
        data = np.full(len(self), STEP), model.parameters, additions
        checks = np.empty_like(self.actual)
        for step in range(LENGTH):
            integrate(states, inputs[step], *data, states, NO_JACOBIANS, 0)
            if (step + 1) % CHECK_EVERY == 0:
                checks[:, step // CHECK_EVERY] = states[:, :13]
        return np.asarray(checks)

    def errors(self, model: Model) -> Array:
        """(windows, checks, the record's channels, 3). The attitude's is 2 sin(angle / 2) about the axis."""
        predicted = self.predicted(model)
        with np.errstate(all="ignore"):
            turn = multiply(conjugate(self.actual[..., ORIENTATION].T), predicted[..., ORIENTATION].T)
            errors = [
                np.transpose(turn[:3] * np.copysign(2.0, turn[3]))
                if channel == "orientation"
                else predicted[..., CHANNELS[channel]] - self.actual[..., CHANNELS[channel]]
                for channel in self.record.channels
            ]
        return np.stack(errors, axis=2)

    def _past(self, thrust_lag: float, rate_lag: float, delay: float) -> tuple[Array, History]:
        flight = self.record.flight
        inputs = delayed_inputs(flight, flight.times, delay)
        history = History.of(flight, inputs, thrust_lag, rate_lag)
        return inputs[np.arange(LENGTH)[:, None] + self.starts], history.at(self.starts)
