"""A copy of the autopilot's release, and of the parameters that we depend on. They are only ever read."""

import math
import struct
from collections import Counter
from collections.abc import Iterable

from lfd_ros.autopilot.mavlink.firmware import PX4, Firmware, Release
from lfd_ros.autopilot.mavlink.link import Link, Message, mavlink

RETRY_PERIOD_S = 0.2  # What has not come is asked for again this often.
MAX_REQUESTS = 5  # A parameter is taken to be absent when it has been asked for this many times in vain.
REFRESH_PERIOD_S = 3.0  # All are read again this often, since a change over another link may not be announced on ours.


class AutopilotParameters:
    """Reads `names`. One that has not arrived is NaN."""

    def __init__(self, link: Link, firmware: Firmware, names: Iterable[str]) -> None:
        self._link, self._bytewise = link, firmware is PX4
        self.release: Release | None = None
        self.values: dict[str, float] = {}
        self._due = dict.fromkeys(names, -math.inf)
        self._release_due = -math.inf
        self._requests: Counter[str] = Counter()

    def __getitem__(self, name: str) -> float:
        return self.values.get(name, math.nan)

    @property
    def pending(self) -> set[str]:
        """Those that may still come."""
        return {name for name in self._due if name not in self.values and self._requests[name] < MAX_REQUESTS}

    def tick(self, now: float) -> None:
        """Ask for one at a time: the autopilot queues only a few requests."""
        # Until the release has come, silence says nothing of a parameter.
        if self.release is None:
            if now >= self._release_due:
                self._release_due = now + RETRY_PERIOD_S
                self._link.order(mavlink.MAV_CMD_REQUEST_MESSAGE, mavlink.MAVLINK_MSG_ID_AUTOPILOT_VERSION)
        elif self._due[name := min(self._due, key=self._due.__getitem__)] <= now:
            self._requests[name] += 1
            self._due[name] = now + (RETRY_PERIOD_S if name in self.pending else REFRESH_PERIOD_S)
            self._link.out.param_request_read_send(*self._link.target, name.encode(), -1)

    def on_message(self, message: Message) -> None:
        if message.get_type() == "AUTOPILOT_VERSION":
            self.release = divmod(message.flight_sw_version >> 16, 256)
        elif message.get_type() == "PARAM_VALUE":
            value = message.param_value
            if self._bytewise and message.param_type == mavlink.MAV_PARAM_TYPE_INT32:
                (value,) = struct.unpack("<i", struct.pack("<f", value))
            # Single precision makes 0.2 a little more than 0.2.
            if math.isfinite(value):
                self.values[message.param_id] = float(f"{value:.7g}")
