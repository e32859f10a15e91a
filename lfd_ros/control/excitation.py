"""Small signals added to the command, so that a flight shows what each input does apart from feedback."""

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.skills.vehicle import Limits

# Too quick to move the vehicle far, in Hz. No two inputs share one, so their effects can be told apart.
FREQUENCIES = np.geomspace(0.8, 6.0, 20).reshape(5, 4)
# The peak, as a share of each input's range.
SHARE = 0.05
# It fades in over this time, in s, and out between these distances from the reference, in m.
FADE_IN = 1.0
NEAR, FAR = 0.25, 0.5


class Excitation:
    def __init__(self, limits: Limits, seed: int = 0) -> None:
        self._amplitudes = SHARE * np.subtract(limits.upper, limits.lower) / len(FREQUENCIES)
        self._phases = np.random.default_rng(seed).uniform(0, 2 * np.pi, FREQUENCIES.shape)

    def __call__(self, t: float, tracking_error: float) -> Array:
        share = np.clip(min(t / FADE_IN, (FAR - tracking_error) / (FAR - NEAR)), 0.0, 1.0)
        return np.asarray(share * self._amplitudes * np.sin(2 * np.pi * FREQUENCIES * t + self._phases).sum(axis=0))
