"""The bridge's checks, run once on a live link."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple

from lfd_ros.arrays import Array
from lfd_ros.autopilot.bridge import NO_AUTOPILOT, Bridge
from lfd_ros.autopilot.mavlink.port import open_port
from lfd_ros.autopilot.mavlink.streams import RATE_WINDOW_S
from lfd_ros.autopilot.options import BridgeOptions
from lfd_ros.errors import LfdError
from lfd_ros.safety.traits import AutopilotTraits
from lfd_ros.vehicle.file import Vehicle

# The message rates take a window to settle, and the parameters as long to arrive.
MIN_LISTENING_S = RATE_WINDOW_S + 0.5
MAX_LISTENING_S = 2 * RATE_WINDOW_S + 2  # A problem gets this long to go away.

Poses = Callable[[], list[tuple[float, Array]]]
"""Gives the stamp and the pose of each mocap message since the last call."""


class LinkReport(NamedTuple):
    """What a few seconds on the link showed. `state` is (13,), if one came."""

    firmware: str
    problems: list[str]
    state: Array | None
    flying: bool
    figures: dict[str, float | None]
    autopilot: AutopilotTraits | None


def examine_link(vehicle: Vehicle, connection: str, poses: Poses | None = None) -> LinkReport:
    """Asks for stream rates and reads settings. It sends no setpoint, and changes neither a mode nor a setting."""
    with closing(open_port(connection)) as port:
        bridge, began = Bridge(vehicle, port.write, BridgeOptions(shadow=True, needs_mocap=bool(poses))), time.time()
        while not bridge.monitor:
            if time.time() - began > MAX_LISTENING_S:
                hint = ". PX4 answers only its first client until it reboots, so use udpin" * ("udpout" in connection)
                raise LfdError(f"{connection}: {NO_AUTOPILOT}{hint}")
            port.wait(0.01)
            bridge.step(time.time(), port.read())
        monitor, began = bridge.monitor, time.time()
        while True:
            port.wait(0.01)
            bridge.step(now := time.time(), port.read())
            for stamp, pose in poses() if poses else ():
                bridge.on_mocap(now, stamp, pose)
            if now - began > MIN_LISTENING_S:
                problems = monitor.faults(now) + monitor.problems(now)
                if not problems or now - began > MAX_LISTENING_S:
                    state = monitor.estimate.state if monitor.estimate else None
                    name, figures = monitor.firmware.name, monitor.figures(now)
                    return LinkReport(name, problems, state, monitor.flying, figures, bridge.traits)
