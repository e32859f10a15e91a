"""A person as the pilot, with a gamepad or the keyboard."""

import json
import logging
import time
from functools import partial
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from sensor_msgs.msg import Joy
from std_msgs.msg import String
from std_srvs.srv import SetBool, Trigger

from lfd_ros.arrays import Array
from lfd_ros.nodes.base import LATCHED, statuses_in
from lfd_ros.nodes.errands import Errands
from lfd_ros.nodes.flier import FlierNode
from lfd_ros.skills.vehicle import Vehicle
from lfd_ros.teleop.cockpit import DISCARD, ENGAGE, LEARN, RECORD, Cockpit
from lfd_ros.teleop.device import Device
from lfd_ros.teleop.profile import Profile

log = logging.getLogger(__name__)

# How long the supervisor, and the recorder or a learner, may take to answer, in s.
HANDOVER_PATIENCE = 1.0
LESSON_PATIENCE = 600.0


class TeleopNode(FlierNode):
    def __init__(self, name: str) -> None:
        super().__init__(name, role="pilot")
        vehicle = Vehicle.load(self.setting("vehicle", "quadrotor", "A shipped vehicle, or a vehicle file."))
        profile = Profile.load(self.setting("gamepad", "xbox", "A shipped gamepad profile, or a profile's file."))
        self._cockpit = Cockpit(vehicle, profile, self._ask)
        # Two queues, so that taking over never waits for a learner.
        self._handovers = Errands(self, {ENGAGE: SetBool}, HANDOVER_PATIENCE, self._answered)
        services = {RECORD: SetBool, DISCARD: Trigger} | dict.fromkeys(LEARN, Trigger)
        self._lesson = Errands(self, services, LESSON_PATIENCE, self._answered)
        self._shown = String()
        self._screen = self.create_publisher(String, "teleop/screen", LATCHED)
        for topic, device in (("joy", self._cockpit.gamepad), ("keyboard", self._cockpit.keyboard)):
            self.listen(Joy, topic, partial(self._on_joy, device), depth=20)
        self.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 50)
        self.every(0.1, self._keep_up)
        self.start()

    @property
    def phase(self) -> str:
        return self._cockpit.phase

    def take_over(self, t: float, state: Array) -> None:
        self._cockpit.take_over(state)

    def step(self, t: float, state: Array) -> Array:
        return self._cockpit.step(time.monotonic(), t, state)

    def status(self) -> dict[str, Any]:
        device = self._cockpit.device
        return super().status() | {"device": device.name, "input": device.trouble(time.monotonic()) or "armed"}

    def _on_mode(self, mode: String) -> None:
        super()._on_mode(mode)
        self._cockpit.flier = mode.data

    def _on_joy(self, device: Device, joy: Joy) -> None:
        self._cockpit.read(time.monotonic(), device, list(joy.axes), list(joy.buttons))

    def _on_diagnostics(self, message: DiagnosticArray) -> None:
        for node, status in statuses_in(message, self.get_namespace()).items():
            self._cockpit.faults[node] = status["fault"]
            if node == "recorder":
                self._cockpit.recording, self._cockpit.takes = bool(status["recording"]), int(status["takes"])

    def _ask(self, service: str, on: bool | None) -> None:
        errands = self._handovers if service == ENGAGE else self._lesson
        errands.add(service, Trigger.Request() if on is None else SetBool.Request(data=on))

    def _answered(self, service: str, success: bool, message: str) -> None:
        log.info("%s: %s", service, message)
        self._cockpit.answered(service, success, message)

    def _keep_up(self) -> None:
        self._handovers.advance()
        self._lesson.advance()
        if (text := json.dumps(self._cockpit.screen(time.monotonic()))) != self._shown.data:
            self._shown.data = text
            self._screen.publish(self._shown)
