"""Sticks to commands. The ground is at a height of zero."""

import cmath
import math

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.control.geometric import GeometricController
from lfd_ros.geometry.state import GRAVITY_M_S2, POSITION, PZ, RATES, VELOCITY, heading
from lfd_ros.teleop.device import FORWARD, LEFT, TURN, UP
from lfd_ros.teleop.profile import Profile
from lfd_ros.vehicle.file import Vehicle
from lfd_ros.vehicle.ground import is_at_rest

CLIMB_SPEED_M_S = 1.5  # At full stick, in assisted mode.
TURN_RATE_RAD_S = 1.2
ACCELERATION_M_S2 = 5.0  # How fast the velocity that is asked for may change.
NEAR_GROUND_M = 0.4  # Below this height the vehicle moves only up and down,
LANDING_SPEED_M_S = 0.4  # and sinks no faster than this.
LANDED_TIME_S = 0.4  # To rest for this long while asked to sink is to have landed.
FADE_TIME_S = 0.2  # A new mode or pilot fades in over this time.


class HandFlying:
    """In assisted mode the sticks ask for a velocity. In rate mode they ask for thrust and body rates."""

    def __init__(self, vehicle: Vehicle) -> None:
        self._limits = vehicle.limits
        self._hover = GRAVITY_M_S2 / vehicle.nominal.thrust_gain
        self._controller = GeometricController(vehicle)
        self.assisted = True
        self.landed = True
        self._flown_assisted: bool | None = None

    def choose_mode(self, assisted: bool) -> None:
        self.assisted = assisted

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
        self.landed = t - self._airborne_at > LANDED_TIME_S
        command = self._assist(t, state, sticks, profile) if self.assisted else self._rates(sticks, profile)
        fade = min((t - self._began) / FADE_TIME_S, 1.0)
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
        clearance = max(state[PZ] - NEAR_GROUND_M, 0.0)
        level = complex(sticks[FORWARD], sticks[LEFT])
        level *= profile.speed * min(2 * clearance, 1.0) / max(abs(level), 1.0) * cmath.rect(1, float(heading(state)))
        wanted = np.array([level.real, level.imag, CLIMB_SPEED_M_S * sticks[UP]])
        change = wanted - self._velocity
        self._velocity += change * min(ACCELERATION_M_S2 * (t - self._time) / max(math.hypot(*change), 1e-9), 1.0)
        self._velocity[2] = max(self._velocity[2], -LANDING_SPEED_M_S - clearance)
        # The place and the height are each held from where the vehicle comes to rest, so it never backs up.
        asked = np.array([bool(level), bool(level), bool(sticks[UP])])
        self._moving = asked | (self._moving & ~is_at_rest(np.abs(state[VELOCITY])))
        self._position = np.where(self._moving, state[POSITION], self._position)
        return self._controller.step(t, state, self._velocity, TURN_RATE_RAD_S * sticks[TURN], self._position)

    def _rates(self, sticks: Array, profile: Profile) -> Array:
        least, most = self._limits.thrust
        thrust = np.interp(sticks[UP], (-1, 0, 1), (least, self._hover, most))
        rates = np.minimum(self._limits.rates, profile.rate) * (-sticks[LEFT], sticks[FORWARD], sticks[TURN])
        return np.array([thrust, *rates])


def _rests_near_ground(state: Array) -> bool:
    return bool(state[PZ] < NEAR_GROUND_M and is_at_rest(math.hypot(*state[VELOCITY])))
