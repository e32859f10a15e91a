"""A recorded flight."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Literal, NamedTuple, TypeVar, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lfd_ros.arrays import Array, Mask, check_array
from lfd_ros.errors import LfdError
from lfd_ros.flights.damage import Damage
from lfd_ros.flights.sampling import average_held, interpolate, snap_times
from lfd_ros.geometry.state import COMMAND_NAMES, ORIENTATION, POSITION, RATES, VELOCITY, unwrap_quaternions
from lfd_ros.vehicle.thrust_curve import ThrustCurve

CHANNELS = {"position": POSITION, "orientation": ORIENTATION, "velocity": VELOCITY, "rates": RATES}
# The command as an autopilot logs it, with a throttle of 0 to 1 in place of the thrust.
THROTTLE_NAMES: tuple[str, ...] = ("throttle", *COMMAND_NAMES[1:])

Flier = Literal["PILOT", "CONTROLLER", "RECOVERY"]
FLIERS: tuple[str, ...] = get_args(Flier)
Mode = TypeVar("Mode")
Origin = Literal["simulated", "real", "unknown"]


class Jump(NamedTuple):
    """A step in the estimate that is no motion."""

    time: float
    """That of the last sample before it."""
    channel: str


def mode_changes(modes: Iterable[tuple[float, Mode]]) -> tuple[tuple[float, Mode], ...]:
    """The first time of each run of one flight mode, or of any other value."""
    return tuple((float(next(run)[0]), mode) for mode, run in groupby(modes, key=lambda pair: pair[1]))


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
    thrust_curve: ThrustCurve | None = None
    """The curve by which the thrust came from an autopilot's throttle."""
    modes: tuple[tuple[float, str], ...] = ()
    """The time at which each flight mode began: the autopilot's, or in our own recordings each of `FLIERS`."""
    jumps: tuple[Jump, ...] = ()
    """Where the estimate jumped. A short gap follows each."""
    logged_hz: Mapping[str, float] = field(default_factory=dict)
    """The rate of each signal that the log held on a clock of its own."""
    helicopter: bool = False
    """Whether the log says that it is of a helicopter."""
    origin: Origin = "unknown"
    setpoints: Flight | None = None
    """The reference's states while the controller tracked it, as placed and on this flight's clock."""
    landed: tuple[tuple[float, bool | None], ...] = ()
    """Each time at which the autopilot began to say that it was on the ground, or in the air, or neither."""
    damage: tuple[Damage, ...] = ()
    """What was wrong with the samples of its log."""

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: slice | Mask | NDArray[np.int_]) -> Flight:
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

    def find_landed(self, times: Array) -> Array:
        """At each of `times`: 1 if the autopilot said that it was on the ground, 0 if in the air, and else NaN."""
        starts, values = np.array(self.landed, dtype=float).reshape(-1, 2).T
        return np.asarray(np.r_[np.nan, values][np.searchsorted(starts, times, side="right")])

    def require(self, *channels: str, purpose: str) -> None:
        """Raise unless the flight holds all of `channels`."""
        if missing := [channel for channel in channels if not self.has(channel)]:
            raise LfdError(f"{self.name} has no {' and no '.join(missing)}, which {purpose} needs")

    def resampled(self, times: ArrayLike) -> Flight:
        """The flight at other, increasing `times`. It is NaN outside this one, and in its gaps.

        States are cubic between the rows. Each input is its mean until the next of `times`, so it has the same effect.
        """
        times = check_array("times", times, None)
        if (np.diff(times) <= 0).any():
            raise LfdError(f"the times at which to resample {self.name} must increase")
        at = snap_times(times, self.times)
        states = np.full((len(times), 13), np.nan)
        for channel, columns in CHANNELS.items():
            known = np.isfinite(self.states[:, columns]).all(axis=1)
            if not known.any():
                continue
            if channel == "orientation":
                turns = interpolate(self.times[known], unwrap_quaternions(self.orientations[known]), at)
                states[:, columns] = turns / np.linalg.norm(turns, axis=1, keepdims=True)
            else:
                states[:, columns] = interpolate(self.times[known], self.states[known, columns], at)
        inputs = average_held(self.times, self.inputs, at)
        inputs[at > self.times[-1]] = np.nan
        return replace(self, times=times, states=states, inputs=inputs)
