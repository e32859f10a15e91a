"""A simple controller for recovery and assisted flight, which shares nothing with the solver."""

import math
from collections.abc import Sequence

import numpy as np

from lfd_ros.arrays import Array, clamp
from lfd_ros.geometry.quaternion import Vector, retract_attitude, to_body, to_world
from lfd_ros.geometry.state import GRAVITY_M_S2, ORIENTATION, POSITION, RATES, VELOCITY
from lfd_ros.vehicle.file import Vehicle

MAX_TILT_RAD = math.radians(35)
ON_EDGE_COSINE = math.cos(math.radians(50))  # Beyond this tilt, thrust mostly pushes sideways.
MAX_RETURN_SPEED_M_S = 2.0  # Towards a position that is to be held.
SPARE_DELAY_S = 0.05  # The gains allow for this much more delay than the nominal model has.
MIN_LIFT_M_S2 = 0.4 * GRAVITY_M_S2  # Less thrust would leave too little to steer with.

DISTURBANCE_BANDWIDTH_RAD_S = 1.5
MAX_DISTURBANCES_M_S2 = (15.0, 15.0, 5.0)
MAX_STATE_GAP_S = 0.1  # The disturbance is not estimated across a longer gap.
UP = (0.0, 0.0, 1.0)


class GeometricController:
    """Points the thrust along gain · (velocity wanted − velocity) + gravity − disturbance, height first.

    The disturbance (wind, payload, drag) integrates the acceleration that the thrust does not explain. Unlike an
    integral of the error, that does not wind up at a limit.
    """

    def __init__(self, vehicle: Vehicle) -> None:
        self._limits, nominal = vehicle.limits, vehicle.nominal
        delay = nominal.delay + SPARE_DELAY_S
        self._thrust_gain = nominal.thrust_gain
        self.turn_time = 1 / min(nominal.rate_gains[:2]) + nominal.rate_lag + delay
        """How long the body rates take to follow a command, in s."""
        # Each loop is a few times slower than the one inside it.
        self._attitude_gain = min(1.1 / self.turn_time, 2 * min(self._limits.rates[:2]))
        self._level_gain = self._attitude_gain / 3.2
        self._climb_gain = min(0.4 / (nominal.thrust_lag + delay), 5.0)
        self.reset()

    @property
    def braking(self) -> Array:
        """(3, 2): along each axis, a stop takes at most the velocity times (the first + the second · the speed)."""
        spare = self._limits.thrust[1] * self._thrust_gain - GRAVITY_M_S2
        level = min(GRAVITY_M_S2 * math.tan(MAX_TILT_RAD), math.sqrt(max(spare, 0.1) * 2 * GRAVITY_M_S2))
        vertical = max(min(GRAVITY_M_S2 - MIN_LIFT_M_S2, spare), 0.1)
        across = 1 / self._level_gain, 0.5 / level
        return np.array([across, across, (1 / self._climb_gain + SPARE_DELAY_S, 0.5 / vertical)])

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
            pull = min(self._level_gain / 2.5, MAX_RETURN_SPEED_M_S / max(math.hypot(*offset), 1e-9))
            wanted = [part + pull * gap for part, gap in zip(wanted, offset, strict=True)]
        force = self._force(wanted, now[VELOCITY])
        # Steering from where the vehicle will soon point damps the turn, and lets a flip go on the way it was going.
        soon = retract_attitude(now[ORIENTATION], [rate * self.turn_time / 3 for rate in now[RATES]])
        thrust = self._thrust(force, to_world(soon, UP))
        self._before = t, now[VELOCITY], to_world(now[ORIENTATION], (0.0, 0.0, thrust * self._thrust_gain))
        return np.array([thrust, *self._rates(to_body(soon, force), to_body(soon, (0.0, 0.0, yaw_rate)))])

    def _learn_disturbance(self, t: float, velocity: list[float]) -> None:
        if self._before is None:
            return
        then, earlier, thrust = self._before
        if 0 < t - then < MAX_STATE_GAP_S:
            for axis, known in enumerate(self._disturbance):
                innovation = (
                    velocity[axis] - earlier[axis] - (t - then) * (thrust[axis] - GRAVITY_M_S2 * UP[axis] + known)
                )
                self._disturbance[axis] = clamp(
                    known + DISTURBANCE_BANDWIDTH_RAD_S * innovation, MAX_DISTURBANCES_M_S2[axis]
                )

    def _force(self, wanted: list[float], velocity: list[float]) -> Vector:
        east, north = (self._level_gain * (wanted[axis] - velocity[axis]) - self._disturbance[axis] for axis in (0, 1))
        up = GRAVITY_M_S2 + self._climb_gain * (wanted[2] - velocity[2]) - self._disturbance[2]
        most = self._limits.thrust[1] * self._thrust_gain
        up = min(max(up, MIN_LIFT_M_S2), most)
        # The lean into the wind comes on top of the tilt that steers.
        room = min(up * math.tan(MAX_TILT_RAD) + math.hypot(*self._disturbance[:2]), math.sqrt(most**2 - up**2))
        share = min(room / max(math.hypot(east, north), 1e-9), 1.0)
        return share * east, share * north, up

    def _thrust(self, force: Vector, axis: Vector) -> float:
        """lift / cos(tilt), so negative when inverted. On edge, where that only pushes sideways, the nearest force."""
        least, most = self._limits.thrust
        level = min(max((abs(axis[2]) - ON_EDGE_COSINE) / (math.cos(MAX_TILT_RAD) - ON_EDGE_COSINE), 0.0), 1.0)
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
        return clamp(roll / excess, roll_limit), clamp(pitch / excess, pitch_limit), clamp(spin[2], yaw_limit)
