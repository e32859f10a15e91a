"""How the scripted pilot makes up for seeing late: by a feel for what the sticks have done since."""

from collections import deque

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.compiled.cache import kernel
from lfd_ros.geometry.quaternion import Vector, retract_attitude, to_body, to_world
from lfd_ros.geometry.state import COMMAND_PERIOD_S, GRAVITY_M_S2, VX, VY, VZ, orientation_of, set_orientation
from lfd_ros.simulation.pilot.habits import Habits

PUSH_BANDWIDTH_RAD_S = 2.0  # How fast an unexpected acceleration is put down to a steady push,
DRAG_BANDWIDTH_RAD_S = 1.5  # and to drag.
MAX_PUSH_M_S2 = 6.0
MAX_DRAG_1_S = 1.5


class Anticipation:
    """Sees the vehicle `reaction` seconds late, and imagines it `response` seconds ahead, when a stick takes effect.

    The imagined vehicle obeys at once after that time. What the air does to it is picked up from what is seen.
    """

    def __init__(self, state: Array, reaction: float, response: float, habits: Habits) -> None:
        late = round(reaction / COMMAND_PERIOD_S)
        self._sights = deque([state.copy()] * (late + 2), maxlen=late + 2)
        self._sticks = np.tile([GRAVITY_M_S2, 0.0, 0.0, 0.0], (late + round(response / COMMAND_PERIOD_S) + 1, 1))
        self._feel = np.array([0.0, 0.0, 0.0, *habits.drag, 0.0, 0.0, 0.0])
        """A steady push in the world frame (m/s²), the two drags (1/s), and a steady push in the body frame."""
        self.habits = habits

    def see(self, state: Array) -> Array:
        """Let the present state start on its way to the pilot's eyes, and return the imagined one."""
        self._sights.append(state.copy())
        _learn(self._feel, self._sights[0], self._sights[1], self._sticks[0, 0], self.habits.trimming)
        imagined = self._sights[1].copy()
        _imagine(imagined, self._sticks[1:], self._feel)
        return imagined

    def remember(self, command: Array) -> None:
        self._sticks[:-1] = self._sticks[1:]
        self._sticks[-1] = command

    def air_force(self, state: Array) -> Vector:
        """The force per mass that the pilot expects from the air in `state`, in the world frame."""
        return _air_force(self._feel, state)


@kernel
def _air_force(feel: Array, state: Array) -> Vector:
    orientation = orientation_of(state)
    climb = to_body(orientation, (state[VX], state[VY], state[VZ]))[2]
    x, y, z = to_world(orientation, (feel[5], feel[6], feel[7] - feel[4] * climb))
    return (feel[0] - feel[3] * state[VX] + x, feel[1] - feel[3] * state[VY] + y, feel[2] - feel[3] * state[VZ] + z)


@kernel
def _learn(feel: Array, before: Array, after: Array, thrust: float, trimming: float) -> None:
    """A normalised gradient step on the acceleration that was seen but not expected."""
    orientation = orientation_of(before)
    lift = to_world(orientation, (0.0, 0.0, thrust))
    scale = 1 + before[VX] ** 2 + before[VY] ** 2 + before[VZ] ** 2
    drag, air = feel[3], _air_force(feel, before)
    for axis in range(3):
        velocity = before[VX + axis]
        expected = lift[axis] - GRAVITY_M_S2 * (axis == 2) + air[axis]
        innovation = after[VX + axis] - velocity - COMMAND_PERIOD_S * expected
        feel[axis] = min(max(feel[axis] + PUSH_BANDWIDTH_RAD_S * innovation, -MAX_PUSH_M_S2), MAX_PUSH_M_S2)
        direction = to_body(orientation, (1.0 * (axis == 0), 1.0 * (axis == 1), 1.0 * (axis == 2)))
        for side in range(3):
            trim = feel[5 + side] + trimming * innovation * direction[side]
            feel[5 + side] = min(max(trim, -MAX_PUSH_M_S2), MAX_PUSH_M_S2)
        drag -= DRAG_BANDWIDTH_RAD_S * innovation * velocity / scale
    feel[3] = min(max(drag, 0.0), MAX_DRAG_1_S)


@kernel
def _imagine(state: Array, sticks: Array, feel: Array) -> None:
    """Carry the position, orientation and velocity in `state` through `sticks`, one row a tick."""
    for tick in range(len(sticks)):
        lift, air = to_world(orientation_of(state), (0.0, 0.0, sticks[tick, 0])), _air_force(feel, state)
        for axis in range(3):
            change = COMMAND_PERIOD_S * (lift[axis] - GRAVITY_M_S2 * (axis == 2) + air[axis])
            state[axis] += COMMAND_PERIOD_S * (state[VX + axis] + change / 2)
            state[VX + axis] += change
        turn = (
            COMMAND_PERIOD_S * sticks[tick, 1],
            COMMAND_PERIOD_S * sticks[tick, 2],
            COMMAND_PERIOD_S * sticks[tick, 3],
        )
        set_orientation(state, retract_attitude(orientation_of(state), turn))
