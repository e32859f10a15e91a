"""A copy of the autopilot's settings that we depend on. They are only ever read."""

import math
import struct

from lfd_ros.autopilot.mavlink.firmware import PX4, Firmware
from lfd_ros.autopilot.mavlink.link import Link, Message, mavlink

RETRY_PERIOD_S = 1.0  # A parameter that has not come is asked for again this often.
REFRESH_PERIOD_S = 3.0  # All are read again this often, since a change over another link may not be announced on ours.


class AutopilotParameters:
    """Learns which settings to read from the look-ups: one that has not arrived yet is NaN."""

    def __init__(self, link: Link, firmware: Firmware) -> None:
        self._link, self._bytewise = link, firmware is PX4
        self._values: dict[str, float] = {}
        self._due: dict[str, float] = {}

    def __getitem__(self, name: str) -> float:
        self._due.setdefault(name, -math.inf)
        return self._values.get(name, math.nan)

    @property
    def missing(self) -> list[str]:
        return [name for name in self._due if math.isnan(self._values.get(name, math.nan))]

    def tick(self, now: float) -> None:
        """Ask for one at a time: the autopilot queues only a few requests."""
        name = min(self._due, key=self._due.__getitem__, default=None)
        if name and self._due[name] <= now:
            self._due[name] = now + (REFRESH_PERIOD_S if name in self._values else RETRY_PERIOD_S)
            self._link.out.param_request_read_send(*self._link.target, name.encode(), -1)

    def on_value(self, message: Message) -> None:
        value = message.param_value
        if self._bytewise and message.param_type == mavlink.MAV_PARAM_TYPE_INT32:
            (value,) = struct.unpack("<i", struct.pack("<f", value))
        # Single precision makes 0.2 a little more than 0.2.
        self._values[message.param_id] = float(f"{value:.7g}")
