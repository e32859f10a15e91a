"""The one table of safety limits and time-outs. It gives the ROS parameters and the table in docs/safety.md.

How long nodes wait for each other is in `nodes.common.timeouts`.
"""

from __future__ import annotations

from functools import partial
from typing import Any

from pydantic import Field, model_validator

from lfd_ros.documents import Section, validated
from lfd_ros.errors import LfdError
from lfd_ros.vehicle.file import Vehicle

# In each pair the first must be less than the second.
ORDER = (
    ("max_state_period_s", "max_state_age_s"),
    ("max_state_age_s", "dead_reckoning_timeout_s"),
    ("max_state_age_s", "link_timeout_s"),
    ("max_solve_time_s", "controller_timeout_s"),
    ("controller_timeout_s", "setpoint_timeout_s"),
    ("setpoint_timeout_s", "autopilot_timeout_s"),
    ("pilot_timeout_s", "handover_timeout_s"),
    ("handover_timeout_s", "first_setpoint_timeout_s"),
    ("righting_timeout_s", "recovery_timeout_s"),
    ("autopilot_timeout_s", "max_stall_s"),
    ("abort_charge_percent", "min_charge_percent"),
    ("max_rehearsal_error_m", "max_margin_error_m"),
    ("max_rehearsal_error_m", "max_tracking_error_m"),
)


def _limit(node: str, default: float, meaning: str, parameter: str | None = None, **bounds: Any) -> Any:
    return Field(default, gt=0, description=meaning, json_schema_extra={"node": node, "parameter": parameter}, **bounds)


_supervisor, _controller, _bridge = (partial(_limit, node) for node in ("supervisor", "controller", "mavlink_bridge"))


class SafetyLimits(Section):
    """Each is a key of the vehicle file's `safety` section, and a parameter of the node that enforces it."""

    max_state_age_s: float = _supervisor(0.1, "An older state is stale.")
    dead_reckoning_timeout_s: float = _supervisor(1.0, "After this long with no state, a recovery only sinks.")
    max_position_jump_m: float = _supervisor(0.3, "The position may step this far, beyond its motion and noise.")
    max_velocity_jump_m_s: float = _supervisor(3.0, "The velocity may step by this much between two states.")
    max_attitude_jump_rad: float = _supervisor(0.4, "The attitude may step by this much between two states.")
    controller_timeout_s: float = _supervisor(0.07, "The controller must answer a state in this time.")
    pilot_timeout_s: float = _supervisor(0.15, "The pilot's node must answer a state in this time.")
    handover_timeout_s: float = _supervisor(0.5, "Whoever takes over must begin in this time.")
    health_timeout_s: float = _supervisor(0.5, "A report on health counts for this long.", ge=0.2)
    max_tracking_error_m: float = _supervisor(1.5, "Further from the reference is a fault.", "largest_tracking_error")
    max_rate_swing_rad_s: float = _supervisor(3.0, "A body rate that turns back by more than this has swung.")
    oscillation_window_s: float = _supervisor(2.0, "Seven swings in this time, under the controller, are a fault.")
    recovery_timeout_s: float = _supervisor(6.0, "A longer recovery is left to the autopilot.")
    max_stall_s: float = _supervisor(0.3, "The room to stop allows for a stall of the computer or link this long.")
    fence_margin_m: float = _supervisor(0.1, "A recovery must stop this far inside the fence.")
    stopping_distance_factor: float = _supervisor(
        1.2, "A recovery may take this many times its predicted distance.", ge=1
    )
    max_landing_speed_m_s: float = _supervisor(1.2, "A pilot who sinks slower may land through the floor.")

    plan_timeout_s: float = _controller(0.1, "The controller may follow an old plan for this long.")
    max_state_period_s: float = _controller(
        0.0625, "On states that usually come slower, the controller shakes.", le=0.1
    )
    max_solve_time_s: float = _controller(0.005, "To engage, 95% of the controller's steps must be quicker.")
    max_rehearsal_error_m: float = _controller(0.15, "The gate's limit on the RMS distance from the reference.")
    max_margin_error_m: float = _controller(0.5, "The gate's limit on that distance in a margin.")
    max_shaking_rad_s: float = _controller(0.6, "The gate's limit on unplanned body rates above about 2 Hz.")
    max_margin_shaking_rad_s: float = _controller(0.45, "The gate's limit on shaking in a margin.")
    max_saturation_share: float = _controller(0.08, "The gate's limit on the time with a command at a limit.")
    max_margin_saturation_share: float = _controller(0.05, "The gate's limit on saturation in a margin.")

    link_timeout_s: float = _bridge(0.3, "With no heartbeat or state for this long, the link is lost.")
    delay_budget_s: float = _bridge(0.04, "The [budget for delay](#delay).", le=0.1)
    timesync_timeout_s: float = _bridge(0.5, "The autopilot must answer TIMESYNC in this time.")
    rc_timeout_s: float = _bridge(0.5, "With no RC channels for this long, the radio is lost.")
    mocap_timeout_s: float = _bridge(0.2, "A mocap pose may be this old, or stay the same for this long.")
    max_mocap_distance_m: float = _bridge(0.3, "To engage, the estimate must be this near the mocap's position.")
    max_mocap_angle_rad: float = _bridge(0.2, "To engage, it must be this near the mocap's attitude.")
    mocap_disagreement_s: float = _bridge(1.0, "A flight ends when the estimate has been further off for this long.")
    estimator_timeout_s: float = _bridge(1.0, "The estimator must report its health this often.")
    estimator_settling_s: float = _bridge(1.0, "A reset of the estimator counts as a fault for this long.")
    max_mode_age_s: float = _bridge(0.3, "A flight mode that was reported longer ago may have been left.")
    mode_change_timeout_s: float = _bridge(0.5, "The autopilot must enter our mode in this time.")
    first_setpoint_timeout_s: float = _bridge(1.0, "After an engagement, the first command must come in this time.")
    setpoint_timeout_s: float = _bridge(0.1, "After a longer gap in the commands, the bridge hands back.")
    autopilot_timeout_s: float = _bridge(0.2, "The autopilot may be set to fly our last command for this long.")
    righting_timeout_s: float = _bridge(2.0, "A tumbling vehicle is righted for this long before it is handed back.")
    min_charge_percent: float = _bridge(30.0, "The least charge to engage with.", lt=100)
    abort_charge_percent: float = _bridge(20.0, "A flight ends below this charge.")
    hover_thrust_tolerance: float = _bridge(0.15, "The share by which a hover's thrust may differ from the nominal.")

    @model_validator(mode="after")
    def _is_ordered(self) -> SafetyLimits:
        for less, more in ORDER:
            if not (first := getattr(self, less)) < (second := getattr(self, more)):
                raise LfdError(f"{less} must be less than {more}, but they are {first:g} and {second:g}")
        return self

    @property
    def abort_delay_s(self) -> float:
        """A flight ends at this delay of the link. The cost keeps a hover stable up to here, even uncompensated."""
        return 2 * self.delay_budget_s

    @classmethod
    def of(cls, vehicle: Vehicle) -> SafetyLimits:
        """The defaults, with the vehicle's overrides."""
        return validated(cls, vehicle.safety or {}, f"the safety limits of {vehicle.name}")

    @classmethod
    def list_parameters(cls, node: str) -> dict[str, str]:
        """The limits that `node` enforces, by the names of their ROS parameters."""
        extras: dict[str, Any] = {name: limit.json_schema_extra for name, limit in cls.model_fields.items()}
        return {extra["parameter"] or name: name for name, extra in extras.items() if extra["node"] == node}
