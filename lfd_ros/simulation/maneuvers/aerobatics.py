"""The manoeuvres of an aerobatic helicopter. Each goes from a hover above the origin to a hover, facing east."""

from functools import cache

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.ndimage import gaussian_filter1d

from lfd_ros.arrays import Array
from lfd_ros.flights.flight import Flight
from lfd_ros.geometry.state import COMMAND_PERIOD_S, ORIENTATION, POSITION, unwrap_quaternions
from lfd_ros.simulation.maneuvers.planar import planar_flight
from lfd_ros.simulation.maneuvers.timing import PAUSE_S, sweep, sweep_laps, ticks
from lfd_ros.trajectory.flatness import flight_through

HEIGHT_M = 10.0
REVERSED_THRUST_M_S2 = -18.0  # More would leave the cyclic too little authority.
MAX_TURN_RATE_RAD_S = 2.7
LAP_RATE_RAD_S = 2 * np.pi / 5
EAST, SOUTH = np.array([1.0, 0.0, 0.0]), np.array([0.0, -1.0, 0.0])
NO_LEEWAY = 1e-6
"""The leeway of an attitude that is prescribed."""


@cache
def flip() -> Flight:
    """Once round in pitch, on the spot."""
    return _turn_over(EAST)


@cache
def roll() -> Flight:
    """Once round in roll, on the spot."""
    return _turn_over(SOUTH)


def _turn_over(direction: Array) -> Flight:
    """Once round in 3 s, on the spot."""
    times = ticks(3.0 + 2 * PAUSE_S)
    tilts = sweep(times - PAUSE_S, 2 * np.pi, MAX_TURN_RATE_RAD_S, 3.0 - 2 * np.pi / MAX_TURN_RATE_RAD_S)
    spot = np.full(len(times), 1j * HEIGHT_M)
    return planar_flight(times, spot, tilts, (REVERSED_THRUST_M_S2, -REVERSED_THRUST_M_S2), 0.5, direction)


@cache
def tic_toc() -> Flight:
    """Swing 60° to each side of nose-up every 2.4 s, three times, reversing the thrust at each swing."""
    turns = np.radians([0, -150, -30, -150, -30, -150, 0])
    moments = PAUSE_S + np.cumsum([0.0, 1.55, 1.2, 1.2, 1.2, 1.2, 1.55])
    times = ticks(moments[-1] + PAUSE_S)
    swings = np.clip((times[:, None] - moments[:-1]) / np.diff(moments), 0.0, 1.0)
    tilts = (1 - np.cos(np.pi * swings)) / 2 @ np.diff(turns)
    stroke = 3.6 * np.minimum(tilts + np.radians(30), 0.0) / np.radians(120)
    return planar_flight(
        times, stroke + 1j * HEIGHT_M, tilts, (REVERSED_THRUST_M_S2, -REVERSED_THRUST_M_S2), NO_LEEWAY, EAST
    )


@cache
def loop() -> Flight:
    """Run up to 10 m/s, pull round a circle of radius 6 m that is slowest at the top, and run out."""
    radius, entry, top, run = 6.0, 10.5, 6.0, 3.0
    angles = np.linspace(0.0, 2 * np.pi, 500)
    speeds = (entry + top) / 2 + (entry - top) / 2 * np.cos(angles)
    moments = PAUSE_S + run + cumulative_trapezoid(radius / speeds, angles, initial=0)
    times = ticks(moments[-1] + run + PAUSE_S)
    angle = np.interp(times, moments, angles)
    runs = sweep(times - PAUSE_S - np.clip(times - moments[0], 0.0, np.ptp(moments)), entry * run, entry, run)
    path = runs + 1j * (HEIGHT_M + radius - radius * np.exp(1j * angle))
    return planar_flight(
        times, path, -gaussian_filter1d(angle, 0.3 / COMMAND_PERIOD_S), (REVERSED_THRUST_M_S2, 21.0), 1.0, EAST
    )


def tail_in_funnel() -> Flight:
    """Circle sideways, 5 m from a point behind the tail."""
    return _orbit(centre=-5.0, ramp=3.0)


def nose_in_funnel() -> Flight:
    """Circle sideways, 5 m from a point before the nose."""
    return _orbit(centre=5.0, ramp=3.0)


def hurricane() -> Flight:
    """Circle backwards at a radius of 10 m."""
    return _orbit(centre=-10.0j, ramp=4.0)


def _orbit(centre: complex, ramp: float) -> Flight:
    """Two laps of 5 s, anticlockwise about `centre` (east + i north), always with the same side towards it."""
    times, angle = sweep_laps(2, LAP_RATE_RAD_S, ramp)
    path = centre * (1 - np.exp(1j * angle))
    return flight_through(times, np.c_[path.real, path.imag, np.full_like(times, HEIGHT_M)], angle)


def _sidestep() -> Flight:
    times = ticks(3.6 + 2 * PAUSE_S)
    distances = sweep(times - PAUSE_S, 7.2, rate=4.0, ramp=1.8)
    return flight_through(times, np.outer(distances, SOUTH) + np.array([0.0, 0.0, HEIGHT_M]))


def airshow() -> Flight:
    """Every manoeuvre, each from where the last one ended."""
    acts = [
        flip(),
        _sidestep(),
        roll(),
        _sidestep(),
        tic_toc(),
        loop(),
        tail_in_funnel(),
        nose_in_funnel(),
        hurricane(),
    ]
    pieces = [acts[0].states]
    for act in acts[1:]:
        pieces.append(act.states.copy())
        pieces[-1][:, POSITION] += pieces[-2][-1, POSITION] - act.positions[0]
    states = np.concatenate(pieces)
    states[:, ORIENTATION] = unwrap_quaternions(states[:, ORIENTATION])
    return Flight(ticks((len(states) - 1) * COMMAND_PERIOD_S), states, np.concatenate([act.inputs for act in acts]))
