"""How roughly a vehicle flew: its shaking, and its time at the limits."""

import numpy as np
from scipy.ndimage import gaussian_filter1d, uniform_filter1d

from lfd_ros.arrays import Array, Mask
from lfd_ros.vehicle.file import CommandLimits

SHAKING_TIME_S = 0.1  # Shaking is what is left of the rates when they are smoothed over this time.
SHAKING_STRETCH_S = 2.0  # It is measured over the worst stretch of this length.
# A command is at a limit within this share of its range.
LIMIT_BAND = 0.005


def measure_shaking(rate_errors: Array, step: float) -> float:
    """The RMS of the quick part of `rate_errors`, (N, 3) and `step` seconds apart, where it is worst, in rad/s."""
    return worst_rms(rate_errors - gaussian_filter1d(rate_errors, SHAKING_TIME_S / step, axis=0), step)


def worst_rms(vectors: Array, step: float) -> float:
    """The greatest RMS length of rows that are `step` seconds apart, over any `SHAKING_STRETCH_S`."""
    return float(uniform_filter1d(np.sum(vectors**2, axis=1), max(round(SHAKING_STRETCH_S / step), 1)).max() ** 0.5)


def find_saturation(commands: Array, limits: CommandLimits) -> Mask:
    """Which of `commands`, (N, 4), are at a limit or beyond."""
    band = LIMIT_BAND * np.subtract(limits.upper, limits.lower)
    return np.asarray((commands <= limits.lower + band) | (commands >= limits.upper - band))
