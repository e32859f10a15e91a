"""Taking control from the autopilot and giving it back. Nothing else asks for a mode or sends a setpoint."""

import math
from collections.abc import Callable

from lfd_ros.arrays import Array
from lfd_ros.autopilot.mavlink.firmware import Firmware, FlightMode
from lfd_ros.autopilot.mavlink.link import Link, Message, mavlink
from lfd_ros.safety.limits import SafetyLimits

MIN_SETPOINT_PERIOD_S = 0.008
MAX_CONFIRMATION_AGE_S = 0.02
HOLD_REPEAT_S = 0.1  # A hold is asked for this often.
HOLD_FALLBACK_S = 0.35  # After this long, a mode that needs no position is asked for in turn.


class Handover:
    """Enters and leaves the offboard mode.

    `phase` goes from "idle" through "entering", "flying", perhaps "righting", and "leaving".
    """

    def __init__(self, link: Link, send: Callable[[float, Array], None], safety: SafetyLimits) -> None:
        self._link, self._send, self._safety = link, send, safety
        self._firmware: Firmware
        self.phase = "idle"
        self._heartbeat: Message = None
        self._beat_at = self._held_at = self._deadline = self._sent_at = -math.inf
        self._streamed_from = self._asked_at = math.inf
        self._mode_before = self._holds = 0
        self._entered = self._confirmed = False

    @property
    def engaged(self) -> bool:
        return self.phase in ("entering", "flying")

    def begin(self, now: float, firmware: Firmware) -> None:
        self._firmware = firmware
        self.phase, self._mode_before, self._entered = "entering", self._heartbeat.custom_mode, False
        self._streamed_from = self._asked_at = math.inf
        self._deadline = now + self._safety.first_setpoint_timeout_s

    def on_heartbeat(self, now: float, heartbeat: Message) -> None:
        self._heartbeat, self._beat_at, self._confirmed = heartbeat, now, True
        if self.phase != "idle" and self._ours and self._streamed_from <= now:
            self._entered = True
            self.phase = "flying" if self.phase == "entering" else self.phase

    def fault(self, now: float) -> str | None:
        if not self.engaged:
            return None
        if not self._ours and (self._entered or self._heartbeat.custom_mode != self._mode_before):
            return "the pilot or a failsafe has changed the flight mode"
        if not self._entered and now - self._asked_at > self._safety.mode_change_timeout_s:
            return f"the autopilot refused {self._firmware.offboard.name}"
        return "the commands have stopped" if now > self._deadline else None

    def command(self, now: float, command: Array) -> None:
        # After a pause it is too late: PX4 has fallen back by itself, and would return to Offboard unasked.
        if not self.engaged or self.fault(now):
            return
        self._deadline, self._streamed_from = now + self._safety.setpoint_timeout_s, min(self._streamed_from, now)
        if self._asked_at == math.inf and now - self._streamed_from >= self._firmware.lead:
            self._asked_at = now
            self._ask(self._firmware.offboard)
        self._stream(now, command)

    def may_right(self, now: float, longest_gap: float) -> bool:
        """Whether the vehicle is still ours to fly. The autopilot times out after a gap of `longest_gap` seconds."""
        # While nothing is heard, our setpoints may not arrive either.
        has_fallen_back = self._firmware.falls_back and now - min(self._sent_at, self._beat_at) > longest_gap
        return self.phase in ("flying", "righting") and self._ours and not has_fallen_back

    def right(self, now: float, command: Array) -> None:
        """Send a command of the bridge's own, and from now on no other."""
        self.phase = "righting"
        if now - self._sent_at >= MIN_SETPOINT_PERIOD_S:
            self._stream(now, command)

    def end(self) -> None:
        """Fall silent, and begin to leave."""
        if self.phase not in ("idle", "leaving"):
            self.phase, self._holds, self._confirmed = "leaving", 0, False
            self._link.poll_heartbeat()

    def leave(self, now: float, hold: FlightMode, not_before: float) -> None:
        """Ask for `hold`, but only after a new report that the vehicle is in our mode: a request overrides a pilot."""
        if not self._ours or self._streamed_from == math.inf:
            deadline = self._asked_at + self._safety.mode_change_timeout_s
            request_under_way = not self._entered and self._beat_at < deadline < math.inf
            if not request_under_way:
                self.phase = "idle"
            return
        is_due = now >= max(not_before, self._held_at + HOLD_REPEAT_S)
        if is_due and self._confirmed and now - self._beat_at < MAX_CONFIRMATION_AGE_S:
            self._holds, self._held_at, self._confirmed = self._holds + 1, now, False
            refused = self._holds * HOLD_REPEAT_S > HOLD_FALLBACK_S and self._holds % 2 == 0
            self._ask(self._firmware.level if refused else hold)

    @property
    def _ours(self) -> bool:
        return self._firmware.shows(self._heartbeat, self._firmware.offboard)

    def _stream(self, now: float, command: Array) -> None:
        self._sent_at = now
        self._send(now, command)

    def _ask(self, mode: FlightMode) -> None:
        self._link.order(mavlink.MAV_CMD_DO_SET_MODE, mavlink.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED, mode.main, mode.sub)
