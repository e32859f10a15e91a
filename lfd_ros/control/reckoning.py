"""Where a command takes the vehicle, roughly. Like all that the supervisor relies on, it needs no compiled code."""

import math
from collections.abc import Sequence

from lfd_ros.geometry.quaternion import multiply, to_world
from lfd_ros.geometry.state import GRAVITY, ORIENTATION, RATES, VELOCITY
from lfd_ros.skills.vehicle import Nominal

# No real vehicle acts sooner than this, in s, whatever its nominal model says.
LEAST_DELAY = 0.02
# A hover is slower than these, in m/s and rad/s, and its body's z has at least this upward part.
HOVER_SPEED, HOVER_RATE, HOVER_UPRIGHT = 0.5, 1.0, 0.9
# A vehicle tumbles if its body's z has less than this upward part, or if it tilts faster than this, in rad/s.
TUMBLING_UPRIGHT, TUMBLING_RATE = 0.7, 3.0
# The share by which a real vehicle, or a skill's model, may differ from the nominal model in a hover's thrust.
THRUST_TOLERANCE = 0.15


def advanced(nominal: Nominal, state: Sequence[float], command: Sequence[float], dt: float) -> list[float]:
    """The state after `dt` seconds, with no drag, and rates that follow the command with one lag."""
    lag = nominal.rate_lag + max(nominal.delay, LEAST_DELAY)
    rates = [
        wanted + (rate - wanted) * math.exp(-dt / (1 / gain + lag))
        for rate, wanted, gain in zip(state[RATES], command[1:], nominal.rate_gains, strict=True)
    ]
    half_turn = (*((before + after) * dt / 8 for before, after in zip(state[RATES], rates, strict=True)), 1.0)
    length = math.hypot(*half_turn)
    half_turn = tuple(part / length for part in half_turn)
    midway = multiply(state[ORIENTATION], half_turn)
    east, north, up = to_world(midway, (0.0, 0.0, nominal.thrust_gain * command[0] * dt))
    velocity = (state[7] + east, state[8] + north, state[9] + up - GRAVITY * dt)
    position = (state[axis] + (state[7 + axis] + velocity[axis]) * dt / 2 for axis in range(3))
    return [*position, *multiply(midway, half_turn), *velocity, *rates]


def upright(state: Sequence[float]) -> float:
    """The cosine of the tilt."""
    return 1 - 2 * (state[3] ** 2 + state[4] ** 2)


def is_hovering(state: Sequence[float]) -> bool:
    slow = math.hypot(*state[VELOCITY]) < HOVER_SPEED and math.hypot(*state[RATES]) < HOVER_RATE
    return slow and upright(state) > HOVER_UPRIGHT


def is_tumbling(state: Sequence[float]) -> bool:
    return not (upright(state) > TUMBLING_UPRIGHT and math.hypot(state[10], state[11]) < TUMBLING_RATE)


def resting_place(state: Sequence[float]) -> list[float]:
    """Where a hover's last speed, which dies away within about half a second, leaves it."""
    return [state[axis] + state[7 + axis] / 2 for axis in range(3)]
