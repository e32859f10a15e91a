"""Small signals added to the command, so that a flight shows what each input does apart from feedback."""

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.vehicle.file import CommandLimits

# Too quick to move the vehicle far. No two inputs share one, so their effects can be told apart.
FREQUENCIES_HZ = np.geomspace(0.8, 6.0, 20).reshape(5, 4)
PEAK_SHARE = 0.05  # Of each input's range.
FADE_IN_S = 1.0
FULL_WITHIN_M = 0.25  # The signal fades out from this distance from the reference,
OFF_BEYOND_M = 0.5  # to this one.


class Excitation:
    """A sum of sines on each command. Call it with the time in s and the tracking error in m."""

    def __init__(self, limits: CommandLimits, seed: int = 0) -> None:
        self._amplitudes = PEAK_SHARE * np.subtract(limits.upper, limits.lower) / len(FREQUENCIES_HZ)
        self._phases = np.random.default_rng(seed).uniform(0, 2 * np.pi, FREQUENCIES_HZ.shape)

    def __call__(self, t: float, tracking_error: float) -> Array:
        share = np.clip(min(t / FADE_IN_S, (OFF_BEYOND_M - tracking_error) / (OFF_BEYOND_M - FULL_WITHIN_M)), 0.0, 1.0)
        return np.asarray(share * self._amplitudes * np.sin(2 * np.pi * FREQUENCIES_HZ * t + self._phases).sum(axis=0))
