"""The controller, by iLQR or by the skill's policy. Its skill is its parameters."""

from array import array
from dataclasses import replace
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from rcl_interfaces.msg import ParameterDescriptor

from lfd_ros.arrays import Array
from lfd_ros.control.excitation import Excitation
from lfd_ros.control.gate import check
from lfd_ros.control.mission import Mission
from lfd_ros.control.supervisor import BLOCKED, FAILED, Health
from lfd_ros.errors import LfdError
from lfd_ros.flights.messages import state_from_odometry
from lfd_ros.learning.clearance import Clearance
from lfd_ros.learning.gate import gate_policy
from lfd_ros.learning.hovering import check_policy
from lfd_ros.nodes.flier import FlierNode
from lfd_ros.nodes.health import status_of
from lfd_ros.nodes.push import MODE, REPLACES, STALE, VEHICLE, on_vehicle
from lfd_ros.skills.parameters import FIELDS, digest, to_parameters, with_parameters
from lfd_ros.skills.reference import Reference
from lfd_ros.skills.skill import Skill
from lfd_ros.skills.vehicle import Vehicle

# In steps.
HEALTH_EVERY = 10
MODES = ("ilqr", "policy")


class ControllerNode(FlierNode):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        skill = self._first_skill()
        anchor = self.setting("anchor", "stored", "Fly the reference where it is 'stored', or from 'here'.")
        repeat = self.setting("repeat", False, "Fly the reference again and again.")
        speed = self.setting("speed", 1.0, "Fly the reference at this share of its speed.")
        hardware = self.setting("hardware", False, "Check each skill in full, and change none in flight.")
        self._values = {name: self._declare(name, value) for name, value in to_parameters(skill).items()}
        self._skill = with_parameters(skill, self._values)
        check(self._skill)
        self._digest = digest(self._values)
        self._mission = Mission(self._skill, anchor, repeat and not hardware, speed=speed, defer=hardware)
        if self.setting("excite", False, "Add small test signals to the command, for lfd improve."):
            self._mission.controller.excitation = Excitation(skill.vehicle.limits)
        mode = self.setting(MODE, "ilqr", "After the approach, fly by 'ilqr' or the skill's 'policy'.", fixed=False)
        self._mission.imitates = self._imitates(mode, self._skill)
        self._clearance = Clearance(self._mission) if hardware else None
        self._health = self.create_publisher(DiagnosticStatus, "controller/health", 10)
        self._steps = 0
        if hardware:
            self.every(0.1, self._report_readiness)
        self.setting(VEHICLE, skill.vehicle.model_dump_json(), "The vehicle that skills are checked against, as JSON.")
        self.setting(REPLACES, "", "Set with an update to have it refused unless this skill is in use.", fixed=False)
        self.start()

    def _first_skill(self) -> Skill:
        vehicle = Vehicle.load(self.setting("vehicle", "quadrotor", "A shipped vehicle, or a vehicle file."))
        folder = self.setting("skill", "", "The folder of a skill to start with.")
        name = self.setting("maneuver", "", "Without a skill, a manoeuvre to fly on the nominal model. Or else hover.")
        if folder:
            return on_vehicle(Skill.load(folder), vehicle)
        if not name:
            return Skill.default(vehicle)
        from lfd_ros.simulation.maneuvers import maneuver

        return replace(Skill.default(vehicle), reference=Reference.from_flight(maneuver(name, vehicle)))

    def _declare(self, name: str, value: Any) -> Any:
        """Declare one field of the skill, and return its value, which a parameter file may have overridden."""
        # Any type is let through to `update`, which takes integers for doubles and explains a refusal.
        descriptor = ParameterDescriptor(description=FIELDS[name].description, dynamic_typing=True)
        # rclpy copies an array into a message far faster than a list.
        compact = array("d", value) if FIELDS[name].shape and value else value
        return self.declare_parameter(name, compact, descriptor).value

    def update(self, changes: dict[str, Any]) -> None:
        if changes.get(REPLACES, "") not in ("", self._digest):
            raise LfdError(STALE)
        fields = {name: value for name, value in changes.items() if name in FIELDS}
        skill = with_parameters(self._skill, fields) if fields else self._skill
        if REPLACES in changes and "model.force" in fields:
            # A push has passed the gate on its own flights. Ours, and their faults, are of the skill before.
            skill = replace(skill, flights=(), findings={})
        imitates = self._imitates(changes[MODE], skill) if MODE in changes else self._mission.imitates
        if fields:
            if imitates:
                check_policy(skill)
            self._mission.update(skill)
            self._skill = skill
            self._values |= fields
            self._digest = digest(self._values)
        self._mission.imitates = imitates

    def _imitates(self, mode: Any, skill: Skill) -> bool:
        """Whether `mode` is that of the policy. If so, the policy must first pass its rehearsal."""
        if mode not in MODES:
            raise LfdError(f"mode must be {' or '.join(MODES)}, not {mode!r}")
        if mode == "policy" and not self._mission.imitates:
            if self._mission.phase != "idle":
                raise LfdError("rehearsing the policy would hold up commands: disengage, then set the mode")
            gate_policy(skill)
        return bool(mode == "policy")

    @property
    def phase(self) -> str:
        return self._mission.phase

    def may_take_over(self, state: Array) -> bool:
        if self._clearance and (problems := self._clearance.problems(state, thorough=False)):
            self._health.publish(status_of(Health(FAILED, "; ".join(problems))))
            return False
        return True

    def answered(self) -> None:
        self._steps += 1
        if self._steps % HEALTH_EVERY == 0:
            self._health.publish(status_of(self._mission.health))

    def _report_readiness(self) -> None:
        if self._clearance and self._odometry and not self._in_control:
            problems = self._clearance.problems(state_from_odometry(self._odometry))
            self._health.publish(status_of(Health(BLOCKED, "; ".join(problems)) if problems else Health()))

    def take_over(self, t: float, state: Array) -> None:
        self._mission.engage(t, state)

    def let_go(self) -> None:
        self._mission.disengage()

    def step(self, t: float, state: Array) -> Array:
        return self._mission.step(t, state)

    def status(self) -> dict[str, Any]:
        controller = self._mission.controller
        return super().status() | {
            "skill": self._digest,
            "flown_by": MODES[controller.imitates],
            "solve_time_ms": round(1e3 * controller.solve_time, 3),
            "tracking_error_m": round(controller.tracking_error, 4),
        }

    def fault(self) -> str | None:
        return super().fault() or self._mission.controller.fault
