"""How the scripted pilot makes up for seeing late: by a feel for what the sticks have done since."""

import math
from collections import deque

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.compiled.cache import kernel
from lfd_ros.geometry.quaternion import Vector, multiply, to_body, to_world
from lfd_ros.geometry.state import GRAVITY
from lfd_ros.simulation.airframe import PERIOD
from lfd_ros.simulation.habits import Habits

# How fast a surprise is put down to a steady push, and to drag, in 1/s; and the most that either is believed to be.
PUSH_LEARNING = 2.0
DRAG_LEARNING = 1.5
STRONGEST_PUSH = 6.0
STRONGEST_DRAG = 1.5


class Anticipation:
    """Sees the vehicle `reaction` seconds late, and imagines it `response` seconds ahead, when a stick takes effect.

    The imagined vehicle obeys at once after that time. What the air does to it is picked up from what is seen.
    """

    def __init__(self, state: Array, reaction: float, response: float, habits: Habits) -> None:
        late = round(reaction / PERIOD)
        self._sights = deque([state.copy()] * (late + 2), maxlen=late + 2)
        self._sticks = np.tile([GRAVITY, 0.0, 0.0, 0.0], (late + round(response / PERIOD) + 1, 1))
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
    orientation = (state[3], state[4], state[5], state[6])
    climb = to_body(orientation, (state[7], state[8], state[9]))[2]
    x, y, z = to_world(orientation, (feel[5], feel[6], feel[7] - feel[4] * climb))
    return (feel[0] - feel[3] * state[7] + x, feel[1] - feel[3] * state[8] + y, feel[2] - feel[3] * state[9] + z)


@kernel
def _learn(feel: Array, before: Array, after: Array, thrust: float, trimming: float) -> None:
    """A normalised gradient step on the acceleration that was seen but not expected."""
    orientation = (before[3], before[4], before[5], before[6])
    lift = to_world(orientation, (0.0, 0.0, thrust))
    scale = 1 + before[7] ** 2 + before[8] ** 2 + before[9] ** 2
    drag, air = feel[3], _air_force(feel, before)
    for axis in range(3):
        velocity = before[7 + axis]
        expected = lift[axis] - GRAVITY * (axis == 2) + air[axis]
        surprise = after[7 + axis] - velocity - PERIOD * expected
        feel[axis] = min(max(feel[axis] + PUSH_LEARNING * surprise, -STRONGEST_PUSH), STRONGEST_PUSH)
        direction = to_body(orientation, (1.0 * (axis == 0), 1.0 * (axis == 1), 1.0 * (axis == 2)))
        for side in range(3):
            trim = feel[5 + side] + trimming * surprise * direction[side]
            feel[5 + side] = min(max(trim, -STRONGEST_PUSH), STRONGEST_PUSH)
        drag -= DRAG_LEARNING * surprise * velocity / scale
    feel[3] = min(max(drag, 0.0), STRONGEST_DRAG)


@kernel
def _imagine(state: Array, sticks: Array, feel: Array) -> None:
    """Carry the position, orientation and velocity in `state` through `sticks`, one row a tick."""
    orientation = (state[3], state[4], state[5], state[6])
    half = PERIOD / 2
    for tick in range(len(sticks)):
        lift, air = to_world(orientation, (0.0, 0.0, sticks[tick, 0])), _air_force(feel, state)
        for axis in range(3):
            change = PERIOD * (lift[axis] - GRAVITY * (axis == 2) + air[axis])
            state[axis] += PERIOD * (state[7 + axis] + change / 2)
            state[7 + axis] += change
        x, y, z = half * sticks[tick, 1], half * sticks[tick, 2], half * sticks[tick, 3]
        length = math.sqrt(1 + x**2 + y**2 + z**2)
        orientation = multiply(orientation, (x / length, y / length, z / length, 1 / length))
        state[3], state[4], state[5], state[6] = orientation
