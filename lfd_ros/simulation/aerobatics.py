"""The manoeuvres of an aerobatic helicopter. Each goes from a hover above the origin to a hover, facing east."""

from functools import cache

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.ndimage import gaussian_filter1d

from lfd_ros.arrays import Array
from lfd_ros.flights.flight import Flight
from lfd_ros.geometry.state import POSITION, continuous
from lfd_ros.simulation.airframe import PERIOD
from lfd_ros.simulation.planar import planar_flight
from lfd_ros.simulation.timing import PAUSE, laps, sweep, ticks
from lfd_ros.skills.flatness import flight_through

HEIGHT = 10.0
REVERSED_THRUST = -18.0
"""More than this, in m/s², would leave the cyclic too little authority."""
FASTEST_TURN = 2.7
LAP_RATE = 2 * np.pi / 5
EAST, SOUTH = np.array([1.0, 0.0, 0.0]), np.array([0.0, -1.0, 0.0])
FIXED = 1e-6
"""The leeway of an attitude that is prescribed."""


@cache
def flip() -> Flight:
    return _turn_over(EAST)


@cache
def roll() -> Flight:
    return _turn_over(SOUTH)


def _turn_over(direction: Array) -> Flight:
    """Once round in 3 s, on the spot."""
    times = ticks(3.0 + 2 * PAUSE)
    tilts = sweep(times - PAUSE, 2 * np.pi, FASTEST_TURN, 3.0 - 2 * np.pi / FASTEST_TURN)
    spot = np.full(len(times), 1j * HEIGHT)
    return planar_flight(times, spot, tilts, (REVERSED_THRUST, -REVERSED_THRUST), 0.5, direction)


@cache
def tic_toc() -> Flight:
    """Swing 60° to each side of nose-up every 2.4 s, three times, reversing the thrust at each swing."""
    turns = np.radians([0, -150, -30, -150, -30, -150, 0])
    moments = PAUSE + np.cumsum([0.0, 1.55, 1.2, 1.2, 1.2, 1.2, 1.55])
    times = ticks(moments[-1] + PAUSE)
    swings = np.clip((times[:, None] - moments[:-1]) / np.diff(moments), 0.0, 1.0)
    tilts = (1 - np.cos(np.pi * swings)) / 2 @ np.diff(turns)
    stroke = 3.6 * np.minimum(tilts + np.radians(30), 0.0) / np.radians(120)
    return planar_flight(times, stroke + 1j * HEIGHT, tilts, (REVERSED_THRUST, -REVERSED_THRUST), FIXED, EAST)


@cache
def loop() -> Flight:
    """Run up to 10 m/s, pull round a circle of radius 6 m that is slowest at the top, and run out."""
    radius, entry, top, run = 6.0, 10.5, 6.0, 3.0
    angles = np.linspace(0.0, 2 * np.pi, 500)
    speeds = (entry + top) / 2 + (entry - top) / 2 * np.cos(angles)
    moments = PAUSE + run + cumulative_trapezoid(radius / speeds, angles, initial=0)
    times = ticks(moments[-1] + run + PAUSE)
    angle = np.interp(times, moments, angles)
    runs = sweep(times - PAUSE - np.clip(times - moments[0], 0.0, np.ptp(moments)), entry * run, entry, run)
    path = runs + 1j * (HEIGHT + radius - radius * np.exp(1j * angle))
    return planar_flight(times, path, -gaussian_filter1d(angle, 0.3 / PERIOD), (REVERSED_THRUST, 21.0), 1.0, EAST)


def tail_in_funnel() -> Flight:
    return _orbit(centre=-5.0, ramp=3.0)


def nose_in_funnel() -> Flight:
    return _orbit(centre=5.0, ramp=3.0)


def hurricane() -> Flight:
    return _orbit(centre=-10.0j, ramp=4.0)


def _orbit(centre: complex, ramp: float) -> Flight:
    """Two laps of 5 s, anticlockwise about `centre` (east + i north), always with the same side towards it."""
    times, angle = laps(2, LAP_RATE, ramp)
    path = centre * (1 - np.exp(1j * angle))
    return flight_through(times, np.c_[path.real, path.imag, np.full_like(times, HEIGHT)], angle)


def _sidestep() -> Flight:
    times = ticks(3.6 + 2 * PAUSE)
    distances = sweep(times - PAUSE, 7.2, rate=4.0, ramp=1.8)
    return flight_through(times, np.outer(distances, SOUTH) + np.array([0.0, 0.0, HEIGHT]))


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
    states[:, 3:7] = continuous(states[:, 3:7])
    return Flight(ticks((len(states) - 1) * PERIOD), states, np.concatenate([act.inputs for act in acts]))
