"""A recorded flight."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lfd_ros.arrays import Array, checked
from lfd_ros.errors import LfdError
from lfd_ros.flights.sampling import held_means, interpolated, snapped
from lfd_ros.geometry.state import COMMAND_NAMES, ORIENTATION, POSITION, RATES, VELOCITY, continuous

CHANNELS = {"position": POSITION, "orientation": ORIENTATION, "velocity": VELOCITY, "rates": RATES}


@dataclass(frozen=True, eq=False)
class Flight:
    """States and inputs over time. What the log did not hold, and could not be derived, is NaN."""

    times: Array
    """(N,), in seconds, strictly increasing."""
    states: Array
    """(N, 13)."""
    inputs: Array
    """(N, len(input_names)). A row acts from its time to the next row's."""
    input_names: tuple[str, ...] = COMMAND_NAMES
    name: str = "flight"
    """What messages and reports call it."""
    derived: tuple[str, ...] = ()
    """The channels that the log did not hold, and that come from the differences of others."""

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: slice | NDArray[np.bool_] | NDArray[np.int_]) -> Flight:
        return replace(self, times=self.times[rows], states=self.states[rows], inputs=self.inputs[rows])

    @property
    def duration(self) -> float:
        return float(self.times[-1] - self.times[0])

    @property
    def positions(self) -> Array:
        return self.states[:, POSITION]

    @property
    def orientations(self) -> Array:
        return self.states[:, ORIENTATION]

    @property
    def velocities(self) -> Array:
        return self.states[:, VELOCITY]

    @property
    def rates(self) -> Array:
        return self.states[:, RATES]

    def has(self, channel: str) -> bool:
        """Whether any row holds `channel`: position, orientation, velocity, rates or inputs."""
        values = self.inputs if channel == "inputs" else self.states[:, CHANNELS[channel]]
        return values.size > 0 and bool(np.isfinite(values).all(axis=1).any())

    def require(self, *channels: str, purpose: str) -> None:
        """Raise unless the flight holds all of `channels`."""
        if missing := [channel for channel in channels if not self.has(channel)]:
            raise LfdError(f"{self.name} has no {' and no '.join(missing)}, which {purpose} needs")

    def resampled(self, times: ArrayLike) -> Flight:
        """The flight at other, increasing `times`. It is NaN outside this one, and in its gaps.

        States are cubic between the rows. Each input is its mean until the next of `times`, so it has the same effect.
        """
        times = checked("times", times, None)
        if (np.diff(times) <= 0).any():
            raise LfdError(f"the times at which to resample {self.name} must increase")
        at = snapped(times, self.times)
        states = np.full((len(times), 13), np.nan)
        for channel, columns in CHANNELS.items():
            known = np.isfinite(self.states[:, columns]).all(axis=1)
            if not known.any():
                continue
            if channel == "orientation":
                turns = interpolated(self.times[known], continuous(self.orientations[known]), at)
                states[:, columns] = turns / np.linalg.norm(turns, axis=1, keepdims=True)
            else:
                states[:, columns] = interpolated(self.times[known], self.states[known, columns], at)
        inputs = held_means(self.times, self.inputs, at)
        inputs[at > self.times[-1]] = np.nan
        return replace(self, times=times, states=states, inputs=inputs)
