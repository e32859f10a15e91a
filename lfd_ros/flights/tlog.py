"""A ground station's telemetry log: MAVLink packets, each after the time at which it came."""

from __future__ import annotations

import logging
import re
from array import array
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pymavlink.dialects.v20 import common as dialect

from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import THROTTLE_NAMES, Flight, mode_changes
from lfd_ros.flights.mavlink import MESSAGES, Decoder
from lfd_ros.flights.streams import Stream, merged

log = logging.getLogger(__name__)

WANTED = {getattr(dialect, f"MAVLINK_MSG_ID_{name}") for name in MESSAGES}
STAMP_SIZE = 8
PACKET_START = re.compile(b"[\xfd\xfe]")


def read_tlog(path: Path) -> Flight:
    """Times are seconds since boot. After a reboot they carry on by the ground station's clock."""
    decoder = Decoder()
    rows: dict[str, array[float]] = defaultdict(lambda: array("d"))
    sources: dict[str, str] = {}
    modes: list[tuple[float, str]] = []
    resets: list[float] = []
    shift = now = heard = 0.0
    reboots = 0
    for arrival, message in _messages(path):
        for reading in decoder.feed(message):
            if decoder.reboots > reboots:
                reboots, shift = decoder.reboots, now + max(arrival - heard, 1.0) - decoder.time
            now, heard = decoder.time + shift, arrival
            rows[reading.channel].extend((reading.time + shift, *reading.values))
            sources[reading.channel] = reading.source
        if decoder.resets > len(resets):
            resets.append(now)
        if message.get_type() == "HEARTBEAT" and decoder.mode:
            modes.append((now, decoder.mode))
    if decoder.component is None:
        raise LfdError(f"{path} is not a MAVLink telemetry log with an autopilot's heartbeat")

    streams = {}
    for channel, numbers in rows.items():
        table = np.reshape(numbers, (-1, 5 if channel in ("orientation", "command") else 4))
        streams[channel] = Stream(sources[channel], table[:, 0], table[:, 1:], np.array(resets * (channel != "rates")))
    inputs = {THROTTLE_NAMES: streams.pop("command")} if "command" in streams else {}
    return replace(merged(path.name, streams, inputs), modes=mode_changes(modes), helicopter=decoder.helicopter)


def _messages(path: Path) -> Iterator[tuple[float, Any]]:
    """Those that the decoder reads. The packets are walked here so that the many others cost nothing."""
    data, parser, start, damaged = path.read_bytes(), dialect.MAVLink(None), STAMP_SIZE, False
    while (found := PACKET_START.search(data, start)) and found.start() + 8 <= len(data):
        damaged |= found.start() != start
        start = found.start()
        if data[start] == dialect.PROTOCOL_MARKER_V1:
            number, end = data[start + 5], start + data[start + 1] + 8
        else:
            signature = dialect.MAVLINK_SIGNATURE_BLOCK_LEN * (data[start + 2] & dialect.MAVLINK_IFLAG_SIGNED)
            number, end = (
                int.from_bytes(data[start + 7 : start + 10], "little"),
                start + data[start + 1] + 12 + signature,
            )
        if end > len(data):
            break
        if number in WANTED:
            try:
                message = parser.decode(bytearray(data[start:end]))
            except dialect.MAVError:
                start, damaged = start + 1, True
                continue
            yield int.from_bytes(data[start - STAMP_SIZE : start], "big") / 1e6, message
        start = end + STAMP_SIZE
    if damaged:
        log.warning("%s is damaged in places. The rest is read.", path.name)
