"""The thrust on which the autopilot really hovers. If the vehicle file is wrong about it, a handover drops or jumps."""

from __future__ import annotations

from collections import deque
from statistics import fmean

from lfd_ros.autopilot.vehicle import flyable_curve
from lfd_ros.control.reckoning import THRUST_TOLERANCE, is_hovering
from lfd_ros.skills.vehicle import Vehicle

# Samples of a hover: the fewest to judge by, and the most that are kept.
FEWEST, MOST = 80, 300


class Lift:
    def __init__(self, vehicle: Vehicle) -> None:
        self._curve, self._expected = flyable_curve(vehicle), vehicle.nominal.hover_thrust
        self._thrusts: deque[float] = deque(maxlen=MOST)

    @property
    def measured(self) -> bool:
        return len(self._thrusts) >= FEWEST

    def note(self, state: list[float], thrust: float, flying: bool) -> None:
        if not flying:
            self._thrusts.clear()
        elif is_hovering(state):
            self._thrusts.append(thrust)

    def problems(self) -> list[str]:
        if not self.measured or abs((thrust := fmean(self._thrusts)) / self._expected - 1) <= THRUST_TOLERANCE:
            return []
        real, stated = (self._curve.throttle_for(each) for each in (thrust, self._expected))
        return [
            f"the vehicle hovers at a throttle of {real:.2f}, and its file says {stated:.2f}: "
            "correct thrust_curve, and learn the skill again"
        ]
