"""Asks for the messages that we need, and counts those that come."""

import math
from collections import deque

from lfd_ros.autopilot.mavlink.firmware import PX4, Firmware
from lfd_ros.autopilot.mavlink.link import Link, mavlink

RATE_WINDOW_S = 2.0  # Rates are counted over this long, and a slow stream is asked for again this often.
MIN_RATE_SHARE = 0.75  # Of the rate that was asked for.
# These come only with a radio or a home position, which have checks of their own.
UNCOUNTED = ("RC_CHANNELS", "MANUAL_CONTROL", "HOME_POSITION")
# PX4 sends these only when they change, and its setpoints not for 0.5 s after it starts to fly rates, in Hz.
PX4_MIN_RATES_HZ = {"ATTITUDE_TARGET": 50.0, "ESTIMATOR_STATUS": 3.0, "EXTENDED_SYS_STATE": 0.5}


class Streams:
    """Keeps each of the firmware's `streams` at its rate."""

    def __init__(self, link: Link, firmware: Firmware) -> None:
        self._link, self._firmware = link, firmware
        self._arrivals: dict[str, deque[float]] = {name: deque(maxlen=1000) for name in firmware.streams}
        self._unasked = list(firmware.streams)
        self._asked_at = self._polled_at = -math.inf

    def count(self, now: float, name: str) -> None:
        if name in self._arrivals:
            self._arrivals[name].append(now)

    def rate(self, now: float, name: str) -> float:
        arrivals = self._arrivals[name]
        while arrivals and arrivals[0] <= now - RATE_WINDOW_S:
            arrivals.popleft()
        return len(arrivals) / RATE_WINDOW_S

    def tick(self, now: float) -> None:
        streams = self._firmware.streams
        if self._firmware is PX4 and now - self._polled_at >= 0.9 / streams["HEARTBEAT"]:
            # PX4 keeps its heartbeat at 1 Hz, but sends one whenever it is asked.
            self._polled_at = now
            self._link.poll_heartbeat()
        if self._unasked:
            name, self._asked_at = self._unasked.pop(0), now
            identifier = getattr(mavlink, f"MAVLINK_MSG_ID_{name}")
            self._link.order(mavlink.MAV_CMD_SET_MESSAGE_INTERVAL, identifier, 1e6 / streams[name])
        elif now - self._asked_at > RATE_WINDOW_S:
            self._unasked, self._asked_at = self._slow(now), now

    def problems(self, now: float) -> list[str]:
        slow = [
            f"{name} arrives at {self.rate(now, name):.0f} Hz of {self._firmware.streams[name]:.0f}"
            for name in self._slow(now)
            if name not in UNCOUNTED
        ]
        advice = "use 921600 baud or more, and let nothing else set the rates on this port"
        return [f"{', '.join(slow)}: {advice}"] if slow else []

    def _slow(self, now: float) -> list[str]:
        enough = {name: MIN_RATE_SHARE * rate for name, rate in self._firmware.streams.items()}
        enough |= PX4_MIN_RATES_HZ if self._firmware is PX4 else {}
        return [name for name, rate in enough.items() if self.rate(now, name) < rate]
