"""The whole bridge to an autopilot, without ROS, sockets or a clock: `now` is the time in seconds on the caller's."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.autopilot.handover import Handover
from lfd_ros.autopilot.mavlink.link import Link, Message
from lfd_ros.autopilot.mavlink.streams import RATE_WINDOW_S
from lfd_ros.autopilot.monitor import AutopilotMonitor
from lfd_ros.autopilot.options import BridgeOptions
from lfd_ros.autopilot.real_vehicle import flyable_curve
from lfd_ros.autopilot.rescue import Rescue
from lfd_ros.flights.formats.mavlink import attitude_target
from lfd_ros.geometry.state import VELOCITY
from lfd_ros.safety.health import Health, HealthLevel
from lfd_ros.safety.limits import SafetyLimits
from lfd_ros.safety.traits import AutopilotTraits
from lfd_ros.vehicle.file import Vehicle

NO_AUTOPILOT = "no autopilot is heard: check the connection, the baud rate, and that the port speaks MAVLink 2"
HEARTBEAT_PERIOD_S = 1.0
REVIEW_PERIOD_S = 0.1  # How often the autopilot's parameters are judged.
MIN_ENDING_SHOWN_S = 1.0  # Why a flight ended stays in the health for this long.
MODE_SWITCH_DEBOUNCE_S = 0.3  # The autopilot obeys its switch within this time. A request of ours would override it.
MAX_APPLIED_AGE_S = 0.05  # An older setpoint of the autopilot's is not the one in force.
TIMEOUT_MARGIN_S = 0.02  # A setpoint must arrive this long before the autopilot gives up on us.
RC_WAIT_S = 0.06  # The radio's channels come within this time.
SENT_MEMORY = 100
BRAKE_SPEED_M_S = 0.6  # Above this speed, the hold is the one that stops soonest.


class Sample(NamedTuple):
    """One estimate of the autopilot's: the stamp on our clock in s, and the state, (13,)."""

    stamp: float
    state: Array
    applied: Array | None
    """The command in force, whoever flies, if it is known."""


class Bridge:
    """Turns the autopilot's bytes into states and a health, and the supervisor's commands into setpoints."""

    def __init__(self, vehicle: Vehicle, write: Callable[[bytes], None], options: BridgeOptions) -> None:
        self._vehicle, self._curve, self._options = vehicle, flyable_curve(vehicle), options
        self.link, self._safety = Link(write), SafetyLimits.of(vehicle)
        self.monitor: AutopilotMonitor | None = None
        """From the autopilot's first heartbeat on."""
        self.health = Health(HealthLevel.BLOCKED, NO_AUTOPILOT)
        self.flips: deque[tuple[str, bool]] = deque(maxlen=8)
        """The switches that the pilot has flipped, for the caller to take."""
        self._handover = Handover(self.link, self._send, self._safety)
        self.traits: AutopilotTraits | None = None
        """Once the autopilot's parameters have been read."""
        self._rescue = Rescue(vehicle)
        self._supervisor_mode = self._ending = ""
        self._is_switched_off = self._is_urgent = False
        self._sent: deque[tuple[float, Array]] = deque(maxlen=SENT_MEMORY)
        """Our last commands, each with the time at which it reaches the autopilot."""
        self._problems: list[str] = []
        self._beat_at = self._reviewed_at = self._ended_at = self._heard_at = self._resumed_at = -math.inf
        self._stepped_at = self._settled_at = math.inf

    @property
    def phase(self) -> str:
        return self._handover.phase

    def step(self, now: float, data: bytes) -> list[Sample]:
        """Take in what has arrived, and send what is due. Call it whenever bytes come, and at least every 10 ms."""
        stalled, self._stepped_at = now - self._stepped_at > self._safety.max_mode_age_s, now
        if data:
            self._resumed_at, self._heard_at = now if now - self._heard_at > RC_WAIT_S else self._resumed_at, now
        samples = []
        for message in self.link.messages(data):
            # Heartbeats that have waited out a stall may show a mode that the pilot has left since.
            if not (stalled and message.get_type() == "HEARTBEAT"):
                samples += self._on_message(now, message)
        if now - self._beat_at >= HEARTBEAT_PERIOD_S:
            self._beat_at = now
            self.link.beat()
        if self.monitor:
            self.monitor.tick(now)
            self._judge(now, self.monitor)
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
        if self.monitor:
            self.monitor.mocap.on_pose(now, stamp, pose, self.monitor.flying)

    def hand_back(self, now: float, is_urgent: bool = False) -> None:
        """End the flight. A tumbling vehicle is righted first and, unless it `is_urgent`, also stopped."""
        self._is_urgent |= is_urgent
        if self.monitor and self._handover.engaged:
            self._rescue.begin(now)
            if self._rescue.is_needed(now):
                self._right(now, self.monitor)
            else:
                self._handover.end()

    def _right(self, now: float, monitor: AutopilotMonitor) -> None:
        longest_gap = self.traits.command_timeout - TIMEOUT_MARGIN_S if self.traits else 0.0
        is_wanted = self._is_urgent or monitor.rc.sticks_moved or self._is_switched_off
        is_hurried = bool(is_wanted or monitor.faults(now) or monitor.mocap.problems())
        if self._handover.may_right(now, longest_gap) and (command := self._rescue.step(now, is_hurried)) is not None:
            self._handover.right(now, command)
        else:
            self._handover.end()

    def _leave(self, now: float, monitor: AutopilotMonitor) -> None:
        fast = math.hypot(*self._rescue.monitor.present(now)[VELOCITY]) > BRAKE_SPEED_M_S
        hold = monitor.firmware.brake if fast and not monitor.rc.sticks_moved else monitor.firmware.hold
        # After a silence, the sticks and the switch must be heard again first.
        is_rc_behind = monitor.rc.heard_at < self._resumed_at
        not_before = self._resumed_at + RC_WAIT_S * is_rc_behind
        self._handover.leave(now, hold, max(not_before, monitor.rc.mode_switch_moved_at + MODE_SWITCH_DEBOUNCE_S))

    def _engage(self, now: float) -> None:
        if self.monitor:
            self._reviewed_at = -math.inf
            self._judge(now, self.monitor)
        if not self.monitor or self.health.level != HealthLevel.OK:
            self._end(now, f"the engagement was refused: {self.health.message}")
        elif not self._options.shadow:
            self._is_switched_off = self._is_urgent = False
            self.monitor.mocap.agreed_at = now
            self.monitor.rc.mark_sticks()
            self._handover.begin(now, self.monitor.firmware)

    def _on_message(self, now: float, message: Message) -> list[Sample]:
        kind = message.get_type()
        if kind == "HEARTBEAT":
            if not self.monitor:
                self.monitor = AutopilotMonitor(self.link, message, self._vehicle, self._options)
                self._settled_at = now + RATE_WINDOW_S
            self._handover.on_heartbeat(now, message)
        if not self.monitor:
            return []
        self.monitor.on_message(now, message)
        if kind == "RC_CHANNELS":
            flips = self.monitor.rc.on_channels(now, message)
            self.flips += flips
            self._is_switched_off |= ("engage", False) in flips
        if not (estimate := self.monitor.new_estimate(now)):
            return []
        self._rescue.monitor.take(now, estimate.stamp, estimate.state.tolist())
        if (applied := self._applied(estimate.stamp)) is not None and self.phase == "idle":
            self.monitor.hover.note(estimate.state.tolist(), applied[0], self.monitor.flying)
        return [Sample(*estimate, applied)]

    def _applied(self, stamp: float) -> Array | None:
        decoder = self.link.decoder
        # Without the link's delay, which a model learned from these would count a second time.
        if self.phase in ("flying", "righting"):
            return next((command for arrival, command in reversed(self._sent) if arrival <= stamp), None)
        reading = decoder.latest.get("command")
        return decoder.command(self._curve) if reading and decoder.time - reading.time <= MAX_APPLIED_AGE_S else None

    def _judge(self, now: float, monitor: AutopilotMonitor) -> None:
        faults = monitor.faults(now)
        if self._handover.engaged:
            self._end_if_due(now, monitor, faults)
        elif self.phase == "righting":
            self._right(now, monitor)
        if self.phase == "leaving":
            self._leave(now, monitor)
        if self._supervisor_mode == "pilot" and now - self._ended_at > MIN_ENDING_SHOWN_S:
            self._ending = ""
        if now - self._reviewed_at >= REVIEW_PERIOD_S:
            self._reviewed_at, self._problems, self.traits = now, monitor.problems(now), monitor.read_traits()
        problems = self._problems + ([] if self._handover.engaged else monitor.unreadiness())
        problems += ["the autopilot has not taken control back yet"] if self.phase in ("righting", "leaving") else []
        if not (self._ending or faults or problems):
            self.health, self._settled_at = Health(HealthLevel.OK, "ready"), now
        elif now < self._settled_at and not self._ending:
            self.health = Health(HealthLevel.BLOCKED, "the rates and settings are being checked")
        elif self._ending or faults:
            self.health = Health(HealthLevel.FAILED, self._ending or "; ".join(faults))
        else:
            self.health = Health(HealthLevel.BLOCKED, "; ".join(problems))

    def _end_if_due(self, now: float, monitor: AutopilotMonitor, faults: list[str]) -> None:
        switch = "the engage switch is off" if self._is_switched_off else ""
        takeover = "the pilot has moved the sticks" if monitor.rc.sticks_moved else ""
        lagging = "; ".join(monitor.timesync.problems(now, self._safety.abort_delay_s))
        astray = monitor.mocap.find_lasting_disagreement(now)
        if cause := switch or "; ".join(faults) or self._handover.fault(now) or takeover or lagging or astray:
            self._end(now, cause)

    def _end(self, now: float, cause: str) -> None:
        self._ending, self._ended_at, self.health = cause, now, Health(HealthLevel.FAILED, cause)
        self.hand_back(now)

    def _send(self, now: float, command: Array) -> None:
        self._sent.append((now + (self.monitor.timesync.way_back if self.monitor else 0.0), command))
        self._rescue.note_command(now, command, self.traits)
        system, component = self.link.target
        since_boot = round(1e3 * self.link.decoder.time) % 2**32
        self.link.out.set_attitude_target_send(since_boot, system, component, **attitude_target(command, self._curve))
