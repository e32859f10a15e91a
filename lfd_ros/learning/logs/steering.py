"""Which axes of a flight were steered, as against pushed about by gusts or hidden by noise."""

from dataclasses import replace

import numpy as np

from lfd_ros.arrays import Mask
from lfd_ros.dynamics.history import low_pass
from lfd_ros.flights.flight import Flight
from lfd_ros.geometry.state import COMMAND_NAMES
from lfd_ros.learning.logs.dataset import DATASET_STEP_S

# Each response that is tried is one of these delays, and then one of these lags.
DELAYS_S = (0.0, 0.03, 0.06, 0.1, 0.15, 0.2, 0.3, 0.4)
LAGS_S = (0.01, 0.04, 0.08, 0.15, 0.3, 0.6)
# Both signals pass through this lag, against vibration.
SMOOTHING_S = 0.05
# The command must explain all but this share of the rate's usual size.
MAX_UNEXPLAINED_SHARE = 0.5
SAMPLES = 4000


def find_steered_axes(flight: Flight) -> Mask:
    """Of roll, pitch and yaw, in a flight with rows `DATASET_STEP_S` apart.

    An autopilot answers each gust with a command. Where gusts do most of the turning, a fit would find that answer,
    and not the rate loop.
    """
    if flight.input_names != COMMAND_NAMES:
        return np.ones(3, dtype=bool)
    commands, rates = (low_pass(flight.times, each[:-1], SMOOTHING_S) for each in (flight.inputs[:, 1:], flight.rates))
    rows = np.flatnonzero(np.isfinite(rates[:, 0]))
    rows = rows[:: max(len(rows) // SAMPLES, 1)]
    rates, least = rates[rows] - np.median(rates[rows], axis=0), np.full(3, np.inf)
    for lag in LAGS_S:
        responses = low_pass(flight.times, commands[:-1], lag)
        for delay in DELAYS_S:
            errors = rates - responses[rows - round(delay / DATASET_STEP_S)]
            if len(errors := errors[np.isfinite(errors[:, 0])]):
                least = np.minimum(least, np.abs(errors - np.median(errors, axis=0)).mean(axis=0))
    return np.asarray(least < MAX_UNEXPLAINED_SHARE * np.abs(rates).mean(axis=0))


def find_reversed_axes(flight: Flight) -> Mask:
    """The axes, of the same flight, that follow the opposite of their commands."""
    opposite = replace(flight, inputs=-flight.inputs)
    return find_steered_axes(opposite) & ~find_steered_axes(flight)
