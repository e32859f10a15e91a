"""The rules that stand between any command and the vehicle."""

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.skills.vehicle import Vehicle

SOURCES = ("pilot", "controller")


class Supervisor:
    """Passes on the commands of whoever is flying, within the vehicle's limits."""

    def __init__(self, vehicle: Vehicle, mode: str = "pilot") -> None:
        self.mode = mode
        """Which of `SOURCES` is flying."""
        self.fault: str | None = None
        """Why the latest command of that source was withheld."""
        self._lower, self._upper = np.array(vehicle.limits.lower), np.array(vehicle.limits.upper)

    def review(self, source: str, command: Array) -> Array | None:
        """What to send to the vehicle for `command`, if anything."""
        if source != self.mode:
            return None
        if not np.isfinite(command).all():
            self.fault = f"the {source}'s command is not finite"
            return None
        self.fault = None
        return np.asarray(np.minimum(np.maximum(command, self._lower), self._upper))
