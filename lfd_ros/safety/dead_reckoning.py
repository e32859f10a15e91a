"""Where a command takes the vehicle, roughly. Like all that the supervisor relies on, it needs no compiled code."""

import math
from collections.abc import Sequence

from lfd_ros.geometry.quaternion import retract_attitude, to_world
from lfd_ros.geometry.state import GRAVITY_M_S2, ORIENTATION, RATES, VELOCITY, VX, VY, VZ, WX, WY, tilt_cosine
from lfd_ros.vehicle.file import Nominal

MIN_DELAY_S = 0.02  # No real vehicle acts sooner, whatever its nominal model says.
MAX_HOVER_SPEED_M_S = 0.5
MAX_HOVER_RATE_RAD_S = 1.0
MIN_HOVER_TILT_COSINE = 0.9
TUMBLING_TILT_COSINE = 0.7  # A vehicle tumbles if it is more tilted than this,
TUMBLING_RATE_RAD_S = 3.0  # or if it tilts faster than this.


def propagate(nominal: Nominal, state: Sequence[float], command: Sequence[float], dt: float) -> list[float]:
    """The state after `dt` seconds, with no drag, and rates that follow the command with one lag."""
    lag = nominal.rate_lag + max(nominal.delay, MIN_DELAY_S)
    rates = [
        wanted + (rate - wanted) * math.exp(-dt / (1 / gain + lag))
        for rate, wanted, gain in zip(state[RATES], command[1:], nominal.rate_gains, strict=True)
    ]
    half_turn = [(before + after) * dt / 4 for before, after in zip(state[RATES], rates, strict=True)]
    midway = retract_attitude(state[ORIENTATION], half_turn)
    east, north, up = to_world(midway, (0.0, 0.0, nominal.thrust_gain * command[0] * dt))
    velocity = (state[VX] + east, state[VY] + north, state[VZ] + up - GRAVITY_M_S2 * dt)
    position = (state[axis] + (state[VX + axis] + velocity[axis]) * dt / 2 for axis in range(3))
    return [*position, *retract_attitude(midway, half_turn), *velocity, *rates]


def is_hovering(state: Sequence[float]) -> bool:
    """Whether a state is slow and nearly level."""
    return has_stopped(state) and tilt_cosine(state) > MIN_HOVER_TILT_COSINE


def is_holding(state: Sequence[float]) -> bool:
    """Whether a state is a hover, in any wind that position hold can be trusted with."""
    return has_stopped(state) and not is_tumbling(state)


def has_stopped(state: Sequence[float]) -> bool:
    """Whether a state is slow and hardly turns. Unlike a hover, it may lean far into a wind."""
    return math.hypot(*state[VELOCITY]) < MAX_HOVER_SPEED_M_S and math.hypot(*state[RATES]) < MAX_HOVER_RATE_RAD_S


def is_tumbling(state: Sequence[float]) -> bool:
    """Whether a state is so tilted, or tilts so fast, that position hold cannot be trusted with it."""
    return not (tilt_cosine(state) > TUMBLING_TILT_COSINE and math.hypot(state[WX], state[WY]) < TUMBLING_RATE_RAD_S)


def resting_place(state: Sequence[float]) -> list[float]:
    """Where a hover's last speed, which dies away within about half a second, leaves it."""
    return [state[axis] + state[VX + axis] / 2 for axis in range(3)]
