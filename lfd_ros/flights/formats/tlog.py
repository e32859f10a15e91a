"""A ground station's telemetry log: MAVLink packets, each after the time at which it came."""

from __future__ import annotations

from array import array
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pymavlink import mavutil
from pymavlink.dialects.v20 import common as dialect

from lfd_ros.errors import LfdError
from lfd_ros.flights.damage import CUT_OFF, UNREADABLE, at_times
from lfd_ros.flights.flight import THROTTLE_NAMES, Flight, mode_changes
from lfd_ros.flights.formats.mavlink import Decoder
from lfd_ros.flights.formats.streams import Stream, merge_streams


def read_tlog(path: Path) -> Flight:
    """Times are seconds since boot. After a reboot they carry on by the ground station's clock."""
    decoder = Decoder()
    rows: dict[str, array[float]] = defaultdict(lambda: array("d"))
    sources: dict[str, str] = {}
    modes: list[tuple[float, str]] = []
    resets: list[float] = []
    shift = now = heard = 0.0
    reboots = 0
    landed: list[tuple[float, bool | None]] = []
    damaged: dict[str, list[float]] = {UNREADABLE: [], CUT_OFF: []}
    for arrival, message in _messages(path):
        if message is None or message.get_type() == "BAD_DATA":
            times = damaged[CUT_OFF if message is None else UNREADABLE]
            times += [now] * (now not in times[-1:])
            continue
        for reading in decoder.feed(message):
            if decoder.reboots > reboots:
                reboots, shift = decoder.reboots, now + max(arrival - heard, 1.0) - decoder.time
            now, heard = decoder.time + shift, arrival
            rows[reading.channel].extend((reading.time + shift, *reading.values))
            sources[reading.channel] = reading.source
        if decoder.resets > len(resets):
            resets.append(now)
        if message.get_type() in ("HEARTBEAT", "EXTENDED_SYS_STATE") and decoder.mode:
            modes.append((now, decoder.mode))
            landed.append((now, decoder.landed))
    if decoder.component is None:
        raise LfdError(f"{path} is not a MAVLink telemetry log with an autopilot's heartbeat")

    streams = {}
    for channel, numbers in rows.items():
        table = np.reshape(numbers, (-1, 5 if channel in ("orientation", "command") else 4))
        streams[channel] = Stream(sources[channel], table[:, 0], table[:, 1:], np.array(resets * (channel != "rates")))
    inputs = {THROTTLE_NAMES: streams.pop("command")} if "command" in streams else {}
    flight = merge_streams(path.name, streams, inputs)
    damage = sum((at_times(*each) for each in damaged.items()), flight.damage)
    return replace(
        flight, modes=mode_changes(modes), landed=mode_changes(landed), damage=damage, helicopter=decoder.helicopter
    )


def _messages(path: Path) -> Iterator[tuple[float, Any]]:
    """Each message, after the time at which it came. None stands for one that is cut off."""
    with closing(mavutil.mavlogfile(str(path))) as file:
        # Or the library would choose its dialect by the first byte, for the whole process.
        file.mav, file.first_byte = dialect.MAVLink(file), False
        file.mav.robust_parsing = True
        end = 0
        while message := file.recv_msg():
            yield message._timestamp, message
            end = file.f.tell()
        if end < file.filesize:
            yield np.nan, None
