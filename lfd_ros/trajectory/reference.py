"""What the pilot meant to fly."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lfd_ros.arrays import Array, check_array
from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import Flight
from lfd_ros.geometry.state import GRAVITY_M_S2, ORIENTATION, unwrap_quaternions

KNOT_PERIOD_S = 0.04
MIN_PATH_S = 0.5
MAX_REFERENCE_S = 3600.0


@dataclass(frozen=True, eq=False)
class Reference:
    """A trajectory as knots, `KNOT_PERIOD_S` apart from time zero."""

    states: Array
    """(K, 13)."""
    inputs: Array
    """(K, 4): the planned command as it takes effect, after any delay, from each knot to the next."""
    corrections: Array
    """(K, 6): what to add there to the model's force per mass and angular acceleration, in the body frame."""

    def __post_init__(self) -> None:
        states = check_array("reference.states", self.states, None, 13)
        if len(states) < 2:
            raise LfdError(f"a reference needs at least 2 knots, not {len(states)}")
        norms = np.linalg.norm(states[:, ORIENTATION], axis=1)
        if abs(norms[worst := np.abs(norms - 1).argmax()] - 1) > 0.05:
            raise LfdError(f"the reference's quaternion at knot {worst} has length {norms[worst]:.3g}, not 1")
        states[:, ORIENTATION] = unwrap_quaternions(states[:, ORIENTATION])
        object.__setattr__(self, "states", states)
        object.__setattr__(self, "inputs", check_array("reference.inputs", self.inputs, len(states), 4))
        object.__setattr__(self, "corrections", check_array("reference.corrections", self.corrections, len(states), 6))

    @classmethod
    def hover(cls, state: Array, duration: float = KNOT_PERIOD_S) -> Reference:
        """Hold `state`, which is level and at rest."""
        count = round(duration / KNOT_PERIOD_S) + 1
        return cls(np.tile(state, (count, 1)), np.tile([GRAVITY_M_S2, 0.0, 0.0, 0.0], (count, 1)), np.zeros((count, 6)))

    @classmethod
    def from_flight(cls, flight: Flight) -> Reference:
        """The knots of a flight that is already smooth and complete."""
        count = int(flight.duration / KNOT_PERIOD_S + 1e-6) + 1
        knots = flight.resampled(flight.times[0] + KNOT_PERIOD_S * np.arange(count))
        return cls(knots.states, knots.inputs, np.zeros((count, 6)))

    @property
    def times(self) -> Array:
        return np.arange(len(self.states), dtype=float) * KNOT_PERIOD_S

    @property
    def duration(self) -> float:
        return (len(self.states) - 1) * KNOT_PERIOD_S

    @property
    def moves(self) -> bool:
        """False for a plain hover."""
        return bool(np.ptp(self.states, axis=0).any())

    def as_flight(self) -> Flight:
        return Flight(self.times, self.states, self.inputs, name="reference")
