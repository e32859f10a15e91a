"""A person as the pilot, with a gamepad or the keyboard."""

import json
import logging
import time
from functools import partial
from typing import Any

from sensor_msgs.msg import Joy
from std_msgs.msg import String
from std_srvs.srv import SetBool, Trigger

from lfd_ros.arrays import Array
from lfd_ros.nodes.common.base import LATCHED
from lfd_ros.nodes.common.command_source import CommandSourceNode
from lfd_ros.nodes.common.service_queue import AsyncServiceQueue
from lfd_ros.nodes.common.status import NodeStatus, follow_statuses
from lfd_ros.nodes.common.timeouts import ENGAGE_TIMEOUT_S, LEARNING_TIMEOUT_S
from lfd_ros.teleop.cockpit import DISCARD, ENGAGE, LEARN, RECORD, Cockpit
from lfd_ros.teleop.device import Device
from lfd_ros.teleop.profile import Profile
from lfd_ros.vehicle.file import Vehicle

log = logging.getLogger(__name__)


class TeleopNode(CommandSourceNode):
    """Turns `joy` and `keyboard` into `pilot/command`, service calls and `teleop/screen`."""

    def __init__(self, name: str) -> None:
        super().__init__(name, role="pilot")
        vehicle = Vehicle.load(self.setting("vehicle"))
        profile = Profile.load(self.setting("gamepad"))
        self._cockpit = Cockpit(vehicle, profile, self._ask)
        # Two queues, so that taking over never waits for a learner.
        self._handovers = AsyncServiceQueue(self, {ENGAGE: SetBool}, ENGAGE_TIMEOUT_S, self._answered)
        services = {RECORD: SetBool, DISCARD: Trigger} | dict.fromkeys(LEARN, Trigger)
        self._lesson = AsyncServiceQueue(self, services, LEARNING_TIMEOUT_S, self._answered)
        self._shown = String()
        self._screen = self.create_publisher(String, "teleop/screen", LATCHED)
        # First, so that a button never acts on an older status than the pilot has been shown.
        follow_statuses(self, self._on_status)
        for topic, device in (("joy", self._cockpit.gamepad), ("keyboard", self._cockpit.keyboard)):
            self.listen(Joy, topic, partial(self._on_joy, device), depth=20)
        self.every(0.1, self._keep_up)
        self.start()

    @property
    def phase(self) -> str:
        return self._cockpit.phase

    def take_over(self, t: float, state: Array) -> None:
        self._cockpit.take_over(state)

    def step(self, t: float, state: Array) -> Array:
        return self._cockpit.step(time.monotonic(), t, state)

    def figures(self) -> dict[str, Any]:
        device = self._cockpit.device
        return super().figures() | {"device": device.name, "input": device.trouble(time.monotonic()) or "armed"}

    def _on_mode(self, mode: String) -> None:
        super()._on_mode(mode)
        self._cockpit.on_mode(mode.data)

    def _on_joy(self, device: Device, joy: Joy) -> None:
        self._cockpit.read(time.monotonic(), device, list(joy.axes), list(joy.buttons))

    def _on_status(self, status: NodeStatus) -> None:
        self._cockpit.on_fault(status.node, status.fault)
        if status.node == "recorder":
            self._cockpit.on_recorder(status.is_recording, status.takes)

    def _ask(self, service: str, on: bool | None) -> None:
        queue = self._handovers if service == ENGAGE else self._lesson
        queue.add(service, Trigger.Request() if on is None else SetBool.Request(data=on))

    def _answered(self, service: str, success: bool, message: str) -> None:
        log.info("%s: %s", service, message)
        self._cockpit.answered(service, success, message)

    def _keep_up(self) -> None:
        self._handovers.advance()
        self._lesson.advance()
        if (text := json.dumps(self._cockpit.screen(time.monotonic()))) != self._shown.data:
            self._shown.data = text
            self._screen.publish(self._shown)
