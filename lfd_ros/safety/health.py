"""What the vehicle and the controller tell the supervisor of themselves."""

from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple

from lfd_ros.safety.limits import SafetyLimits
from lfd_ros.safety.traits import AutopilotTraits

if TYPE_CHECKING:
    from lfd_ros.control.mission import Mission

HEALTH_PERIOD_STEPS = 10  # The controller reports after this many commands.


class HealthLevel(IntEnum):
    """As in `diagnostic_msgs`. BLOCKED forbids an engagement, and FAILED ends a flight."""

    OK = 0
    BLOCKED = 1
    FAILED = 2


class Health(NamedTuple):
    """One report. The tracking error is in m."""

    level: HealthLevel = HealthLevel.OK
    message: str = ""
    tracking_error: float = 0.0
    finished: bool = False
    """The controller has flown its skill."""
    autopilot: AutopilotTraits | None = None
    """From a bridge."""


def assess_mission(mission: "Mission", safety: SafetyLimits) -> Health:
    """The controller's report, while the mission is engaged."""
    if mission.state_period > safety.max_state_period_s:
        return Health(
            HealthLevel.FAILED, f"the state arrives at under {1 / safety.max_state_period_s:g} Hz, too slowly to fly on"
        )
    level = HealthLevel.FAILED if mission.plan_age > safety.plan_timeout_s else HealthLevel.OK
    return Health(level, mission.controller.fault or "", mission.controller.tracking_error, mission.is_finished)
