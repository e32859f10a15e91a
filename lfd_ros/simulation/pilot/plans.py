"""What the scripted pilot aims at, tick by tick: a manoeuvre as remembered this time, or the way to its start."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline

from lfd_ros.arrays import Array
from lfd_ros.flights.flight import Flight
from lfd_ros.geometry.state import COMMAND_PERIOD_S, GRAVITY_M_S2, POSITION, RATES, VELOCITY, heading
from lfd_ros.simulation.maneuvers.timing import ease, ticks
from lfd_ros.trajectory.flatness import flight_through

PACE_BETWEEN_TAKES = 0.1
"""A take is flown up to this much faster or slower than intended."""
PACE_WITHIN_TAKE = 0.05
"""The RMS of the pace about that."""
DRIFT_RANGE_M = (0.45, 0.6)  # The RMS distance by which the pilot misjudges the path in a take.
DRIFT_SHAPE = np.array([1.0, 1.0, 0.6])
ERROR_BAND_RAD_S = (0.2, 1.2)  # Of the errors in pace and in the path.
MIN_APPROACH_S = 2.0


class PilotPlan(NamedTuple):
    """One row a tick. It ends in a hover, which is held."""

    states: Array
    forces: Array
    """Per mass, in the world frame, with no drag."""
    thrusts: Array

    @classmethod
    def along(cls, states: Array, thrusts: Array) -> PilotPlan:
        return cls(
            states, np.gradient(states[:, VELOCITY], COMMAND_PERIOD_S, axis=0) + np.array([0, 0, GRAVITY_M_S2]), thrusts
        )

    def row(self, time: float) -> int:
        return min(max(round(time / COMMAND_PERIOD_S), 0), len(self.states) - 1)

    @property
    def duration(self) -> float:
        return (len(self.states) - 1) * COMMAND_PERIOD_S


def recall_maneuver(intended: Flight, random: np.random.Generator) -> PilotPlan:
    """`intended` at an uneven pace, along a path that drifts."""
    mean_pace = 1 + random.uniform(-PACE_BETWEEN_TAKES, PACE_BETWEEN_TAKES)
    times = ticks(2 * intended.duration)
    pace = mean_pace + PACE_WITHIN_TAKE * _waves(times, 1, random)[:, 0]
    progress = (np.cumsum(pace) - pace[0]) * COMMAND_PERIOD_S
    within = progress <= intended.duration
    states = CubicSpline(intended.times, intended.states)(progress[within])
    states[:, VELOCITY] *= pace[within, None]
    states[:, RATES] *= pace[within, None]
    drift = DRIFT_SHAPE * _waves(times[within], 3, random)
    states[:, POSITION] += drift * random.uniform(*DRIFT_RANGE_M) / np.sqrt(np.mean(np.sum(drift**2, axis=1)))
    return PilotPlan.along(states, np.interp(progress[within], intended.times, intended.inputs[:, 0]))


def approach(state: Array, goal: Array) -> PilotPlan:
    """A straight line from `state` to a hover at `goal`."""
    way = goal[POSITION] - state[POSITION]
    turn = np.angle(np.exp(1j * (heading(goal) - heading(state))))
    times = ticks(max(MIN_APPROACH_S, 1.6 * float(np.linalg.norm(way)) ** 0.5))
    done = ease(times / (times[-1] - 5 * COMMAND_PERIOD_S))
    flight = flight_through(times, state[POSITION] + np.outer(done, way), heading(state) + done * turn)
    return PilotPlan.along(flight.states, flight.inputs[:, 0])


def _waves(times: Array, columns: int, random: np.random.Generator, count: int = 4) -> Array:
    """Smooth random signals with an RMS of 1 in the long run, (len(times), columns)."""
    frequencies = random.uniform(*ERROR_BAND_RAD_S, (columns, count))
    phases = random.uniform(0, 2 * np.pi, (columns, count))
    return np.asarray(np.sin(times[:, None, None] * frequencies + phases).sum(axis=2) * np.sqrt(2 / count))
