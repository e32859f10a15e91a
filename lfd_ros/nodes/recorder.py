"""Records flights to numbered MCAP files, without decoding the messages."""

import time
from functools import partial
from pathlib import Path
from typing import Any

from geometry_msgs.msg import TwistStamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Joy
from std_msgs.msg import String
from std_srvs.srv import SetBool, Trigger

from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import FLIERS
from lfd_ros.flights.formats.ros.cdr import STAMP
from lfd_ros.flights.formats.ros.messages import NANOSECONDS
from lfd_ros.flights.formats.ros.recording import SETPOINT_TOPIC, Recording, typestore
from lfd_ros.nodes.common.base import BACKLOG, LATCHED, BaseNode, stamp_at
from lfd_ros.nodes.common.numbering import discard_latest, next_numbered, takes_in
from lfd_ros.nodes.common.timeouts import STATE_WARNING_TIMEOUT_S
from lfd_ros.vehicle.file import Vehicle

TOPICS = {
    "odom": (Odometry, "nav_msgs/msg/Odometry"),
    "applied_command": (TwistStamped, "geometry_msgs/msg/TwistStamped"),
    "command": (TwistStamped, "geometry_msgs/msg/TwistStamped"),
    SETPOINT_TOPIC: (Odometry, "nav_msgs/msg/Odometry"),
    "joy": (Joy, "sensor_msgs/msg/Joy"),
}


class RecorderNode(BaseNode):
    """Offers `recorder/record` and `recorder/discard`."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.setting("folder")
        vehicle = self.setting("vehicle")
        self._curve = Vehicle.load(vehicle).thrust_curve if vehicle else None
        self._origin, self._flier = self.setting("origin"), ""
        self._recording: Recording | None = None
        self._outcome = "nothing has been recorded"
        self._failure: str | None = None
        self._state: bytes | None = None
        self._heard_at = time.monotonic()
        self._stamps = dict.fromkeys(TOPICS, -1)
        # Loading the types takes a moment, which must not come out of the first flight.
        typestore()
        if self.setting("record"):
            self._begin()
        for topic, (message_type, _) in TOPICS.items():
            if vehicle or topic != "command":
                self.listen(message_type, topic, partial(self._on_message, topic), depth=BACKLOG, raw=True)
        self.create_subscription(String, "supervisor/mode", self._on_mode, LATCHED)
        self.create_service(SetBool, "recorder/record", self._on_record)
        self.create_service(Trigger, "recorder/discard", self._on_discard)

    @property
    def _folder(self) -> Path:
        return Path(str(self.get_parameter("folder").value))

    def _on_message(self, topic: str, serialised: bytes) -> None:
        seconds, fraction = STAMP.unpack_from(serialised, 4)
        # A gamepad keeps its own time, so its messages are filed under the state's.
        stamp = self._stamps["odom"] if topic == "joy" else seconds * NANOSECONDS + fraction
        if topic != "odom" or not self.lockstep:
            self._write(topic, stamp, serialised)
        elif stamp != self._stamps[topic]:
            # A state is written once the world has left it, so one that it pauses in belongs to what comes next.
            if self._state:
                self._write(topic, self._stamps[topic], self._state)
            self._state = serialised
        self._stamps[topic] = stamp
        if topic == "odom":
            self._heard_at = time.monotonic()

    def _on_mode(self, mode: String) -> None:
        self._flier = mode.data.upper()
        self._note_flier(self._stamps["odom"] / NANOSECONDS)

    def _note_flier(self, t: float) -> None:
        if self._recording and self._flier in FLIERS:
            try:
                self._recording.note_flier(t, self._flier)
            except LfdError as error:
                self._recording, self._failure = None, str(error)

    def _write(self, topic: str, stamp: int, serialised: bytes) -> None:
        if self._recording:
            try:
                self._recording.write(topic, TOPICS[topic][1], max(stamp, 0), serialised)
            except LfdError as error:
                # A full disk ends the recording, and must not end the flight.
                self._recording, self._failure = None, str(error)

    def _begin(self) -> None:
        self._recording = Recording(next_numbered(self._folder, "flight", ".mcap"), self._curve, self._origin)
        self._outcome, self._failure = str(self._recording.path), None
        self._note_flier(0.0)

    def _on_record(self, request: SetBool.Request, response: SetBool.Response) -> SetBool.Response:
        try:
            if not request.data:
                self.close()
            elif not self._recording:
                self._begin()
        except (LfdError, OSError) as error:
            self._failure = str(error)
        response.success, response.message = not self._failure, self._failure or self._outcome
        self.report()
        return response

    def _on_discard(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        try:
            self.close()
            response.success, response.message = True, f"moved the take to {discard_latest(self._folder)}"
        except (LfdError, OSError) as error:
            response.message = str(error)
        self.report()
        return response

    def report(self) -> None:
        self.stamp = stamp_at(max(self._stamps["odom"], 0))
        super().report()

    def figures(self) -> dict[str, Any]:
        facts, path = self.facts(), self._recording.path if self._recording else ""
        return {"recording": path, "takes": facts["takes"], "applied_command_ns": facts["last_input_ns"]}

    def facts(self) -> dict[str, Any]:
        takes = len(takes_in(self._folder)) - bool(self._recording)
        return {"is_recording": bool(self._recording), "takes": takes, "last_input_ns": self._stamps["applied_command"]}

    def fault(self) -> str | None:
        is_deaf = not self.lockstep and time.monotonic() - self._heard_at > STATE_WARNING_TIMEOUT_S
        return self._failure or ("nothing arrives on odom" if is_deaf else None)

    def close(self) -> None:
        recording, self._recording = self._recording, None
        if recording:
            recording.close()
