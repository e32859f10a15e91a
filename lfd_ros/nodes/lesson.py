"""Leads the other nodes through a lesson: record some takes, learn from them, and hand over to the controller.

In lockstep each step lands on a known tick: whoever flies pauses the world on entering a phase, and the step waits
until the other nodes have caught up with that tick.
"""

import logging
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from std_srvs.srv import SetBool, Trigger

from lfd_ros.errors import LfdError
from lfd_ros.nodes.base import TICK, BaseNode, statuses_in
from lfd_ros.nodes.caller import Caller
from lfd_ros.skills.skill import PARTS

log = logging.getLogger(__name__)

# The longest that a phase may take to come, in simulated ns.
LONGEST_PHASE = 300 * 10**9


class Lesson:
    def __init__(self, caller: Caller, lockstep: bool, announce: Callable[[str], None]) -> None:
        self._caller, self._lockstep, self._announce = caller, lockstep, announce
        self._statuses: dict[str, dict[str, Any]] = {}
        caller.node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 100)
        # Made early, so that the learners know of them long before they answer.
        self._learners = {part: caller.client(Trigger, f"{part}_learner/learn") for part in PARTS}

    def teach(self, takes: int) -> None:
        """Record `takes` of the pilot's takes, and have every part of the skill learned and pushed."""
        self._announce("Starting the nodes")
        self._caller.wait(
            lambda: self._statuses.keys() >= {"simulator", "pilot", "supervisor", "controller", "recorder"}
        )
        if not self._lockstep:
            # A take that is under way would be recorded in part.
            self._run_to("pilot", "approach")
        for take in range(takes):
            self._run_to("pilot", "flying")
            self._announce(f"The scripted pilot flies take {take + 1} of {takes}")
            self._record_until("pilot", "approach")
        for part, client in self._learners.items():
            self._announce(f"Learning the {part}")
            self._caller.wait(client.service_is_ready)
            self._ask(Trigger, f"{part}_learner/learn", Trigger.Request(), timeout=math.inf, repeat=False)

    def hand_over(self) -> None:
        self._announce("The controller flies")
        self._ask(SetBool, "supervisor/engage", SetBool.Request(data=True))

    def record_flight(self, folder: Path) -> Path:
        """Hand over, record the controller while it tracks its reference, and return the file."""
        self._set("recorder", folder=str(folder))
        self._pause_in("controller", "track")
        self.hand_over()
        self._run_to("controller", "track")
        return self._record_until("controller", "hover")

    def _record_until(self, flier: str, phase: str) -> Path:
        self._ask(SetBool, "recorder/record", SetBool.Request(data=True))
        self._run_to(flier, phase)
        return Path(self._ask(SetBool, "recorder/record", SetBool.Request(data=False)))

    def _run_to(self, flier: str, phase: str) -> None:
        self._pause_in(flier, phase)
        deadline = self._statuses["simulator"]["stamp"] + LONGEST_PHASE

        def reached() -> bool:
            simulator = self._statuses["simulator"]
            if fault := simulator["fault"] or self._statuses["supervisor"]["fault"]:
                raise LfdError(f"{fault}, with the {flier} flying")
            if simulator["stamp"] > deadline:
                raise LfdError(f"the {flier} does not reach the phase {phase!r}")
            return bool(self._statuses[flier]["phase"] == phase)

        self._caller.wait(reached)
        if self._lockstep:
            self._caller.wait(lambda: self._caught_up(self._statuses[flier]["stamp"]))

    def _caught_up(self, stamp: int) -> bool:
        recorder = self._statuses["recorder"]
        inputs_until = int(recorder["applied_command_ns"]) + TICK
        return bool(recorder["stamp"] == inputs_until == self._statuses["controller"]["stamp"] == stamp)

    def _pause_in(self, flier: str, phase: str) -> None:
        if self._lockstep:
            self._set(flier, pause_in=phase)

    def _set(self, node: str, **values: str) -> None:
        if refusal := self._caller.set_parameters(node, values):
            raise LfdError(f"{node}: {refusal}")

    def _ask(self, service_type: type, name: str, request: Any, **options: Any) -> str:
        response = self._caller.call(service_type, name, request, **options)
        if not response.success:
            raise LfdError(f"{name}: {response.message}")
        return str(response.message)

    def _on_diagnostics(self, message: DiagnosticArray) -> None:
        self._statuses |= statuses_in(message, self._caller.node.get_namespace())


class LessonNode(BaseNode):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        takes = self.setting("takes", 5, "How many takes to record and learn from.")
        lesson = Lesson(Caller(self.get_namespace()), self.lockstep, log.info)
        lesson.teach(takes)
        lesson.hand_over()
