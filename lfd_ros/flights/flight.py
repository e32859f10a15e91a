"""A recorded flight."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from lfd_ros.arrays import Array
from lfd_ros.errors import LfdError
from lfd_ros.geometry.state import COMMAND_NAMES, ORIENTATION, POSITION, RATES, VELOCITY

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

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: slice | NDArray[np.bool_]) -> Flight:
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
