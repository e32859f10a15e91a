"""MAVLink 2 with one autopilot. Messages from anything else on the line are dropped."""

from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from lfd_ros.flights.formats.mavlink import Decoder

__all__ = ["Link", "Message", "mavlink"]

Message = Any


class Link:
    """Parses what comes, and sends through `write`."""

    def __init__(self, write: Callable[[bytes], None]) -> None:
        self.out = mavlink.MAVLink(SimpleNamespace(write=write), 1, mavlink.MAV_COMP_ID_ONBOARD_COMPUTER)
        """Has a `NAME_send` for every message."""
        self.out.robust_parsing = True
        self.decoder = Decoder()

    @property
    def target(self) -> tuple[int | None, int | None]:
        return self.decoder.system, self.decoder.component

    def messages(self, data: bytes) -> Iterator[Message]:
        """The autopilot's messages in `data`, each just after the decoder has seen it."""
        for message in self.out.parse_buffer(data) or ():
            self.decoder.feed(message)
            if (message.get_srcSystem(), message.get_srcComponent()) == self.target:
                self.out.srcSystem = self.decoder.system
                yield message

    def beat(self) -> None:
        kind, active = mavlink.MAV_TYPE_ONBOARD_CONTROLLER, mavlink.MAV_STATE_ACTIVE
        self.out.heartbeat_send(kind, mavlink.MAV_AUTOPILOT_INVALID, 0, 0, active)

    def poll_heartbeat(self) -> None:
        self.order(mavlink.MAV_CMD_REQUEST_MESSAGE, mavlink.MAVLINK_MSG_ID_HEARTBEAT)

    def order(self, command: int, *arguments: float) -> None:
        self.out.command_long_send(*self.target, command, 0, *arguments, *[0.0] * (7 - len(arguments)))
