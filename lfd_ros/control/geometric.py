"""A simple controller for recovery and assisted flight, which shares nothing with the solver."""

import math
from collections.abc import Sequence

import numpy as np

from lfd_ros.arrays import Array, within
from lfd_ros.geometry.quaternion import Vector, multiply, to_body, to_world
from lfd_ros.geometry.state import GRAVITY, ORIENTATION, POSITION, RATES, VELOCITY
from lfd_ros.skills.vehicle import Vehicle

STEEPEST_TILT = math.radians(35)
ON_EDGE = math.cos(math.radians(50))
FASTEST_RETURN = 2.0
"""Towards a position, in m/s."""
SPARE_DELAY = 0.05
"""What the gains allow for beyond the nominal model, in s."""
LEAST_LIFT = 0.4 * GRAVITY
"""Less thrust than this, in m/s², would leave too little to steer with."""

# The unexplained acceleration is learned at this rate (1/s), up to this size on each axis (m/s²).
LEARNING_RATE = 1.5
LARGEST_DISTURBANCE = 5.0
# Nothing is learned across a longer gap between states, in s.
LONGEST_STEP = 0.1
UP = (0.0, 0.0, 1.0)


class GeometricController:
    """Points the thrust along gain · (velocity wanted − velocity) + gravity − disturbance, height first.

    The disturbance (wind, payload, drag) integrates the acceleration that the thrust does not explain. Unlike an
    integral of the error, that does not wind up at a limit.
    """

    def __init__(self, vehicle: Vehicle) -> None:
        self._limits, nominal = vehicle.limits, vehicle.nominal
        delay = nominal.delay + SPARE_DELAY
        self._thrust_gain = nominal.thrust_gain
        self.turn_time = 1 / min(nominal.rate_gains[:2]) + nominal.rate_lag + delay
        """How long the body rates take to follow a command, in s."""
        # Each loop is a few times slower than the one inside it.
        self._attitude_gain = min(1.1 / self.turn_time, 2 * min(self._limits.rates[:2]))
        self._level_gain = self._attitude_gain / 3.2
        self._climb_gain = min(0.4 / (nominal.thrust_lag + delay), 5.0)
        self.reset()

    def reset(self) -> None:
        self._disturbance = [0.0, 0.0, 0.0]
        self._before: tuple[float, list[float], Vector] | None = None
        """The time, the velocity and the thrust in the world frame at the previous step."""

    def step(
        self,
        t: float,
        state: Array,
        velocity: Array | Sequence[float],
        yaw_rate: float = 0.0,
        position: Array | Sequence[float] | None = None,
    ) -> Array:
        """The command that holds `velocity`, and `position` if given, both in the world frame. `state` is finite."""
        now = state.tolist()
        self._learn_disturbance(t, now[VELOCITY])
        wanted = [float(part) for part in velocity]
        if position is not None:
            offset = [float(aim) - here for aim, here in zip(position, now[POSITION], strict=True)]
            pull = min(self._level_gain / 2.5, FASTEST_RETURN / max(math.hypot(*offset), 1e-9))
            wanted = [part + pull * gap for part, gap in zip(wanted, offset, strict=True)]
        force = self._force(wanted, now[VELOCITY])
        # Steering from where the vehicle will soon point damps the turn, and lets a flip go on the way it was going.
        soon = _turned(now[ORIENTATION], now[RATES], self.turn_time / 3)
        thrust = self._thrust(force, to_world(soon, UP))
        self._before = t, now[VELOCITY], to_world(now[ORIENTATION], (0.0, 0.0, thrust * self._thrust_gain))
        return np.array([thrust, *self._rates(to_body(soon, force), to_body(soon, (0.0, 0.0, yaw_rate)))])

    def _learn_disturbance(self, t: float, velocity: list[float]) -> None:
        if self._before is None:
            return
        then, earlier, thrust = self._before
        if 0 < t - then < LONGEST_STEP:
            for axis, known in enumerate(self._disturbance):
                surprise = velocity[axis] - earlier[axis] - (t - then) * (thrust[axis] - GRAVITY * UP[axis] + known)
                self._disturbance[axis] = within(known + LEARNING_RATE * surprise, LARGEST_DISTURBANCE)

    def _force(self, wanted: list[float], velocity: list[float]) -> Vector:
        east, north = (self._level_gain * (wanted[axis] - velocity[axis]) - self._disturbance[axis] for axis in (0, 1))
        up = GRAVITY + self._climb_gain * (wanted[2] - velocity[2]) - self._disturbance[2]
        most = self._limits.thrust[1] * self._thrust_gain
        up = min(max(up, LEAST_LIFT), most)
        room = min(up * math.tan(STEEPEST_TILT), math.sqrt(most**2 - up**2))
        share = min(room / max(math.hypot(east, north), 1e-9), 1.0)
        return share * east, share * north, up

    def _thrust(self, force: Vector, axis: Vector) -> float:
        """lift / cos(tilt), so negative when inverted. On edge, where that only pushes sideways, the nearest force."""
        least, most = self._limits.thrust
        level = min(max((abs(axis[2]) - ON_EDGE) / (math.cos(STEEPEST_TILT) - ON_EDGE), 0.0), 1.0)
        nearest = force[0] * axis[0] + force[1] * axis[1] + force[2] * axis[2]
        thrust = nearest + level * (force[2] / axis[2] - nearest) if level else nearest
        return float(min(max(thrust / self._thrust_gain, least), most))

    def _rates(self, force: Vector, spin: Vector) -> Vector:
        """Turn body z the short way towards `force`, on top of `spin`. Both are in the body frame."""
        roll_limit, pitch_limit, yaw_limit = self._limits.rates
        sideways = math.hypot(force[0], force[1])
        rate = self._attitude_gain * math.atan2(sideways, force[2])
        if sideways > 1e-6:
            axis = -force[1] / sideways, force[0] / sideways
        else:
            # Exactly inverted, every way is as short.
            axis = (1.0, 0.0) if roll_limit >= pitch_limit else (0.0, 1.0)
        roll, pitch = rate * axis[0] + spin[0], rate * axis[1] + spin[1]
        excess = max(abs(roll) / roll_limit, abs(pitch) / pitch_limit, 1.0)
        return within(roll / excess, roll_limit), within(pitch / excess, pitch_limit), within(spin[2], yaw_limit)


def _turned(orientation: list[float], rates: list[float], duration: float) -> list[float]:
    turned = multiply(orientation, (*(rate * duration / 2 for rate in rates), 1.0))
    length = math.hypot(*turned)
    return [part / length for part in turned]
