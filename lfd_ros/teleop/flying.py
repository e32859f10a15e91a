"""Sticks to commands. The ground is at a height of zero."""

import cmath
import math

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.control.geometric import GeometricController
from lfd_ros.geometry.state import GRAVITY, POSITION, RATES, VELOCITY, heading
from lfd_ros.skills.vehicle import Vehicle
from lfd_ros.teleop.device import FORWARD, LEFT, TURN, UP
from lfd_ros.teleop.profile import Profile

# At full stick in assisted mode, in m/s and rad/s, and how fast the velocity asked for may change, in m/s².
CLIMB_SPEED = 1.5
TURN_RATE = 1.2
ACCELERATION = 5.0
# Below this height, in m, the vehicle moves only up and down, and sinks at no more than this speed, in m/s.
NEAR_GROUND = 0.4
LANDING_SPEED = 0.4
# Slower than this, in m/s, is at rest. Resting this long, in s, while asked to sink, is to have landed.
RESTING_SPEED = 0.15
SETTLING_TIME = 0.4
# A new mode or pilot fades in over this many seconds.
FADE_TIME = 0.2


class HandFlying:
    """In assisted mode the sticks ask for a velocity. In rate mode they ask for thrust and body rates."""

    def __init__(self, vehicle: Vehicle) -> None:
        self._limits = vehicle.limits
        self._hover = GRAVITY / vehicle.nominal.thrust_gain
        self._controller = GeometricController(vehicle)
        self.assisted = True
        self.landed = True
        self._flown_assisted: bool | None = None

    def take_over(self, state: Array) -> None:
        """Always in assisted mode, which is safe whatever the vehicle was doing."""
        self.assisted, self._flown_assisted = True, None
        self.landed = _rests_near_ground(state)

    def step(self, t: float, state: Array, sticks: Array, profile: Profile) -> Array:
        if self.landed and sticks[UP] <= 0:
            self._flown_assisted = None
            return np.array([max(self._limits.thrust[0], 0.0), 0.0, 0.0, 0.0])
        if self._flown_assisted != self.assisted:
            self._begin(t, state)
        if sticks[UP] >= 0 or not _rests_near_ground(state):
            self._airborne_at = t
        self.landed = t - self._airborne_at > SETTLING_TIME
        command = self._assist(t, state, sticks, profile) if self.assisted else self._rates(sticks, profile)
        fade = min((t - self._began) / FADE_TIME, 1.0)
        command[1:] = fade * command[1:] + (1 - fade) * state[RATES]
        self._time = t
        return np.asarray(np.clip(command, self._limits.lower, self._limits.upper))

    def _begin(self, t: float, state: Array) -> None:
        self._controller.reset()
        self._flown_assisted = self.assisted
        self._began = self._time = self._airborne_at = t
        self._velocity = state[VELOCITY].copy()
        self._position = state[POSITION].copy()
        self._moving = np.ones(3, dtype=bool)

    def _assist(self, t: float, state: Array, sticks: Array, profile: Profile) -> Array:
        clearance = max(state[2] - NEAR_GROUND, 0.0)
        level = complex(sticks[FORWARD], sticks[LEFT])
        level *= profile.speed * min(2 * clearance, 1.0) / max(abs(level), 1.0) * cmath.rect(1, float(heading(state)))
        wanted = np.array([level.real, level.imag, CLIMB_SPEED * sticks[UP]])
        change = wanted - self._velocity
        self._velocity += change * min(ACCELERATION * (t - self._time) / max(math.hypot(*change), 1e-9), 1.0)
        self._velocity[2] = max(self._velocity[2], -LANDING_SPEED - clearance)
        # The place and the height are each held from where the vehicle comes to rest, so it never backs up.
        asked = np.array([bool(level), bool(level), bool(sticks[UP])])
        self._moving = asked | (self._moving & (np.abs(state[VELOCITY]) > RESTING_SPEED))
        self._position = np.where(self._moving, state[POSITION], self._position)
        return self._controller.step(t, state, self._velocity, TURN_RATE * sticks[TURN], self._position)

    def _rates(self, sticks: Array, profile: Profile) -> Array:
        least, most = self._limits.thrust
        thrust = np.interp(sticks[UP], (-1, 0, 1), (least, self._hover, most))
        rates = np.minimum(self._limits.rates, profile.rate) * (-sticks[LEFT], sticks[FORWARD], sticks[TURN])
        return np.array([thrust, *rates])


def _rests_near_ground(state: Array) -> bool:
    return bool(state[2] < NEAR_GROUND and math.hypot(*state[VELOCITY]) < RESTING_SPEED)
