"""Rights a tumbling vehicle before it is handed back: position hold would drive an inverted one downwards.

It runs in the bridge, so it also works when the supervisor has stalled or died.
"""

import math

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.control.geometric import GeometricController
from lfd_ros.safety.dead_reckoning import has_stopped, is_tumbling
from lfd_ros.safety.geofence import ZERO_VELOCITY
from lfd_ros.safety.limits import SafetyLimits
from lfd_ros.safety.state_monitor import StateMonitor
from lfd_ros.safety.traits import AutopilotTraits, limit_slews
from lfd_ros.vehicle.file import Vehicle


class Rescue:
    """The caller gives it every command that is sent, and gives `monitor` every state."""

    def __init__(self, vehicle: Vehicle) -> None:
        self.monitor, self._recovery = StateMonitor(vehicle), GeometricController(vehicle)
        self._safety = SafetyLimits.of(vehicle)
        self._began = self._noted_at = -math.inf
        self._noted = np.zeros(4)

    def note_command(self, now: float, command: Array, autopilot: AutopilotTraits | None) -> None:
        """Dead reckoning needs the command as the autopilot passes it on."""
        if autopilot:
            command = limit_slews(command, self._noted, autopilot.rate_slews, now - self._noted_at)
        self._noted, self._noted_at = command, now
        self.monitor.note_command(now, command.tolist())

    def is_needed(self, now: float) -> bool:
        return self.monitor.age(now) < self._safety.dead_reckoning_timeout_s and is_tumbling(self.monitor.present(now))

    def begin(self, now: float) -> None:
        self._began = now
        self._recovery.reset()

    def step(self, now: float, is_hurried: bool) -> Array | None:
        """The next command, or None when the autopilot should fly.

        Righting leaves the vehicle falling, and we stop that sooner than the autopilot would. So unless it
        `is_hurried`, the rescue goes on to a stop.
        """
        safety, state, elapsed = self._safety, self.monitor.present(now), now - self._began
        is_righting = self.is_needed(now) and elapsed < safety.righting_timeout_s
        may_stop = not is_hurried and self.monitor.age(now) < safety.max_state_age_s
        # Hard braking in a wind leans far, so only a vehicle that is still tumbling after the time-out is given up.
        may_stop = may_stop and not (is_tumbling(state) and elapsed >= safety.righting_timeout_s)
        is_stopping = may_stop and not has_stopped(state) and elapsed < safety.recovery_timeout_s
        return self._recovery.step(now, np.array(state), ZERO_VELOCITY) if is_righting or is_stopping else None
