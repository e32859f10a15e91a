"""The only node that commands the vehicle."""

import time
from functools import partial
from typing import Any

from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import TwistStamped
from nav_msgs.msg import Odometry
from std_msgs.msg import String
from std_srvs.srv import SetBool

from lfd_ros.arrays import Array
from lfd_ros.errors import LfdError
from lfd_ros.flights.formats.ros.messages import command_from_twist, fill_twist, stamp_seconds, state_from_odometry
from lfd_ros.nodes.common.base import LATCHED, BaseNode
from lfd_ros.nodes.common.health import health_from_message
from lfd_ros.nodes.common.timeouts import CATCH_UP_TIMEOUT_S, STALL_TIMEOUT_S
from lfd_ros.safety.states import State
from lfd_ros.safety.supervisor import SOURCES, Supervisor
from lfd_ros.vehicle.file import Vehicle

WATCH_PERIOD_S = 0.02  # How often it looks for a state that has not come.


class SupervisorNode(BaseNode):
    """Publishes `command` and `supervisor/mode`, and offers `supervisor/engage`."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        vehicle = self.declare_safety_limits(Vehicle.load(self.setting("vehicle")), name)
        engaged, self._hardware = self.setting("engage"), self.setting("hardware")
        if self._hardware and not vehicle.fence:
            raise LfdError(f"real flight needs a fence, and the vehicle {vehicle.name} has none")
        first = State.AUTOPILOT if self._hardware else State.CONTROLLER if engaged else State.PILOT
        self._supervisor = Supervisor(vehicle, first)
        self._command, self._mode = TwistStamped(), String()
        self._watched_at = self._woke_at = time.monotonic()
        self._command.header.frame_id = "base_link"
        self._publisher = self.create_publisher(TwistStamped, "command", 10)
        self._modes = self.create_publisher(String, "supervisor/mode", LATCHED)
        self._send(None, self.stamp)
        # Commands come first, so that one which waited for this node is not taken for silence.
        for source in SOURCES:
            self.listen(TwistStamped, f"{source}/command", partial(self._on_command, source))
        self.listen(Odometry, "odom", self._on_odometry)
        for source in ("vehicle", "controller"):
            self.listen(DiagnosticStatus, f"{source}/health", partial(self._on_health, source), depth=10)
        self.create_service(SetBool, "supervisor/engage", self._on_engage)
        if not self.lockstep:
            self.every(WATCH_PERIOD_S, self._watch)

    def _now(self, stamp: Time) -> float:
        """In lockstep no time passes but the world's."""
        return stamp_seconds(stamp) if self.lockstep else time.monotonic()

    def _on_command(self, source: str, message: TwistStamped) -> None:
        stamp, command = message.header.stamp, command_from_twist(message)
        self._send(self._supervisor.review(self._now(stamp), source, command, stamp_seconds(stamp)), stamp)

    def _on_odometry(self, odometry: Odometry) -> None:
        stamp = odometry.header.stamp
        if self.lockstep and stamp == self.stamp and self._supervisor.mode == "recovery":
            # The simulator repeats a state that nobody has answered.
            self._send(self._supervisor.recover(self._now(stamp)), stamp)
        elif self._supervisor.monitor.is_news(t := stamp_seconds(stamp)):
            self.stamp = stamp
            self._send(self._supervisor.observe(self._now(stamp), t, state_from_odometry(odometry)), stamp)
            if not self.lockstep:
                self._watch()

    def _watch(self) -> None:
        now = time.monotonic()
        if now - self._watched_at > STALL_TIMEOUT_S:
            self._woke_at = now
        self._watched_at = now
        if now - self._woke_at > CATCH_UP_TIMEOUT_S:
            self._send(self._supervisor.tick(now), self.stamp)

    def _on_health(self, source: str, status: DiagnosticStatus) -> None:
        self._send(self._supervisor.report(self._now(self.stamp), source, health_from_message(status)), self.stamp)

    def _on_engage(self, request: SetBool.Request, response: SetBool.Response) -> SetBool.Response:
        source = "controller" if request.data else "pilot"
        present = source == self._supervisor.mode or self._hardware or self.count_publishers(f"{source}/command")
        absent = f"no {source} is running to take over"
        refusal = self._supervisor.engage(self._now(self.stamp), request.data) if present else absent
        outcome = f"the {source} is flying" if self._supervisor.mode == source else "stopping, and then handing back"
        response.success, response.message = not refusal, refusal or outcome
        self._send(None, self.stamp)
        return response

    def _send(self, command: Array | None, stamp: Time) -> None:
        """Publish the command, if there is one, and the mode, if it has changed."""
        if command is not None:
            fill_twist(self._command, command)
            self._command.header.stamp = stamp
            self._publisher.publish(self._command)
        if self._mode.data != self._supervisor.mode:
            self._mode.data = self._supervisor.mode
            self._modes.publish(self._mode)
            self.report()

    def figures(self) -> dict[str, Any]:
        supervisor = self._supervisor
        return {
            "mode": supervisor.mode,
            "commands": supervisor.commands,
            "missed_deadlines": supervisor.missed_deadlines,
        }

    def fault(self) -> str | None:
        return self._supervisor.fault
