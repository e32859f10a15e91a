"""Leads the other nodes through a lesson: record some takes, learn from them, and hand over to the controller.

In lockstep each step lands on a known tick: whoever flies pauses the world on entering a phase, and the step waits
until the other nodes have caught up with that tick.
"""

import logging
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from std_srvs.srv import SetBool, Trigger

from lfd_ros.errors import LfdError
from lfd_ros.nodes.common.base import TICK_NS, BaseNode
from lfd_ros.nodes.common.blocking_client import BlockingClient
from lfd_ros.nodes.common.status import NodeStatus, follow_statuses
from lfd_ros.nodes.common.timeouts import PHASE_TIMEOUT_NS
from lfd_ros.skills.skill import PARTS

log = logging.getLogger(__name__)


class Lesson:
    """The steps of a lesson, as blocking calls. `announce` is told of each."""

    def __init__(self, caller: BlockingClient, lockstep: bool, announce: Callable[[str], None]) -> None:
        self._caller, self._lockstep, self._announce = caller, lockstep, announce
        self._statuses: dict[str, NodeStatus] = {}
        follow_statuses(caller.node, lambda status: self._statuses.update({status.node: status}))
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
        deadline = self._statuses["simulator"].stamp_ns + PHASE_TIMEOUT_NS

        def reached() -> bool:
            simulator = self._statuses["simulator"]
            if fault := simulator.fault or self._statuses["supervisor"].fault:
                raise LfdError(f"{fault}, with the {flier} flying")
            if simulator.stamp_ns > deadline:
                raise LfdError(f"the {flier} does not reach the phase {phase!r}")
            return bool(self._statuses[flier].phase == phase)

        self._caller.wait(reached)
        if self._lockstep:
            self._caller.wait(lambda: self._caught_up(self._statuses[flier].stamp_ns))

    def _caught_up(self, stamp: int) -> bool:
        recorder = self._statuses["recorder"]
        inputs_until = recorder.last_input_ns + TICK_NS
        return bool(recorder.stamp_ns == inputs_until == self._statuses["controller"].stamp_ns == stamp)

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


class LessonNode(BaseNode):
    """Teaches `takes` takes as it starts, and then hands over to the controller."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        takes = self.setting("takes")
        lesson = Lesson(BlockingClient(self.get_namespace()), self.lockstep, log.info)
        lesson.teach(takes)
        lesson.hand_over()
