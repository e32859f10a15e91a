"""What practice has taught the scripted pilot to expect of a type of vehicle."""

from __future__ import annotations

import math
from typing import NamedTuple

from lfd_ros.arrays import Array
from lfd_ros.geometry.quaternion import to_body
from lfd_ros.geometry.state import GRAVITY_M_S2, ORIENTATION, VELOCITY
from lfd_ros.vehicle.file import Vehicle


class Habits(NamedTuple):
    """The defaults are for rotors of fixed pitch."""

    drag: tuple[float, float] = (0.3, 0.0)
    """In 1/s: in every direction, and more along the rotor's axis."""
    translational_lift: float = 0.0
    """The share by which the thrust grows for each m/s across the rotor."""
    trimming: float = 0.0
    """How fast a surprise is put down to a push that turns with the body, as a tail rotor's does, in 1/s."""
    firm_thrust: float = GRAVITY_M_S2
    """On less thrust than this, in m/s², the pilot leans less."""
    thrust_wait: float = 0.0
    """A collective bites sooner than a cyclic. Moved this many seconds later, it reverses in step with a turn."""

    @classmethod
    def of(cls, vehicle: Vehicle) -> Habits:
        if vehicle.limits.thrust[0] >= 0:
            return cls()
        sooner = max(1 / vehicle.nominal.rate_gains[0] - vehicle.nominal.thrust_lag, 0.0)
        return cls(
            drag=(0.1, 1.3), translational_lift=0.02, trimming=3.0, firm_thrust=GRAVITY_M_S2 / 2, thrust_wait=sooner
        )

    def stick_for(self, thrust: float, state: Array) -> float:
        forward, left, _ = to_body(state[ORIENTATION].tolist(), state[VELOCITY].tolist())
        return thrust / (1 + self.translational_lift * math.hypot(forward, left))
