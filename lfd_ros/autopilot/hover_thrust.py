"""The thrust on which the autopilot really hovers. If the vehicle file is wrong about it, a handover drops or jumps."""

from __future__ import annotations

from collections import deque
from statistics import fmean

from lfd_ros.autopilot.real_vehicle import flyable_curve
from lfd_ros.safety.dead_reckoning import is_hovering
from lfd_ros.safety.limits import SafetyLimits
from lfd_ros.vehicle.file import Vehicle

MIN_SAMPLES = 80
MAX_SAMPLES = 300


class HoverThrustCheck:
    """Compares the mean thrust in a hover with that of the vehicle file."""

    def __init__(self, vehicle: Vehicle) -> None:
        self._curve, self._expected = flyable_curve(vehicle), vehicle.nominal.hover_thrust
        self._tolerance = SafetyLimits.of(vehicle).hover_thrust_tolerance
        self._thrusts: deque[float] = deque(maxlen=MAX_SAMPLES)

    @property
    def measured(self) -> bool:
        return len(self._thrusts) >= MIN_SAMPLES

    def note(self, state: list[float], thrust: float, flying: bool) -> None:
        if not flying:
            self._thrusts.clear()
        elif is_hovering(state):
            self._thrusts.append(thrust)

    def problems(self) -> list[str]:
        if not self.measured or abs((thrust := fmean(self._thrusts)) / self._expected - 1) <= self._tolerance:
            return []
        real, stated = (self._curve.throttle_for(each) for each in (thrust, self._expected))
        return [
            f"the vehicle hovers at a throttle of {real:.2f}, and its file says {stated:.2f}: "
            "correct thrust_curve, and learn the skill again"
        ]
