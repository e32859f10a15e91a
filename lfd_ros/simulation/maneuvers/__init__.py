"""The manoeuvres that a scripted pilot means to fly. Each goes from a hover above the origin to a hover."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.optimize import brentq

from lfd_ros.arrays import Array
from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import Flight
from lfd_ros.geometry.state import COMMAND_NAMES, COMMAND_PERIOD_S, GRAVITY_M_S2
from lfd_ros.simulation.maneuvers import aerobatics
from lfd_ros.simulation.maneuvers.timing import PAUSE_S, ease, sweep, sweep_laps, ticks
from lfd_ros.trajectory.flatness import flight_through
from lfd_ros.vehicle.file import CommandLimits, Vehicle

HEIGHT_M = 2.5


def maneuver(name: str, vehicle: str | Path | Vehicle) -> Flight:
    """The manoeuvre at 100 Hz from time zero, with the inputs that would fly it with no drag and no lag."""
    if name not in MANEUVERS:
        raise LfdError(f"there is no manoeuvre {name!r}: choose from {', '.join(MANEUVERS)}")
    known = Vehicle.load(vehicle)
    flight = MANEUVERS[name](known.limits)
    for command, values, low, high in zip(
        COMMAND_NAMES, flight.inputs.T, known.limits.lower, known.limits.upper, strict=True
    ):
        if values.min() < low or values.max() > high:
            raise LfdError(
                f"{name} needs {command} from {values.min():.3g} to {values.max():.3g}, "
                f"but {known.name} is limited to {low:g} to {high:g}"
            )
    return replace(flight, name=name)


def _hover(_: CommandLimits) -> Flight:
    times = ticks(8.0)
    return flight_through(times, np.tile([0.0, 0.0, HEIGHT_M], (len(times), 1)))


def _circle(_: CommandLimits) -> Flight:
    """Radius 3 m at 4.2 m/s, nose first."""
    times, angle = sweep_laps(2, rate=1.4, ramp=2.0)
    return flight_through(times, np.c_[3 * np.sin(angle), 3 - 3 * np.cos(angle), np.full_like(times, HEIGHT_M)], angle)


def _figure_eight(_: CommandLimits) -> Flight:
    """8 m by 4 m, at 6.4 m/s through the middle, facing east."""
    times, angle = sweep_laps(2, rate=1.13, ramp=2.0)
    return flight_through(times, np.c_[4 * np.sin(angle), 2 * np.sin(2 * angle), np.full_like(times, HEIGHT_M)])


def _flip(limits: CommandLimits) -> Flight:
    return aerobatics.flip() if limits.thrust[0] <= aerobatics.REVERSED_THRUST_M_S2 else _thrown_flip(limits)


def _thrown_flip(limits: CommandLimits) -> Flight:
    """Punch upwards, pitch once round on little thrust, and punch again to stop the fall.

    It is symmetric in time about the top, so it ends at rest at its first height if the punches cancel gravity.
    """
    rate, ramp = min(8.0, 0.7 * limits.rates[1]), 0.3
    turn = 2 * np.pi / rate + ramp
    coast = min(max(limits.thrust[0], 0.0) + 4.0, (limits.thrust[0] + GRAVITY_M_S2) / 2)
    punch = GRAVITY_M_S2 + min(8.0, 0.6 * (limits.thrust[1] - GRAVITY_M_S2))

    def accelerations(punch_time: float, from_top: Array) -> Array:
        pitch = sweep(from_top + turn / 2, 2 * np.pi, rate, ramp)
        from_turn = np.abs(from_top) - turn / 2 + ramp
        thrust = coast + (punch - coast) * ease(from_turn / ramp)
        thrust += (GRAVITY_M_S2 - punch) * ease((from_turn - punch_time) / ramp)
        return np.asarray(np.c_[thrust * np.sin(pitch), np.zeros_like(pitch), thrust * np.cos(pitch) - GRAVITY_M_S2])

    longest = 20.0
    after_top = ticks(turn + longest) + COMMAND_PERIOD_S / 2
    if accelerations(longest, after_top)[:, 2].sum() <= 0:
        raise LfdError(f"flip needs more thrust than {limits.thrust[1]:g} m/s² to climb, and to stop its fall")
    punch_time = brentq(lambda time: accelerations(time, after_top)[:, 2].sum(), 0.0, longest)
    # An even count leaves no sample exactly inverted, where a path does not say which way the vehicle turns.
    times = ticks(
        2 * COMMAND_PERIOD_S * round((turn / 2 + punch_time + 3 * PAUSE_S) / COMMAND_PERIOD_S) + COMMAND_PERIOD_S
    )
    velocities = cumulative_trapezoid(accelerations(punch_time, times - times[-1] / 2), times, axis=0, initial=0)
    return flight_through(
        times, cumulative_trapezoid(velocities, times, axis=0, initial=0) + np.array([0, 0, HEIGHT_M])
    )


MANEUVERS: dict[str, Callable[[CommandLimits], Flight]] = {
    "hover": _hover,
    "circle": _circle,
    "figure-eight": _figure_eight,
    "flip": _flip,
    "roll": lambda _: aerobatics.roll(),
    "tail-in-funnel": lambda _: aerobatics.tail_in_funnel(),
    "nose-in-funnel": lambda _: aerobatics.nose_in_funnel(),
    "loop": lambda _: aerobatics.loop(),
    "tic-toc": lambda _: aerobatics.tic_toc(),
    "hurricane": lambda _: aerobatics.hurricane(),
    "airshow": lambda _: aerobatics.airshow(),
}
