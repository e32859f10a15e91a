"""Demonstrations laid along a common path, and the path that they agree on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.fft import dct, idct
from scipy.ndimage import gaussian_filter1d

from lfd_ros.arrays import Array, Mask
from lfd_ros.flights.flight import Flight
from lfd_ros.geometry.quaternion import attitude_error, rotation_angle
from lfd_ros.geometry.state import ORIENTATION, POSITION
from lfd_ros.learning.alignment import bridge_gaps, interpolate_rows, warp
from lfd_ros.learning.trajectory.completion import PATH_STEP_S, path_from_poses, path_times

HALF_VOTE_RAD = 1.0  # An attitude this far from the common one has half a vote: two opposite rolls have no mean.
SIGNAL_SMOOTHING = 0.7  # The mean's power at each frequency is averaged with about this many neighbours.
NOISE_SMOOTHING = 1.5  # The same, of the scatter's power.
# What the filter removes comes back where it is over this many standard errors.
SIGNIFICANCE = 2.0


@dataclass(frozen=True, eq=False)
class Take:
    """A flight as it was at each row of a path. Where it did not fly that row, its states are NaN."""

    flight: Flight
    times: Array
    """On the flight's own clock, which carries on past its ends."""
    states: Array

    @classmethod
    def along(cls, flight: Flight, path: Flight) -> Take:
        own, matches = warp(flight, path)
        times = path.times + np.interp(path.times, matches, own - matches)
        return cls(flight, times, flight.resampled(times).states)

    @property
    def flown(self) -> Mask:
        return np.asarray(np.isfinite(self.states[:, POSITION]).all(axis=1))

    def positions(self, path: Flight) -> Array:
        """At every row. Where there are none, the take keeps its offset from the path."""
        return path.positions + bridge_gaps(self.states[:, POSITION] - path.positions)

    def turns(self, orientations: Array) -> Array:
        """The angle from each of `orientations`, in rad."""
        return np.asarray(rotation_angle(attitude_error(self.states[:, ORIENTATION].T, orientations.T)))


def mean_trajectory(takes: Sequence[Take], path: Flight) -> Flight:
    """The mean of takes along `path`, at their mean pace, over the part that at least half of them flew."""
    flown = np.flatnonzero(2 * np.sum([take.flown for take in takes], axis=0) >= len(takes))
    clock = np.mean([take.times - take.times[0] for take in takes], axis=0)
    times = path_times(clock[flown[-1]] - clock[flown[0]] - 2 * PATH_STEP_S)
    rows = np.interp(times + clock[flown[0]], clock, np.arange(len(path)))

    def mean(samples: list[Array]) -> Array:
        return shrunk_mean(np.array([interpolate_rows(sample, rows) for sample in samples]))

    positions = mean([take.positions(path) for take in takes])
    oriented = [take for take in takes if np.isfinite(take.states[:, ORIENTATION]).all(axis=1).any()]
    if not (oriented and path.has("orientation")):
        return path_from_poses(times, positions, None)
    return path_from_poses(times, positions, mean([_vote(take, path.orientations) for take in oriented]))


def shrunk_mean(samples: Array) -> Array:
    """The mean of samples, (n, rows, columns), less the frequencies at which it is no more than their scatter explains.

    This is a Wiener filter whose spectra come from the samples. What they share passes, however sharp.
    """
    if len(samples) < 2:
        return np.asarray(samples[0])
    spectra = dct(samples, axis=1, norm="ortho")
    mean = spectra.mean(axis=0)
    noise = gaussian_filter1d(spectra[:, 1:].var(axis=0, ddof=1) / len(samples), NOISE_SMOOTHING, axis=0)
    power = gaussian_filter1d(mean[1:] ** 2, SIGNAL_SMOOTHING, axis=0)
    mean[1:] *= np.maximum(1 - noise / (power + 1e-300), 0.0)
    shrunk = idct(mean, axis=0, norm="ortho")
    # A short detour is weak at every frequency of a long path, but stands out where it happens.
    removed = samples.mean(axis=0) - shrunk
    scatter = (samples - samples.mean(axis=1, keepdims=True)).var(axis=0, ddof=1).mean(axis=0)
    chance = SIGNIFICANCE**2 * scatter / len(samples)
    return np.asarray(shrunk + removed * np.maximum(1 - chance / (removed**2 + 1e-300), 0.0))


def _vote(take: Take, common: Array) -> Array:
    own = take.states[:, ORIENTATION] * np.sign(np.sum(take.states[:, ORIENTATION] * common, axis=1, keepdims=True))
    return common + bridge_gaps((own - common) / (1 + (take.turns(common)[:, None] / HALF_VOTE_RAD) ** 4))
