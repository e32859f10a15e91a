"""The bridge's checks, run once on a live link."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple

from lfd_ros.arrays import Array
from lfd_ros.autopilot.bridge import NO_AUTOPILOT, Bridge, Options
from lfd_ros.autopilot.port import open_port
from lfd_ros.autopilot.streams import WINDOW
from lfd_ros.errors import LfdError
from lfd_ros.skills.vehicle import Vehicle

# The rates take a window to settle and the settings as long to arrive. Problems get until the second figure, in s.
SHORTEST, LONGEST = WINDOW + 0.5, 2 * WINDOW + 2

Poses = Callable[[], list[tuple[float, Array]]]
"""Gives the stamp and the pose of each mocap message since the last call."""


class Findings(NamedTuple):
    firmware: str
    problems: list[str]
    state: Array | None
    flying: bool
    figures: dict[str, float | None]


def examine(vehicle: Vehicle, connection: str, poses: Poses | None = None) -> Findings:
    """Asks for stream rates and reads settings. It sends no setpoint, and changes neither a mode nor a setting."""
    with closing(open_port(connection)) as port:
        bridge, began = Bridge(vehicle, port.write, Options(shadow=True)), time.time()
        while not bridge.watch:
            if time.time() - began > LONGEST:
                raise LfdError(f"{connection}: {NO_AUTOPILOT}")
            port.wait(0.01)
            bridge.step(time.time(), port.read())
        watch, began = bridge.watch, time.time()
        watch.mocap.in_use = poses is not None
        while True:
            port.wait(0.01)
            bridge.step(now := time.time(), port.read())
            for stamp, pose in poses() if poses else ():
                bridge.on_mocap(now, stamp, pose)
            if now - began > SHORTEST:
                problems = watch.faults(now) + watch.problems(now)
                if not problems or now - began > LONGEST:
                    state = watch.estimate.state if watch.estimate else None
                    return Findings(watch.firmware.name, problems, state, watch.flying, watch.figures(now))
