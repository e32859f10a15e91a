"""Open-loop prediction along a recorded flight, and the hidden states that it starts from."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.compiled.cache import kernel
from lfd_ros.dynamics.family import ADDITIONS, family
from lfd_ros.dynamics.library import feature_names, force_features, lagged_names, torque_features
from lfd_ros.dynamics.model import SHORTEST_LAG, Model
from lfd_ros.dynamics.system import NO_JACOBIANS
from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import CHANNELS, Flight
from lfd_ros.flights.sampling import SAME_TIME, gaps, held_means
from lfd_ros.geometry.state import ORIENTATION, RATES, at_rest, body_velocity

# Runge-Kutta is accurate for steps up to the shortest lag. The margin keeps a jittery 100 Hz log at one step a row.
LONGEST_STEP = 1.2 * SHORTEST_LAG


def predict(model: Model, flight: Flight, horizon: float) -> Flight:
    """At each time t of `flight`, the state predicted from its states up to t − `horizon` and its inputs up to t.

    The rows begin `horizon` after the flight does. What cannot be predicted, as across a gap, is NaN.
    """
    if not 0 < horizon <= flight.duration:
        raise LfdError(f"the horizon must be above 0 and within {flight.name}'s {flight.duration:g} s, not {horizon:g}")
    channels = predicted_channels(model, flight)
    times = flight.times - flight.times[0]
    timed = replace(flight, times=times, states=completed(flight.states, channels))
    known = np.flatnonzero(np.isfinite(timed.states).all(axis=1))
    if len(known) < 2:
        raise LfdError(f"{flight.name} needs rows that hold its {', '.join(channels)} together")
    inputs = delayed_inputs(timed, times[known], model.delay)
    features, thrust = actuator_history(timed[known], inputs, model.thrust_lag, model.rate_lag)
    starts = np.c_[timed.states[known], features @ model.torque.T, thrust]

    rows = np.flatnonzero(times >= horizon - SAME_TIME)
    latest = np.searchsorted(times[known], times[rows] - horizon + SAME_TIME, side="right") - 1
    # A derived velocity or rate has seen the row after its own.
    latest -= bool(flight.derived)
    states = _flown(model, timed, starts[latest], known[latest], np.where(latest < 0, 0, rows))[:, :13]
    stale = np.r_[gaps(times[known]), True][latest] & (times[rows] - horizon > times[known][latest] + SAME_TIME)
    states[(latest < 0) | stale | ~np.isfinite(states).all(axis=1)] = np.nan
    if np.isnan(states).all():
        raise LfdError(
            f"{flight.name} has no {horizon:g} s with a known state at the start and known inputs throughout"
        )
    states[:, ORIENTATION] /= np.linalg.norm(states[:, ORIENTATION], axis=1, keepdims=True)
    return replace(flight[rows], states=blanked(states, channels), name=f"prediction of {flight.name}", derived=())


def modelled_channels(flight: Flight) -> list[str]:
    """The channels of `flight` that a model can follow. Each is driven by the one before."""
    channels = []
    for channel in ("rates", "orientation", "velocity", "position"):
        if not flight.has(channel):
            break
        channels.append(channel)
    return channels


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


def completed(states: Array, channels: list[str]) -> Array:
    """`states`, level and at rest at the origin in all but `channels`."""
    return np.where(_columns(channels), states, at_rest((0.0, 0.0, 0.0)))


def blanked(states: Array, channels: list[str]) -> Array:
    """`states`, unknown in all but `channels`."""
    return np.where(_columns(channels), states, np.nan)


def delayed_inputs(flight: Flight, times: Array, delay: float) -> Array:
    """The mean of each input as it takes effect, from each of `times` to the next. Each may have its own rate."""
    columns = []
    for values in flight.inputs.T:
        known = np.isfinite(values)
        stamps = flight.times[known]
        # The first input is taken to have been in force before its time.
        at = np.where(times >= stamps[0], np.maximum(times - delay, stamps[0]), times - delay)
        columns.append(held_means(stamps, values[known, None], at))
    return np.hstack(columns)


def actuator_history(flight: Flight, inputs: Array, thrust_lag: float, rate_lag: float) -> tuple[Array, Array]:
    """The lagged torque features and the lagged inputs at each row, from the rows so far and their `delayed_inputs`.

    They give a model's hidden states: its angular acceleration is its torque coefficients times the first.
    """
    features = lagged(flight.times, torque_table(flight, inputs), rate_lag)
    forcing = inputs[:, : len(lagged_names(flight.input_names))]
    thrust = lagged(flight.times, forcing[:-1], thrust_lag)
    return np.where(np.isnan(features), 0.0, features), np.where(np.isnan(thrust), forcing, thrust)


def force_table(flight: Flight, forcing: Array) -> Array:
    """The force features in the middle of each of the N − 1 steps, in which the lagged inputs are `forcing`."""
    named = dict(zip(lagged_names(flight.input_names), forcing.T, strict=True))
    return np.array(np.broadcast_arrays(*force_features(*_motion(flight), named).values())).T


def torque_table(flight: Flight, inputs: Array) -> Array:
    """The torque features in the middle of each of the N − 1 steps."""
    named = dict(zip(flight.input_names, inputs[:-1].T, strict=True))
    return np.array(np.broadcast_arrays(*torque_features(*_motion(flight), named).values())).T


def midpoints(values: Array) -> Array:
    return (values[1:] + values[:-1]) / 2


def lagged(times: Array, drive: Array, lag: float) -> Array:
    """y at each of `times`, where dy/dt = (drive − y) / lag in the N − 1 steps. After a NaN it starts afresh."""
    return _lagged(np.exp(-np.diff(times) / lag), np.ascontiguousarray(drive))


@kernel
def _lagged(decays: Array, drive: Array) -> Array:
    values = np.full((len(drive) + 1, drive.shape[1]), np.nan)
    for row in range(len(drive)):
        for column in range(drive.shape[1]):
            left = values[row, column] - drive[row, column]
            values[row + 1, column] = drive[row, column] + (0.0 if math.isnan(left) else decays[row] * left)
    return values


def _columns(channels: list[str]) -> list[bool]:
    return [name in channels for name, columns in CHANNELS.items() for _ in range(columns.start, columns.stop)]


def _motion(flight: Flight) -> tuple[Array, Array]:
    return midpoints(body_velocity(flight.states)).T, midpoints(flight.states[:, RATES]).T


def _flown(model: Model, flight: Flight, starts: Array, first_rows: Array, last_rows: Array) -> Array:
    """Each of `starts`, carried from its first row of `flight` to its last."""
    pieces = np.where(gaps(flight.times), 1, np.ceil(np.diff(flight.times) / LONGEST_STEP)).astype(int)
    ticks = np.r_[0, np.cumsum(pieces)]
    times = np.interp(np.arange(ticks[-1] + 1), ticks, flight.times)
    inputs, durations = delayed_inputs(flight, times, model.delay), np.diff(times)
    inputs[ticks[:-1][gaps(flight.times)]] = np.nan

    integrate, parameters = family(model.input_names).integrate, model.parameters
    states, now, last = starts.copy(), ticks[first_rows], ticks[last_rows]
    additions = np.zeros((len(states), ADDITIONS))
    while len(going := np.flatnonzero(now < last)):
        moved, steps = states[going], now[going]
        integrate(moved, inputs[steps], durations[steps], parameters, additions, moved, NO_JACOBIANS, 0)
        states[going] = moved
        now += 1
    return states
