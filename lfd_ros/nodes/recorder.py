"""Records flights to numbered MCAP files, without decoding the messages."""

import struct
from functools import partial
from pathlib import Path
from typing import Any

from builtin_interfaces.msg import Time
from geometry_msgs.msg import TwistStamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Joy
from std_srvs.srv import SetBool

from lfd_ros.errors import LfdError
from lfd_ros.flights.bag import Recording
from lfd_ros.nodes.base import BACKLOG, BaseNode
from lfd_ros.nodes.numbering import next_numbered

TOPICS = {"odom": Odometry, "applied_command": TwistStamped, "joy": Joy}


def header_stamp(serialized: bytes) -> int:
    """The stamp of a message that starts with a header, in ns. CDR's second byte gives the byte order."""
    seconds, fraction = struct.unpack_from("<iI" if serialized[1] & 1 else ">iI", serialized, 4)
    return int(seconds * 10**9 + fraction)


class RecorderNode(BaseNode):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.setting("folder", "out/demonstrations", "Where the next recording goes.", fixed=False)
        self._recording: Recording | None = None
        self._path: Path | None = None
        self._latest: dict[str, bytes] = {}
        if self.setting("record", False, "Record from the start."):
            self._begin()
        for topic, message_type in TOPICS.items():
            self.listen(message_type, topic, partial(self._on_message, topic), depth=BACKLOG, raw=True)
        self.create_service(SetBool, "recorder/record", self._on_record)

    def _on_message(self, topic: str, serialized: bytes) -> None:
        repeated = topic == "odom" and serialized[:12] == self._latest.get(topic, b"")[:12]
        self._latest[topic] = serialized
        if not repeated:
            self._write(topic)

    def _write(self, topic: str) -> None:
        if self._recording:
            message_type, serialized = TOPICS[topic], self._latest[topic]
            type_name = f"{message_type.__module__.partition('.')[0]}/msg/{message_type.__name__}"
            self._recording.write(f"/{topic}", type_name, header_stamp(serialized), serialized)

    def _begin(self) -> None:
        folder = Path(str(self.get_parameter("folder").value))
        folder.mkdir(parents=True, exist_ok=True)
        self._path = next_numbered(folder, "flight", ".mcap")
        self._recording = Recording(self._path)
        if self.lockstep and "odom" in self._latest:
            # The state in which the world is paused is the flight's first.
            self._write("odom")

    def _on_record(self, request: SetBool.Request, response: SetBool.Response) -> SetBool.Response:
        try:
            if not request.data:
                self.close()
            elif not self._recording:
                self._begin()
            response.success, response.message = True, str(self._path or "nothing has been recorded")
        except (LfdError, OSError) as error:
            response.success, response.message = False, str(error)
        return response

    def report(self) -> None:
        if "odom" in self._latest:
            seconds, fraction = divmod(header_stamp(self._latest["odom"]), 10**9)
            self.stamp = Time(sec=seconds, nanosec=fraction)
        super().report()

    def status(self) -> dict[str, Any]:
        stamps = {f"{topic}_ns": header_stamp(serialized) for topic, serialized in self._latest.items()}
        return {"recording": self._path if self._recording else "", **stamps}

    def close(self) -> None:
        if self._recording:
            self._recording.close()
            self._recording = None
