"""All that the autopilot tells us, and the checks on it."""

import math
from typing import NamedTuple

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.autopilot.estimator import EstimatorMonitor
from lfd_ros.autopilot.hover import HoverMonitor
from lfd_ros.autopilot.mavlink.firmware import firmware_of
from lfd_ros.autopilot.mavlink.link import Link, Message, mavlink
from lfd_ros.autopilot.mavlink.streams import Streams
from lfd_ros.autopilot.mavlink.timesync import TimeSync
from lfd_ros.autopilot.mocap import MocapRelay
from lfd_ros.autopilot.options import BridgeOptions
from lfd_ros.autopilot.parameter_check import ParameterCheck
from lfd_ros.autopilot.rc import RcMonitor
from lfd_ros.autopilot.requirements import find_kill_channels
from lfd_ros.autopilot.traits import read_traits
from lfd_ros.autopilot.velocity_bias import VelocityBiasFilter
from lfd_ros.geometry.state import POSITION, VELOCITY
from lfd_ros.safety.limits import SafetyLimits
from lfd_ros.safety.state_monitor import CLEAR_MOTION, has_frozen_pose
from lfd_ros.safety.traits import AutopilotTraits
from lfd_ros.vehicle.file import Vehicle

FIRST_HEARTBEAT_TIMEOUT_S = 2.0  # Until its streams are set up, an autopilot beats once a second.
MAX_POSITION_AGE_S = 0.0085  # An older position is not paired with an attitude.
MAX_POSITION_LEAD_S = 0.05  # Nor is a newer one.


class StateEstimate(NamedTuple):
    """A state, (13,), with its stamp in s."""

    stamp: float
    """On our clock."""
    state: Array


class AutopilotMonitor:
    """Follows every message of one autopilot, and says what forbids or ends a flight."""

    def __init__(self, link: Link, heartbeat: Message, vehicle: Vehicle, options: BridgeOptions) -> None:
        self._safety = safety = SafetyLimits.of(vehicle)
        self._link, self._decoder, self._heartbeat = link, link.decoder, heartbeat
        self.firmware = firmware_of(heartbeat)
        self._check = ParameterCheck(link, self.firmware, vehicle)
        self._parameters = self._check.parameters
        self._estimator, self._velocity_bias = EstimatorMonitor(safety), VelocityBiasFilter()
        self.mocap = MocapRelay(link, self.firmware, safety, options.needs_mocap)
        self.timesync, self.streams = TimeSync(link, safety), Streams(link, self.firmware)
        self.rc, self.hover = (
            RcMonitor(self.firmware, self._parameters, options.switches, safety.rc_timeout_s),
            HoverMonitor(vehicle),
        )
        self.estimate: StateEstimate | None = None
        self.charge = -1
        """Of the battery, in %. Negative if unknown."""
        self._landed, self._battery_healthy = True, True
        self._beat_at = self._estimated_at = self._paired = -math.inf
        self._reboots = 0
        self._reported = np.full(13, np.nan)
        """The last state, as it came."""

    @property
    def flying(self) -> bool:
        return self._decoder.armed and not self._landed

    def tick(self, now: float) -> None:
        self.timesync.tick(now)
        self.streams.tick(now)
        self._parameters.tick(now)

    def on_message(self, now: float, message: Message) -> None:
        kind = message.get_type()
        self.streams.count(now, kind)
        self._estimator.on_message(now, message, self._decoder.resets)
        self._check.on_message(message)
        if kind == "HEARTBEAT":
            self._heartbeat, self._beat_at = message, now
        elif kind == "TIMESYNC":
            self.timesync.on_timesync(now, message, self._decoder.armed)
        elif kind == "EXTENDED_SYS_STATE":
            self._landed = message.landed_state != mavlink.MAV_LANDED_STATE_IN_AIR
        elif kind == "SYS_STATUS":
            healthy, present = message.onboard_control_sensors_health, message.onboard_control_sensors_present
            self.rc.on_status(message)
            self._battery_healthy = not present & ~healthy & mavlink.MAV_SYS_STATUS_SENSOR_BATTERY
            self.charge = message.battery_remaining

    def new_estimate(self, now: float) -> StateEstimate | None:
        """The state at the time of an attitude that has not been reported yet, once a position has come to match."""
        latest = self._decoder.latest
        if self._decoder.reboots != self._reboots:
            self._reboots, self.timesync, self._paired = (
                self._decoder.reboots,
                TimeSync(self._link, self._safety),
                -math.inf,
            )
        if "orientation" not in latest or "position" not in latest or (t := latest["orientation"].time) <= self._paired:
            return None
        lead = t - latest["position"].time
        if not -MAX_POSITION_LEAD_S <= lead <= MAX_POSITION_AGE_S or (state := self._decoder.state) is None:
            return None
        self._paired, stamp = t, self.timesync.stamp(now, t)
        if stamp is None or (self.estimate and stamp <= self.estimate.stamp) or self._is_frozen(state):
            return None
        self._reported = state.copy()
        state[POSITION] += lead * state[VELOCITY]
        state[VELOCITY] += self._velocity_bias.step(t, state)
        self.estimate, self._estimated_at = StateEstimate(stamp, state), now
        self.mocap.estimate = state
        return self.estimate

    def _is_frozen(self, state: Array) -> bool:
        # In the air no estimate repeats itself, however still the hover is.
        return has_frozen_pose(self._reported.tolist(), state.tolist(), -1.0 if self.flying else CLEAR_MOTION)

    def read_traits(self) -> AutopilotTraits | None:
        traits = read_traits(self.firmware, self._parameters.values)
        return traits and traits.model_copy(update={"link_delay": self.timesync.delay or 0.0, "lean": self.hover.lean})

    def figures(self, now: float) -> dict[str, float | None]:
        delay = self.timesync.delay
        return {
            "attitude_hz": self.streams.rate(now, "ATTITUDE_QUATERNION"),
            "position_hz": self.streams.rate(now, "LOCAL_POSITION_NED"),
            "delay_ms": None if delay is None else round(1e3 * delay, 1),
            "battery_percent": self.charge if self.charge >= 0 else None,
        }

    def faults(self, now: float) -> list[str]:
        """Why no flight may go on."""
        if now - self._beat_at > (self._safety.link_timeout_s if self.estimate else FIRST_HEARTBEAT_TIMEOUT_S):
            return ["the link to the autopilot is lost"]
        faults = [self._estimator.fault(now), self.mocap.fault(now)]
        if now - self._estimated_at > self._safety.link_timeout_s:
            faults.append("no position and attitude arrive from the autopilot")
        if not self.rc.live(now):
            faults.append("there is no RC link: switch the transmitter on")
        if 0 <= self.charge < self._safety.abort_charge_percent or not self._battery_healthy:
            faults.append("the battery is low or in failsafe: change it")
        return [fault for fault in faults if fault]

    def problems(self, now: float) -> list[str]:
        """What to change before a flight. All but the thrust of a hover can be checked on the ground."""
        problems = self._check.problems(self.mocap.in_use)
        problems += self.rc.problems(find_kill_channels(self._parameters.values))
        problems += self.streams.problems(now) + self.timesync.problems(now, self._safety.delay_budget_s)
        problems += self._estimator.problems() + self.hover.problems() + self.mocap.problems()
        if self._heartbeat.get_header().incompat_flags & mavlink.MAVLINK_IFLAG_SIGNED and not self._parameters.values:
            problems.append("the autopilot signs its messages, and drops ours: turn signing off on this port")
        if self.charge < 0:
            problems.append("the battery's charge is unknown: set up the autopilot's battery monitor and capacity")
        elif self._safety.abort_charge_percent <= self.charge < (least := self._safety.min_charge_percent):
            problems.append(f"the battery is at {self.charge}%, under {least:g}%: change it")
        return problems

    def unreadiness(self) -> list[str]:
        """What the pilot must do before we take over."""
        hovering = self.firmware.hovering
        if not self.flying:
            return ["the vehicle is not in the air: take off" if self._decoder.armed else "the vehicle is not armed"]
        if not any(self.firmware.shows(self._heartbeat, mode) for mode in hovering):
            return [f"the flight mode is {self._decoder.mode}: hover in {' or '.join(mode.name for mode in hovering)}"]
        if not self.hover.measured:
            return ["hover for a moment, which shows the thrust that it takes"]
        # Position hold will obey the sticks when we hand back.
        return [] if self.rc.sticks_centred() else ["the sticks are not centred: centre all four, the throttle too"]
