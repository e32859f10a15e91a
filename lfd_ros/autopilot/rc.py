"""The pilot's radio: whether it is live, its sticks, and the switches that engage and record."""

import math
from collections.abc import Iterable, Mapping

from lfd_ros.autopilot.mavlink.firmware import Firmware
from lfd_ros.autopilot.mavlink.link import Message, mavlink
from lfd_ros.autopilot.mavlink.parameters import AutopilotParameters

RC_CHANNELS = 18
OFF_PULSE_US = 1300
CENTRE_PULSE_US = 1500
ON_PULSE_US = 1700  # Between this and `OFF_PULSE_US`, a switch keeps its position.
VALID_PULSES_US = range(800, 2201)
CENTRED_WITHIN_US = 100
MOVED_BEYOND_US = 120


class RcMonitor:
    """Follows RC_CHANNELS. `switches` gives the channel of each of our own switches, or 0."""

    def __init__(
        self, firmware: Firmware, settings: AutopilotParameters, switches: Mapping[str, int], timeout_s: float
    ) -> None:
        self._firmware, self._settings, self._timeout = firmware, settings, timeout_s
        self._switches = {name: channel for name, channel in switches.items() if channel}
        self._pulses: list[int] = []
        self._positions: dict[str, bool] = {}
        self._sticks_at_rest: list[int] = []
        self.sticks_moved = False
        """At any time since `mark_sticks`."""
        self.heard_at = -math.inf
        self._is_receiving = False
        """By the autopilot's own judgement. ArduCopter repeats the last pulses for ever."""
        self.mode_switch_moved_at = -math.inf

    def on_channels(self, now: float, message: Message) -> list[tuple[str, bool]]:
        """The switches that were flipped. The position in which a switch is first seen is no flip."""
        was_live = self.live(now)
        mode_switch = self._settings[self._firmware.mode_switch]
        before = self._pulse(mode_switch)
        self._pulses = [getattr(message, f"chan{index + 1}_raw") for index in range(RC_CHANNELS)]
        self.heard_at = now
        moves = zip(self._sticks(), self._sticks_at_rest, strict=False)
        self.sticks_moved |= any(abs(pulse - at_rest) > MOVED_BEYOND_US for pulse, at_rest in moves)
        if abs(self._pulse(mode_switch) - before) > MOVED_BEYOND_US / 2:
            self.mode_switch_moved_at = now
        if not was_live:
            self._positions.clear()
            return []
        flips = []
        for name, channel in self._switches.items():
            if (pulse := self._pulse(channel)) in VALID_PULSES_US and not OFF_PULSE_US <= pulse <= ON_PULSE_US:
                if self._positions.get(name, pulse > ON_PULSE_US) != (pulse > ON_PULSE_US):
                    flips.append((name, pulse > ON_PULSE_US))
                self._positions[name] = pulse > ON_PULSE_US
        return flips

    def on_status(self, message: Message) -> None:
        self._is_receiving = bool(message.onboard_control_sensors_health & mavlink.MAV_SYS_STATUS_SENSOR_RC_RECEIVER)

    def live(self, now: float) -> bool:
        return self._is_receiving and now - self.heard_at < self._timeout

    def mark_sticks(self) -> None:
        self._sticks_at_rest, self.sticks_moved = self._sticks(), False

    def sticks_centred(self) -> bool:
        return all(abs(pulse - CENTRE_PULSE_US) <= CENTRED_WITHIN_US for pulse in self._sticks())

    def problems(self, kill_channels: Iterable[int]) -> list[str]:
        firmware = self._firmware
        taken = {self._settings[name]: name for name in (*firmware.sticks, firmware.mode_switch)}
        taken |= dict.fromkeys(kill_channels, "the kill switch")
        problems = []
        for name, channel in self._switches.items():
            if channel in taken:
                problems.append(f"{name}_channel {channel} is also {taken[channel]}: choose a free channel")
            taken[channel] = f"{name}_channel"
        return problems + [
            f"the radio does not send channel {channel:.0f}, which is {use}: assign it on the transmitter"
            for channel, use in taken.items()
            if self._pulses and channel > 0 and self._pulse(channel) not in VALID_PULSES_US
        ]

    def _sticks(self) -> list[int]:
        return [self._pulse(self._settings[name]) for name in self._firmware.sticks]

    def _pulse(self, channel: float) -> int:
        return self._pulses[int(channel) - 1] if 1 <= channel <= len(self._pulses) else 0
