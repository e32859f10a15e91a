"""The whole bridge to an autopilot, without ROS, sockets or a clock: `now` is the time in seconds on the caller's."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.autopilot.clock import UNFLYABLE_DELAY
from lfd_ros.autopilot.handover import FRESH, Handover
from lfd_ros.autopilot.link import Link, Message
from lfd_ros.autopilot.radio import CHANNELS
from lfd_ros.autopilot.streams import WINDOW
from lfd_ros.autopilot.vehicle import flyable_curve
from lfd_ros.autopilot.watch import Watch
from lfd_ros.control.reckoning import is_tumbling
from lfd_ros.control.supervisor import BLOCKED, FAILED, OK, Health
from lfd_ros.errors import LfdError
from lfd_ros.flights.mavlink import attitude_target
from lfd_ros.geometry.state import VELOCITY
from lfd_ros.skills.vehicle import Vehicle

NO_AUTOPILOT = "no autopilot is heard: check the connection, the baud rate, and that the port speaks MAVLink 2"
# How often our heartbeat goes out and the settings are judged, and the least time for which an ending is shown, in s.
BEAT, REVIEW, SHOWN = 1.0, 0.1, 1.0
# The autopilot obeys its mode switch within this long, in s. A request of ours just after that would override it.
DEBOUNCE = 0.3
# An older setpoint of the autopilot's is not the one in force, in s.
IN_FORCE = 0.05
# Above this speed, in m/s, the hold is the one that stops soonest.
FAST = 1.0
# Position hold would drive an inverted vehicle downwards, so the supervisor gets this long to right it first, in s.
RIGHTING = 2.0


@dataclass(frozen=True)
class Options:
    shadow: bool = False
    """Go through every engagement without asking for a mode or sending a setpoint."""
    engage_channel: int = 0
    record_channel: int = 0
    """The RC channels of the switches, or 0 for none."""

    def __post_init__(self) -> None:
        for name, channel in self.switches.items():
            if not 0 <= channel <= CHANNELS:
                raise LfdError(f"{name}_channel must be from 1 to {CHANNELS}, or 0 for none, not {channel}")

    @property
    def switches(self) -> dict[str, int]:
        return {"engage": self.engage_channel, "record": self.record_channel}


class Sample(NamedTuple):
    stamp: float
    state: Array
    applied: Array | None
    """The command in force, whoever flies, if it is known."""


class Bridge:
    def __init__(self, vehicle: Vehicle, write: Callable[[bytes], None], options: Options) -> None:
        self._vehicle, self._curve, self._options = vehicle, flyable_curve(vehicle), options
        self.link = Link(write)
        self.watch: Watch | None = None
        """From the autopilot's first heartbeat on."""
        self.health = Health(BLOCKED, NO_AUTOPILOT)
        self.flips: deque[tuple[str, bool]] = deque(maxlen=8)
        """The switches that the pilot has flipped, for the caller to take."""
        self._handover = Handover(self.link, self._send)
        self._supervisor_mode = self._ending = self._cause = ""
        self._sent: Array | None = None
        self._problems: list[str] = []
        self._beat_at = self._reviewed_at = self._ended_at = -math.inf
        self._stepped_at = self._settled_at = self._caused_at = math.inf

    @property
    def phase(self) -> str:
        return self._handover.phase

    def step(self, now: float, data: bytes) -> list[Sample]:
        """Take in what has arrived, and send what is due. Call it whenever bytes come, and at least every 10 ms."""
        stalled, self._stepped_at = now - self._stepped_at > FRESH, now
        samples = []
        for message in self.link.messages(data):
            # Heartbeats that have waited out a stall may show a mode that the pilot has left since.
            if not (stalled and message.get_type() == "HEARTBEAT"):
                samples += self._on_message(now, message)
        if now - self._beat_at >= BEAT:
            self._beat_at = now
            self.link.beat()
        if self.watch:
            self.watch.tick(now)
            self._judge(now, self.watch)
        return samples

    def on_supervisor_mode(self, now: float, mode: str) -> None:
        before, self._supervisor_mode = self._supervisor_mode, mode
        if mode == "pilot":
            self.hand_back(now)
        elif (before, mode) == ("pilot", "controller"):
            self._engage(now)

    def on_command(self, now: float, command: Array) -> None:
        # One that is not finite counts as silence.
        if np.isfinite(command).all():
            limits = self._vehicle.limits
            self._handover.command(now, np.clip(command, limits.lower, limits.upper))

    def on_mocap(self, now: float, stamp: float, pose: Array) -> None:
        if self.watch:
            self.watch.mocap.on_pose(now, stamp, pose, self.watch.flying)

    def hand_back(self, now: float) -> None:
        if (watch := self.watch) and watch.estimate:
            fast = np.linalg.norm(watch.estimate.state[VELOCITY]) > FAST
            hold = watch.firmware.brake if fast and not watch.radio.sticks_moved else watch.firmware.hold
            self._handover.end(hold, max(now, watch.radio.mode_switch_moved_at + DEBOUNCE))

    def _engage(self, now: float) -> None:
        if self.watch:
            self._reviewed_at = -math.inf
            self._judge(now, self.watch)
        if not self.watch or self.health.level != OK:
            self._end(now, f"the engagement was refused: {self.health.message}")
        elif not self._options.shadow:
            self._cause, self._caused_at = "", math.inf
            self.watch.radio.mark_sticks()
            self._handover.begin(now, self.watch.firmware)

    def _on_message(self, now: float, message: Message) -> list[Sample]:
        kind = message.get_type()
        if kind == "HEARTBEAT":
            if not self.watch:
                self.watch = Watch(self.link, message, self._vehicle, self._options.switches)
                self._settled_at = now + WINDOW
            self._handover.on_heartbeat(now, message)
        if not self.watch:
            return []
        self.watch.on_message(now, message)
        if kind == "RC_CHANNELS":
            flips = self.watch.radio.on_channels(now, message)
            self.flips += flips
            if ("engage", False) in flips and self._handover.engaged:
                self._cause = self._cause or "the engage switch is off"
        if not (estimate := self.watch.new_estimate(now)):
            return []
        if (applied := self._applied()) is not None:
            self.watch.lift.note(estimate.state.tolist(), applied[0], self.watch.flying)
        return [Sample(*estimate, applied)]

    def _applied(self) -> Array | None:
        decoder = self.link.decoder
        if self.phase == "flying":
            return self._sent
        reading = decoder.latest.get("command")
        return decoder.command(self._curve) if reading and decoder.time - reading.time <= IN_FORCE else None

    def _judge(self, now: float, watch: Watch) -> None:
        faults = watch.faults(now)
        if self._handover.engaged:
            self._end_if_due(now, watch, faults)
        self._handover.tick(now)
        if self._supervisor_mode == "pilot" and now - self._ended_at > SHOWN:
            self._ending = ""
        if now - self._reviewed_at >= REVIEW:
            self._reviewed_at, self._problems = now, watch.problems(now)
        problems = self._problems + ([] if self._handover.engaged else watch.unreadiness())
        problems += ["the autopilot has not taken control back yet"] if self.phase == "leaving" else []
        if self._handover.engaged and self._cause:
            self.health = Health(BLOCKED, self._cause, finished=True)
        elif not (self._ending or faults or problems):
            self.health, self._settled_at = Health(OK, "ready"), now
        elif now < self._settled_at and not self._ending:
            self.health = Health(BLOCKED, "the rates and settings are being checked")
        elif self._ending or faults:
            self.health = Health(FAILED, self._ending or "; ".join(faults))
        else:
            self.health = Health(BLOCKED, "; ".join(problems))

    def _end_if_due(self, now: float, watch: Watch, faults: list[str]) -> None:
        lost = self._handover.fault(now)
        takeover = "the pilot has moved the sticks" if watch.radio.sticks_moved else ""
        lagging = "; ".join(watch.clock.problems(now, UNFLYABLE_DELAY))
        if cause := self._cause or "; ".join(faults) or lost or takeover or lagging:
            self._cause, self._caused_at = cause, min(self._caused_at, now)
            tumbling = watch.estimate and is_tumbling(watch.estimate.state.tolist())
            if lost or not tumbling or now - self._caused_at > RIGHTING:
                self._end(now, cause)

    def _end(self, now: float, cause: str) -> None:
        self._ending, self._ended_at, self.health = cause, now, Health(FAILED, cause)
        self.hand_back(now)

    def _send(self, command: Array) -> None:
        self._sent, (system, component) = command, self.link.target
        since_boot = round(1e3 * self.link.decoder.time) % 2**32
        self.link.out.set_attitude_target_send(since_boot, system, component, **attitude_target(command, self._curve))
