"""A flight as it would have been in calm air: the same path, without the lean and the commands that met the wind."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from lfd_ros.arrays import Array
from lfd_ros.dynamics.balance import balance_force
from lfd_ros.dynamics.model import Model
from lfd_ros.dynamics.recent_wind import CALM_M_S
from lfd_ros.dynamics.rotorcraft import ANGULAR_ACCELERATION, DISTURBANCE_SIZE, WIND, rotorcraft_system
from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import Flight
from lfd_ros.geometry.quaternion import conjugate, multiply, to_body
from lfd_ros.geometry.state import GRAVITY_M_S2, ORIENTATION, RATES, VELOCITY, body_rates
from lfd_ros.learning.dynamics.wind import WindFit
from lfd_ros.learning.dynamics.windows import PredictionWindows
from lfd_ros.learning.logs.dataset import DATASET_STEP_S, build_dataset
from lfd_ros.skills.skill import Skill
from lfd_ros.vehicle.file import Vehicle

# A tilt changes the drag that it is meant to balance, so it is found this many times over.
PASSES = 4
SMOOTHING_S = 0.05
INSTANT_S = 1e-4


def steady_wind(flight: Flight, model: Model, vehicle: Vehicle) -> Array:
    """(N, 3): the wind without its gusts at each row, in m/s. Zero if it is calm, or if the flight cannot show it."""
    winds = np.zeros((len(flight), 3))
    try:
        dataset = build_dataset([flight], vehicle)
    except LfdError:
        return winds
    if dataset.shows_wind and model.flyable:
        windows = PredictionWindows(dataset)
        steady = WindFit.fit(windows, model).steady
        if np.linalg.norm(steady, axis=1).max() >= CALM_M_S:
            middles = windows.sum_spells(windows.dataset.stamps[windows.starts]) / np.bincount(windows.spells)
            winds = _interpolate(flight.times, middles, steady)
    return winds


def in_calm_air(flights: Sequence[Flight], skill: Skill) -> list[Flight]:
    """Each with the attitude, rates and commands that give the model the same accelerations with no steady wind."""
    return [_without_wind(flight, skill.model, skill.vehicle) for flight in flights]


def _without_wind(flight: Flight, model: Model, vehicle: Vehicle) -> Flight:
    winds = steady_wind(flight, model, vehicle)
    if not winds.any():
        return flight
    dataset = build_dataset([flight], vehicle)
    times, flown = dataset.stamps[dataset.usable], dataset.flight[dataset.usable]
    windy = np.c_[flown.states, np.zeros((len(times), 3)), flown.inputs[:, 0]]
    force, torque = _accelerations(model, windy, flown.inputs, _interpolate(times, flight.times, winds))

    calm, inputs, turn = windy.copy(), flown.inputs.copy(), (0.0, 0.0, 0.0, 1.0)
    for _ in range(PASSES):
        reached = _accelerations(model, calm, inputs)[0]
        x, y, z = to_body(calm[:, ORIENTATION].T, (force - reached).T)
        lift = to_body(calm[:, ORIENTATION].T, (reached + np.array([0.0, 0.0, GRAVITY_M_S2])).T)[2]
        turn, needed = balance_force(to_body(conjugate(turn), (x, y, z + lift)))
        calm[:, ORIENTATION] = np.transpose(multiply(flown.orientations.T, turn))
        calm[:, -1] = inputs[:, 0] = inputs[:, 0] + (needed - lift) / model.thrust_gain
    turns = gaussian_filter1d(np.transpose(turn), SMOOTHING_S / DATASET_STEP_S, axis=0, mode="nearest")
    calm[:, RATES] = np.transpose(to_body(turns.T, flown.rates.T)) + body_rates(
        turns, np.gradient(turns, times, axis=0)
    )
    extra_rates = calm[:, RATES] - flown.rates
    missed = torque + np.gradient(extra_rates, times, axis=0) - _accelerations(model, calm, inputs)[1]
    inputs[:, 1:] += missed @ np.linalg.inv(model.rate_gains).T

    states, turns = flight.states.copy(), _interpolate(flight.times, times, turns)
    turns /= np.linalg.norm(turns, axis=1, keepdims=True)
    states[:, ORIENTATION] = np.transpose(multiply(flight.orientations.T, turns.T))
    states[:, RATES] += _interpolate(flight.times, times, extra_rates)
    extra_inputs = _interpolate(flight.times + model.delay, times, inputs - flown.inputs)
    return replace(flight, states=states, inputs=flight.inputs + extra_inputs)


def _accelerations(model: Model, states: Array, inputs: Array, winds: Array | float = 0.0) -> tuple[Array, Array]:
    """In the world frame, and the angular one that is asked for, at full `states` with no angular acceleration."""
    disturbances = np.zeros((len(states), DISTURBANCE_SIZE))
    disturbances[:, WIND] = winds
    slopes = (rotorcraft_system().step(states, inputs, INSTANT_S, model.parameters, disturbances) - states) / INSTANT_S
    return slopes[:, VELOCITY], slopes[:, ANGULAR_ACCELERATION] * model.rate_lag


def _interpolate(at: Array, times: Array, values: Array) -> Array:
    return np.column_stack([np.interp(at, times, column) for column in values.T])
