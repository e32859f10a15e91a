"""Open-loop prediction along a recorded flight."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.dynamics.channels import blank_channels, delayed_inputs, fill_channels, modelled_channels
from lfd_ros.dynamics.features import feature_names
from lfd_ros.dynamics.history import History, Rows
from lfd_ros.dynamics.model import Model
from lfd_ros.dynamics.recent_wind import estimate_recent_wind
from lfd_ros.dynamics.rotorcraft import rotorcraft_system
from lfd_ros.dynamics.system import NO_JACOBIANS
from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import Flight
from lfd_ros.flights.sampling import SAME_TIME_S, find_gap_steps
from lfd_ros.geometry.state import ORIENTATION
from lfd_ros.vehicle.file import MIN_LAG_S

# Runge-Kutta is accurate for steps up to the shortest lag. The margin keeps a jittery 100 Hz log at one step a row.
MAX_INTEGRATION_STEP_S = 1.2 * MIN_LAG_S
MAX_ROW_STEP_S = 2.0  # A longer step is a gap, however slow the log is.


def predict(model: Model, flight: Flight, horizon: float) -> Flight:
    """At each time t of `flight`, the state predicted from its states up to t − `horizon` and its inputs up to t.

    The rows begin `horizon` after the flight does. What cannot be predicted, as across a gap, is NaN.
    """
    if not 0 < horizon <= flight.duration:
        raise LfdError(f"the horizon must be above 0 and within {flight.name}'s {flight.duration:g} s, not {horizon:g}")
    channels = predicted_channels(model, flight)
    times = flight.times - flight.times[0]
    timed = replace(flight, times=times, states=fill_channels(flight.states, channels))
    known = np.flatnonzero(np.isfinite(timed.states).all(axis=1))
    if len(known) < 2:
        raise LfdError(f"{flight.name} needs rows that hold its {', '.join(channels)} together")
    inputs = delayed_inputs(timed, times[known], model.delay)
    history = History.of(timed[known], inputs, model.thrust_lag, model.rate_lag)
    winds = estimate_recent_wind(model, timed[known], history.thrust) * ("velocity" in channels)

    rows = np.flatnonzero(times >= horizon - SAME_TIME_S)
    latest = np.searchsorted(times[known], times[rows] - horizon + SAME_TIME_S, side="right") - 1
    # A derived velocity or rate has seen the row after its own.
    latest -= bool(flight.derived)
    start = history.at(latest).start(model, timed.states[known[latest]], winds[latest])
    states = _roll_forward(model, timed, start, known[latest], np.where(latest < 0, 0, rows))[:, :13]
    stale = np.r_[find_gap_steps(times[known]), True][latest] & (
        times[rows] - horizon > times[known][latest] + SAME_TIME_S
    )
    states[(latest < 0) | stale | ~np.isfinite(states).all(axis=1)] = np.nan
    if np.isnan(states).all():
        raise LfdError(
            f"{flight.name} has no {horizon:g} s with a known state at the start and known inputs throughout"
        )
    states[:, ORIENTATION] /= np.linalg.norm(states[:, ORIENTATION], axis=1, keepdims=True)
    return replace(
        flight[rows], states=blank_channels(states, channels), name=f"prediction of {flight.name}", derived=()
    )


def predicted_channels(model: Model, flight: Flight) -> list[str]:
    """Those that this model can follow. One with no force at all is a model of the rates alone."""
    flight.require("inputs", "rates", purpose="prediction")
    if flight.input_names != model.input_names:
        raise LfdError(
            f"the model's inputs are {', '.join(model.input_names)}, "
            f"but those of {flight.name} are {', '.join(flight.input_names)}"
        )
    if model.torque[:, [name in ("vx", "vy", "vz") for name in feature_names(model.input_names)[1]]].any():
        flight.require("orientation", "velocity", purpose="this model")
    return modelled_channels(flight)[: None if model.force.any() else 2]


def _roll_forward(model: Model, flight: Flight, start: tuple[Array, Array], first: Rows, last: Rows) -> Array:
    """Each full state of `start`, carried with its additions from its first row of `flight` to its last."""
    gaps = find_gap_steps(flight.times) | (np.diff(flight.times) > MAX_ROW_STEP_S)
    pieces = np.where(gaps, 1, np.ceil(np.diff(flight.times) / MAX_INTEGRATION_STEP_S)).astype(int)
    ticks = np.r_[0, np.cumsum(pieces)]
    times = np.interp(np.arange(ticks[-1] + 1), ticks, flight.times)
    inputs, durations = delayed_inputs(flight, times, model.delay), np.diff(times)
    inputs[ticks[:-1][gaps]] = np.nan

    integrate, parameters = rotorcraft_system(model.input_names).integrate, model.parameters
    (states, disturbances), now, end = start, ticks[first], ticks[last]
    while len(going := np.flatnonzero(now < end)):
        moved, steps = states[going], now[going]
        integrate(moved, inputs[steps], durations[steps], parameters, disturbances[going], moved, NO_JACOBIANS, 0)
        states[going] = moved
        now += 1
    return states
