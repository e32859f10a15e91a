"""Smooth functions of time, from which manoeuvres are made."""

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.geometry.state import COMMAND_PERIOD_S

PAUSE_S = 0.3  # The hover at each end of a manoeuvre.


def ticks(duration: float) -> Array:
    """The times of the control ticks from zero to `duration`."""
    return np.arange(round(duration / COMMAND_PERIOD_S) + 1, dtype=float) * COMMAND_PERIOD_S


def ease(fraction: Array) -> Array:
    """Rises from 0 to 1 as `fraction` does, with the least jerk."""
    x = np.clip(fraction, 0.0, 1.0)
    return np.asarray(x**3 * (10 - 15 * x + 6 * x**2))


def sweep(times: Array, angle: float, rate: float, ramp: float) -> Array:
    """An angle that eases up to `rate` in `ramp` seconds from time zero, and eases down to stop at `angle`."""

    def eased_time(times: Array) -> Array:
        x = np.clip(times / ramp, 0.0, 1.0)
        return np.asarray(ramp * x**4 * (2.5 - 3 * x + x**2) + np.maximum(times - ramp, 0.0))

    return rate * (eased_time(times) - eased_time(times - angle / rate))


def sweep_laps(count: int, rate: float, ramp: float) -> tuple[Array, Array]:
    """The ticks, and an angle that sweeps `count` times round between two pauses."""
    times = ticks(2 * np.pi * count / rate + ramp + 2 * PAUSE_S)
    return times, sweep(times - PAUSE_S, 2 * np.pi * count, rate, ramp)
