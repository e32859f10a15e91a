"""The controller, by iLQR or by the skill's policy. Its skill is its parameters."""

import math
from array import array
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from nav_msgs.msg import Odometry
from rcl_interfaces.msg import ParameterDescriptor

from lfd_ros.arrays import Array
from lfd_ros.control.excitation import Excitation
from lfd_ros.control.mission import Mission
from lfd_ros.control.mpc import ControlLaw
from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import Flight
from lfd_ros.flights.formats.ros.messages import NANOSECONDS, fill_odometry, stamp_seconds, state_from_odometry
from lfd_ros.flights.formats.ros.recording import SETPOINT_TOPIC
from lfd_ros.nodes.common.base import stamp_at
from lfd_ros.nodes.common.command_source import CommandSourceNode
from lfd_ros.nodes.common.health import health_from_message, health_to_message
from lfd_ros.nodes.common.settings import Setting
from lfd_ros.safety.gate import gate_policy
from lfd_ros.safety.health import HEALTH_PERIOD_STEPS, Health, HealthLevel, assess_mission
from lfd_ros.safety.limits import SafetyLimits
from lfd_ros.safety.preflight import PreflightCheck
from lfd_ros.safety.skill_checks import check_policy
from lfd_ros.safety.traits import AutopilotTraits
from lfd_ros.skills.parameters import (
    FIELDS,
    MODE,
    OUTDATED_UPDATE,
    PROVENANCE,
    REPLACES,
    VEHICLE,
    digest_parameters,
    on_vehicle,
    to_parameters,
    with_parameters,
)
from lfd_ros.skills.provenance import Provenance
from lfd_ros.skills.skill import Skill
from lfd_ros.skills.validation import validate_skill
from lfd_ros.trajectory.reference import Reference
from lfd_ros.vehicle.file import Vehicle


class ControllerNode(CommandSourceNode):
    """The two functions load the simulator and the learners, so they are called only where a skill cannot do without.

    `load_maneuver` gives the flight that the parameter `maneuver` names. `examine` brings a provenance up to date.
    """

    def __init__(
        self, name: str, load_maneuver: Callable[[str, Vehicle], Flight], examine: Callable[[Skill], Skill]
    ) -> None:
        super().__init__(name)
        skill, hardware = self._first_skill(load_maneuver), self.setting("hardware")
        skill = skill if skill.is_examined else examine(skill)
        self._values = {name: self._declare(name, value) for name, value in to_parameters(skill).items()}
        self._skill, self._safety = with_parameters(skill, self._values), SafetyLimits.of(skill.vehicle)
        validate_skill(self._skill)
        self._digest = digest_parameters(self._values)
        self._mission = Mission(
            self._skill,
            self.setting("anchor"),
            self.setting("repeat") and not hardware,
            speed=self.setting("speed"),
            defer=hardware,
            excitation=Excitation(skill.vehicle.limits) if self.setting("excite") else None,
        )
        self._mission.law = self._approve_law(self.setting(MODE), self._skill)
        self._preflight = PreflightCheck(self._mission) if hardware else None
        self._health = self.create_publisher(DiagnosticStatus, "controller/health", 10)
        self._setpoints = self.create_publisher(Odometry, SETPOINT_TOPIC, 10)
        self._setpoint, self._setpoint_time = Odometry(child_frame_id="base_link"), -math.inf
        self._setpoint.header.frame_id = "odom"
        self._steps = 0
        self._autopilot: AutopilotTraits | None = None
        if hardware:
            self.listen(DiagnosticStatus, "vehicle/health", self._on_vehicle_health)
            self.every(0.1, self._report_readiness)
        self.setting(VEHICLE, Setting(skill.vehicle.model_dump_json(), "The vehicle that skills are checked against."))
        self.setting(
            PROVENANCE,
            Setting(skill.provenance.model_dump_json(), "What the skill's flights showed, as JSON.", is_fixed=False),
        )
        self.setting(REPLACES, Setting("", "Refuse an update unless the skill in use has this digest.", is_fixed=False))
        self.start()

    def _first_skill(self, load_maneuver: Callable[[str, Vehicle], Flight]) -> Skill:
        vehicle = self.declare_safety_limits(Vehicle.load(self.setting("vehicle")), "controller")
        folder, name = self.setting("skill"), self.setting("maneuver")
        if folder:
            return on_vehicle(Skill.load(folder), vehicle)
        skill = Skill.default(vehicle)
        return replace(skill, reference=Reference.from_flight(load_maneuver(name, vehicle))) if name else skill

    def _declare(self, name: str, value: Any) -> Any:
        """Declare one field of the skill, and return its value, which a parameter file may have overridden."""
        # Any type is let through to `update`, which takes integers for doubles and explains a refusal.
        descriptor = ParameterDescriptor(description=FIELDS[name].description, dynamic_typing=True)
        # rclpy copies an array into a message far faster than a list.
        compact = array("d", value) if FIELDS[name].shape and value else value
        return self.declare_parameter(name, compact, descriptor).value

    def update(self, changes: dict[str, Any]) -> None:
        if changes.get(REPLACES, "") not in ("", self._digest):
            raise LfdError(OUTDATED_UPDATE)
        fields = {name: value for name, value in changes.items() if name in FIELDS}
        skill = with_parameters(self._skill, fields) if fields else self._skill
        if PROVENANCE in changes:
            try:
                skill = replace(skill, provenance=Provenance.model_validate_json(changes[PROVENANCE]))
            except ValueError:
                raise LfdError(f"{PROVENANCE} is not what lfd push sets it to") from None
        law = self._approve_law(changes[MODE], skill) if MODE in changes else self._mission.law
        if skill is not self._skill:
            if law is ControlLaw.POLICY:
                check_policy(skill)
            self._mission.update(skill)
            self._skill = skill
            self._values |= fields
            self._digest = digest_parameters(self._values)
        self._mission.law = law

    def _approve_law(self, mode: Any, skill: Skill) -> ControlLaw:
        """The law that `mode` names. The policy must first pass its rehearsal."""
        if mode not in (names := [law.value for law in ControlLaw]):
            raise LfdError(f"mode must be {' or '.join(names)}, not {mode!r}")
        if (law := ControlLaw(mode)) is ControlLaw.POLICY and self._mission.law is not law:
            if self._mission.phase != "idle":
                raise LfdError("rehearsing the policy would hold up commands: disengage, then set the mode")
            gate_policy(skill)
        return law

    @property
    def phase(self) -> str:
        return self._mission.phase

    def may_take_over(self, state: Array) -> bool:
        if self._preflight and (problems := self._preflight.run(state, self._autopilot, thorough=False).problems):
            self._health.publish(health_to_message(Health(HealthLevel.FAILED, "; ".join(problems))))
            return False
        return True

    def answered(self) -> None:
        if (found := self._mission.find_setpoint(stamp_seconds(self.stamp))) and found[0] != self._setpoint_time:
            self._setpoint_time, state = found
            fill_odometry(self._setpoint, state)
            self._setpoint.header.stamp = stamp_at(round(self._setpoint_time * NANOSECONDS))
            self._setpoints.publish(self._setpoint)
        self._steps += 1
        if self._steps % HEALTH_PERIOD_STEPS == 0:
            self._health.publish(health_to_message(assess_mission(self._mission, self._safety)))

    def _on_vehicle_health(self, status: DiagnosticStatus) -> None:
        if autopilot := health_from_message(status).autopilot:
            self._autopilot = autopilot
            self._mission.controller.link_delay = min(autopilot.link_delay, self._safety.abort_delay_s)

    def _report_readiness(self) -> None:
        if self._preflight and self._odometry and not self._in_control:
            problems = self._preflight.run(state_from_odometry(self._odometry), self._autopilot).problems
            self._health.publish(
                health_to_message(Health(HealthLevel.BLOCKED, "; ".join(problems)) if problems else Health())
            )

    def take_over(self, t: float, state: Array) -> None:
        self._mission.engage(t, state)

    def let_go(self) -> None:
        self._mission.disengage()

    def step(self, t: float, state: Array) -> Array:
        return self._mission.step(t, state)

    def figures(self) -> dict[str, Any]:
        controller = self._mission.controller
        return super().figures() | {
            "skill": self._digest,
            "flown_by": self._mission.law_in_use.value,
            "solve_time_ms": round(1e3 * controller.solve_time, 3),
            "tracking_error_m": round(controller.tracking_error, 4),
        }

    def facts(self) -> dict[str, Any]:
        return super().facts() | {"skill_digest": self._digest}

    def fault(self) -> str | None:
        return super().fault() or self._mission.controller.fault
