"""When a vehicle counts as on the ground: it is at rest, on too little thrust to be hovering."""

from typing import Any

from lfd_ros.vehicle.file import Nominal

RESTING_MOTION = 0.15  # Slower than this is at rest, in m/s and in rad/s.
MIN_LIFT_SHARE = 0.6  # Less than this share of a hover's thrust cannot keep a vehicle up.
IDLE_THROTTLE = 0.06  # No vehicle hovers on less throttle.


def is_at_rest(speed: Any, turn_rate: Any = 0.0) -> Any:
    """From a speed in m/s and a turn rate in rad/s, as numbers or arrays."""
    return (speed < RESTING_MOTION) & (turn_rate < RESTING_MOTION)


def cannot_hover(thrust: Any, nominal: Nominal) -> Any:
    """Whether a thrust command, in m/s², is too weak to hover on, upright or inverted."""
    return abs(thrust) < MIN_LIFT_SHARE * nominal.hover_thrust
