"""How the autopilot really hovers. If the vehicle file is wrong about the thrust, a handover drops or jumps."""

from __future__ import annotations

import math
from collections import deque

import numpy as np

from lfd_ros.autopilot.real_vehicle import flyable_curve
from lfd_ros.geometry.quaternion import to_world
from lfd_ros.geometry.state import ORIENTATION, VELOCITY
from lfd_ros.safety.dead_reckoning import MAX_HOVER_SPEED_M_S, is_tumbling
from lfd_ros.safety.limits import SafetyLimits
from lfd_ros.vehicle.file import Vehicle

MIN_SAMPLES = 80
MAX_SAMPLES = 300
MAX_MOVING_SAMPLES = 100
MAX_SPEED_M_S = 2 * MAX_HOVER_SPEED_M_S  # Gusts never let a vehicle rest for long.


class HoverMonitor:
    """Measures the mean thrust of the latest hover, and compares it with that of the vehicle file."""

    def __init__(self, vehicle: Vehicle) -> None:
        self._curve, self._expected = flyable_curve(vehicle), vehicle.nominal.hover_thrust
        self._tolerance = SafetyLimits.of(vehicle).hover_thrust_tolerance
        self._thrusts: deque[tuple[float, float, float]] = deque(maxlen=MAX_SAMPLES)
        """In the world frame."""
        self._moving = 0

    @property
    def measured(self) -> bool:
        return len(self._thrusts) >= MIN_SAMPLES

    @property
    def lean(self) -> tuple[float, float]:
        """The level part of the thrust's direction."""
        east, north, up = self._mean()
        return east / (length := math.hypot(east, north, up) or 1.0), north / length

    def note(self, state: list[float], thrust: float, flying: bool) -> None:
        hovers = math.hypot(*state[VELOCITY]) < MAX_SPEED_M_S and not is_tumbling(state)
        self._moving = 0 if hovers else self._moving + 1
        # Somewhere else, the wind may be another.
        if not flying or self._moving > MAX_MOVING_SAMPLES:
            self._thrusts.clear()
        elif hovers:
            self._thrusts.append(to_world(state[ORIENTATION], (0.0, 0.0, thrust)))

    def problems(self) -> list[str]:
        if abs((lift := self._mean()[2]) / self._expected - 1) <= self._tolerance:
            return []
        real, stated = (self._curve.throttle_for(each) for each in (lift, self._expected))
        return [
            f"the vehicle hovers at a throttle of {real:.2f}, and its file says {stated:.2f}: unless a strong wind "
            "is the cause, correct thrust_curve, and learn the skill again"
        ]

    def _mean(self) -> list[float]:
        return list(map(float, np.mean(self._thrusts, axis=0))) if self.measured else [0.0, 0.0, self._expected]
