"""What the autopilot's settings, its link and its hover mean for a flight. The bridge tells the other nodes."""

from __future__ import annotations

import math

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.documents import Section


class Braking(Section):
    """How position hold slows down: by `gain` times the speed, in 1/s, within limits in m/s² and m/s³."""

    gain: float
    acceleration: float
    jerk: float

    def distance(self, speed: float) -> float:
        """From that speed to rest, in m."""
        gentle = min(speed, self.acceleration / self.gain)
        ramp_time = self.gain * gentle / self.jerk
        return speed * ramp_time / 2 + (speed**2 - gentle**2) / (2 * self.acceleration) + gentle / self.gain


class AutopilotTraits(Section):
    """Times are in s."""

    level: Braking
    vertical: Braking
    velocity_gain: float
    """Of position hold's level loop, in 1/s."""
    braking_settings: str
    """What to change for a shorter stop, for users."""
    command_timeout: float
    """Our last command is flown for this long."""
    rate_slews: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """The fastest change of each rate that it passes on, in rad/s², where 0 is no limit."""
    link_delay: float = 0.0
    """The age of a state on arrival, and the way back."""
    lean: tuple[float, float] = (0.0, 0.0)
    """East and north, the level part of body z in the hover before an engagement. It points into the wind."""

    @property
    def settings(self) -> AutopilotTraits:
        """Without what is measured, which never stays the same."""
        return self.model_copy(update={"link_delay": 0.0, "lean": (0.0, 0.0)})

    def stopping_offset(self, east: float, north: float, up: float) -> tuple[float, float, float]:
        """From where position hold begins at this velocity to where it aims to stop, in m."""
        seconds = self.level.distance(speed) / speed if (speed := math.hypot(east, north)) else 0.0
        return seconds * east, seconds * north, math.copysign(self.vertical.distance(abs(up)), up)


# For a link that reports nothing: ArduCopter's defaults, which brake more softly than PX4's.
ASSUMED_TRAITS = AutopilotTraits(
    level=Braking(gain=2 / 3, acceleration=5.6, jerk=5.0),
    vertical=Braking(gain=2 / 3, acceleration=7.5, jerk=5.0),
    velocity_gain=2.0,
    braking_settings="its settings are not known, so soft ones are assumed",
    command_timeout=0.2,
)


def limit_slews(command: Array, before: Array, rate_slews: tuple[float, float, float], dt: float) -> Array:
    """`command`, (4,), as far as its rates can change from those of `before` in `dt` seconds."""
    most = np.array([math.inf, *(slew * dt if slew else math.inf for slew in rate_slews)])
    return np.asarray(np.clip(command, before - most, before + most))
